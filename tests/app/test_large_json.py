"""A large body is read in pieces, and gets the answer that the same request gets in a small one."""

import gzip
import io
import json
import struct

import numpy as np
import pytest

from app.http.documents import PARSED_WHOLE_BYTES
from app.oip import tensors
from app.oip.body import Stretch
from app.oip.schemas import Input
from engine.errors import InvalidInput
from tests.app.service import ok, table

GAP = " " * 4000
TIMES = PARSED_WHOLE_BYTES // len(GAP)


@pytest.fixture(scope="module")
def mixed(api):
    rows = "Y,N,B,X,Z é,1,true,1.5,0.1 é,1,true,2.5,0 é,2,false,2,3 "
    rows += "o,2,false,4.5,2 o,2,true,3.5,0.1 o,1,false,5,5"
    nodes = [{"name": "X", "family": "gaussian"}, {"name": "Z", "bins": [0.1]}]
    graph = {"nodes": nodes, "edges": [["Y", child] for child in "NBXZ"]}
    return api.fit(api.upload(table(rows)), "bayesian", graph=graph)


ROWS = [
    '{"N": 1, "B": true, "X": 2, "Z": 0.1, "id": 18446744073709551615}',
    '{"N": 1.0, "B": "TRUE", "X": "2.5", "Z": "7", "id": 123456789012345678901234567890}',
    '{"N": 1, "N": "2", "X": null, "Y": "\\u00e9", "id": "a\\"},{"}',
    '{"n": 2, "N": 1, "X": 1e3, "other": -0.0}',
    '{"B": "?", "Y": "o", "id": true}',
    "{}",
]


@pytest.mark.parametrize(
    ("route", "last", "options", "status"),
    [
        ("classify", "{}", {"target": "Y", "id_column": "id"}, 200),
        ("impute", '{"N": "three"}', {"on_unknown": "ignore"}, 200),
        ("evaluate", "{}", {}, 200),
        ("likelihood", '{"B": "maybe"}', {"first_row": 1001}, 422),
        ("likelihood", '{"X": [1]}', {}, 422),
        ("likelihood", '{" X": 1, "X ": 2}', {}, 422),
        ("likelihood", "[1, 2]", {}, 422),
        ("likelihood", "{}", {"weights": "id"}, 422),
        ("likelihood", "{}", {"dataset": "d"}, 422),
        ("query", "{}", {}, 422),
    ],
)
def test_rows_read_in_pieces_get_the_same_answer(api, mixed, route, last, options, status):
    def answer(gap):
        rows = f",{gap}".join([*ROWS * (TIMES // len(ROWS) + 2), last])
        content = json.dumps(options | {"rows": "ROWS"}).replace('"ROWS"', f"[{rows}]")
        assert (len(content) > PARSED_WHOLE_BYTES) == bool(gap)
        return ok(api.post(f"{mixed.path}/{route}", content=content), status)

    assert repr(answer(GAP)) == repr(answer(""))


def infer(api, version, content, status=200, **headers):
    url = f"{api.root}/v2/models/{version['model']}/infer?target=Y"
    return ok(api.post(url, content=content, headers=headers), status)


def test_tensors_read_in_pieces_get_the_same_answer(api, mixed):
    columns = {
        "N": ("BYTES", [1, "2", 1.0, None]),
        "B": ("BOOL", [[True], [False], [None], [True]]),
        "X": ("FP64", [1.5, float("nan"), 3, 1e3]),
        "Z": ("FP32", [float(np.float32(0.1)), 0.2, 0, float("nan")]),
    }
    inputs = [
        {"name": name, "datatype": kind, "shape": [200, 1], "data": cells * 50}
        for name, (kind, cells) in columns.items()
    ]
    small = json.dumps({"inputs": inputs})
    large = small.replace(",", "," + GAP).encode()
    assert len(large) > PARSED_WHOLE_BYTES
    expected = infer(api, mixed, small)
    assert infer(api, mixed, large) == expected
    assert infer(api, mixed, gzip.compress(large), **{"Content-Encoding": "gzip"}) == expected
    assert infer(api, mixed, large.replace(b"1000.0", b"1e", 1), 400)["code"] == "invalid_json"
    assert "has 200 values" in infer(api, mixed, large.replace(b"[200", b"[900"), 400)["error"]


@pytest.mark.parametrize("at_once", [4, 5, 9, 1000])
def test_binary_strings_are_read_across_pieces(monkeypatch, at_once):
    def read(content, rows):
        size = {"binary_data_size": len(content)}
        tensor = Input(name="A", shape=[rows], datatype="BYTES", parameters=size)
        return tensors.columns_of([tensor], Stretch(io.BytesIO(b"{}" + content), 2, len(content)))

    monkeypatch.setattr(tensors, "_BYTES_AT_ONCE", at_once)
    texts = ["", "é", "a longer string", "", "", "x"] * 20
    content = b"".join(struct.pack("<I", len(own := text.encode())) + own for text in texts)
    assert read(content, 120)["A"][:] == texts
    assert read(content, 120)["A"][61:63] == texts[61:63]
    claims_more = content + struct.pack("<I", 2**32 - 1)
    for sent, rows in (content, 119), (content, 10**9), (content[:-1], 120), (claims_more, 121):
        with pytest.raises(InvalidInput, match="does not hold"):
            read(sent, rows)


@pytest.mark.parametrize(("datatype", "kind"), [("FP16", np.float16), ("FP32", np.float32)])
def test_a_narrow_float_is_its_shortest_decimal(datatype, kind):
    def plainly(number):
        if np.isnan(number):
            return None
        return float(str(number)) if np.isfinite(number) and number % 1 else float(number)

    rng = np.random.default_rng(0)
    halves = [2.0**-power for power in range(150)]
    usual = np.array(
        [*halves, *rng.normal(size=20_000), *rng.random(20_000).round(3), np.inf], kind
    )
    numbers = np.append(usual, np.frombuffer(rng.bytes(2**18), kind))
    expected, size = list(map(plainly, numbers)), {"binary_data_size": numbers.nbytes}
    content = Stretch(io.BytesIO(numbers.tobytes()), 0, numbers.nbytes)
    shared = {"shape": [len(numbers)], "datatype": datatype}
    inputs = [Input(name="A", parameters=size, **shared)]
    inputs.append(Input(name="B", data=numbers.tolist(), **shared))
    others = [0.1, 1e300, 7, True, "0.1", None]
    inputs.append(Input(name="C", data=others, shape=[6], datatype=datatype))
    columns = tensors.columns_of(inputs, content)
    assert columns["A"][:] == columns["B"][:] == expected
    assert repr(columns["C"][:]) == repr(others)
