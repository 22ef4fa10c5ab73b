"""Rows and columns that the compiled scanner reads, against the same JSON parsed as a whole."""

import io
import json
import random
from dataclasses import replace

import numpy as np
import pytest

import dagfit
from engine import json_text
from engine.datasets.packed import json_scanner
from engine.datasets.packed.json_tokens import TokenPool
from engine.datasets.packed.records import PackedRecords
from engine.datasets.records import Columns, Records
from engine.errors import InvalidInput, TooLarge
from engine.kernels.text import json_cells
from engine.limits import Limits
from engine.questions.registry import PER_ROW, QUESTIONS
from tests.engine.test_packed_records import outcome, reading

LIMITS = Limits(max_json_depth=6)
KEYS = ['"A"', '"a"', '" A"', '"B"', '"\\u00e9"', '""', '"a long key, with \\"quotes\\": {"']
NUMBERS = ["0", "1", "-1", "1.0", "2", "1e0", "1E+2", "0.1", "2.5", "1e-400", "1e61", "-999"]
NUMBERS += ["10000000000000000", "1e16", "18446744073709551615", "9007199254740993", "7" * 120]
TEXTS = ['"1"', '""', '" x"', '"x"', '"A"', '"é"', '"\\u00e9"', '"\\ud83d\\ude00"', '"😀"', '"?"']
TEXTS += ['"\\\\"', '"\\""', '"a\\\\\\"],{"', '"\\u0000"', '"null"', '"12345678"', '"123456789"']
TEXTS += ['"the same start, 1, the same end"', '"the same start, 2, the same end"']
SCALARS = [*NUMBERS, *TEXTS, "-0", "-0.0", "null", "true", "false"]
NESTED = ["[]", "{}", '[1, "]"]', '{"min": 1, "max": [2]}', "[[[1]]]"]
MALFORMED = ["01", "1.", ".5", "+1", "-", "1e", "1e+", "1e999", "9" * 400, "0x1", "NaN", "nul"]
MALFORMED += ["Infinity", "True", "nullx", '"\\x"', '"\\ud83d"', '"\\u12"', '"\t"', '"\0"', "'a'"]
MALFORMED += ["[1,]", "[}", "{1: 2}", "[[[[1]]]]", "1 2", "", '"a""b"', '"\udcff"', "1-1", "1.e1"]


def scanned(text, limits=LIMITS):
    content = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return json_scanner.scanned(io.BytesIO(content), len(content), limits)


def parsed(text):
    content = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return json_text.loads(content, LIMITS.max_json_depth)


def joined(rng, parts, mark=","):
    return "".join(
        mark * (at > 0) + rng.choice(["", "", " ", "\r\n\t"]) + part + rng.choice(["", "", " "])
        for at, part in enumerate(parts)
    )


def rows_text(rng, cells, count, keys=KEYS):
    def row():
        own = rng.choices(keys, k=rng.randrange(6))  # Some repeat.
        return f"{{{joined(rng, [joined(rng, [key, rng.choice(cells)], ':') for key in own])} }}"

    return f'{{"before": 1, "rows" : [{joined(rng, [row() for _ in range(count)])}], "after": 2}}'


def columns_text(rng, cells, count, keys=KEYS):
    lists = [
        f"{key}: [{joined(rng, rng.choices(cells, k=count))}]" for key in rng.choices(keys, k=5)
    ]
    return f'{{"columns": {{{joined(rng, lists)}}}, "after": 2}}'


def records_of(document):
    """Of either form, scanned or parsed."""
    if "columns" in document:
        columns = document["columns"]
        if isinstance(columns, Columns):
            return columns.records(7)
        return Records(
            [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)], 7
        )
    rows = document["rows"]
    return Records(rows, 7) if type(rows) is list else PackedRecords(rows, 7)


def contents(document):
    """As text, in which 1, 1.0 and True differ."""
    table = {}
    if isinstance(columns := document.get("columns"), Columns):
        table["columns"] = {name: cells[:] for name, cells in columns.by_name.items()}
    elif type(document.get("rows", [])) is not list:
        table["rows"] = PackedRecords(document["rows"]).objects()
    return repr(document | table)


@pytest.mark.parametrize("window", [1100, 2**20])
@pytest.mark.parametrize("text_of", [rows_text, columns_text])
def test_valid_json_is_read_as_the_parser_reads_it(monkeypatch, text_of, window):
    monkeypatch.setattr(json_scanner, "WINDOW_BYTES", window)
    rng = random.Random(0)
    for _ in range(50):
        cells = rng.sample(SCALARS + NESTED * rng.randrange(2), rng.randrange(1, 12))
        text = text_of(rng, cells, rng.choice([1, 5, 30, 200]))
        ours, plain = scanned(text), parsed(text)
        assert contents(ours) == repr(plain), text
        if text_of is rows_text:
            ours, plain = records_of(ours), records_of(plain)
            assert reading(ours) == reading(plain), text
            assert reading(ours.window(2, 20)) == reading(plain.window(2, 20)), text


@pytest.mark.parametrize("cell", MALFORMED)
def test_a_malformed_cell_is_left_to_the_parser(cell):
    for text in (
        f'{{"rows": [{{"A": 1}}, {{"B": {cell}}}]}}',
        f'{{"columns": {{"A": [1, {cell}]}}}}',
    ):
        with pytest.raises(InvalidInput):
            parsed(text)
        assert scanned(text) is None


@pytest.mark.parametrize("text_of", [rows_text, columns_text])
def test_damaged_json_is_never_misread(monkeypatch, text_of):
    monkeypatch.setattr(json_scanner, "WINDOW_BYTES", 200)
    rng, read = random.Random(1), 0
    for _ in range(2000):
        content = bytearray(text_of(rng, rng.sample(SCALARS + NESTED, 4), 3).encode())
        for _ in range(rng.randrange(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(3)] = rng.choices(
                b'{}[]",:\\ 01e.-\0\x0b\xc3', k=rng.randrange(3)
            )
        if (ours := scanned(bytes(content))) is not None:
            read += 1
            assert contents(ours) == repr(parsed(bytes(content))), content
    assert read > 200


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ('{"state": {"rows": [{"A": 1}]}, "rows": [{"A": 2}]}', True),
        ('{"note": "\\"rows\\": [{}]", "rows": [{"A": 2}]}', True),
        ('{"rows": null, "rows": [{"A": 2}]}', True),
        ('{"columns": {"A": [1], "\\u0041": [2, 3]}}', True),
        ('{"rows": [{"A": 1}], "rows": [{"A": 2}]}', False),
        ('{"x\\"rows": [{"A": 1}]}', False),
        ('{"rows": [{"A": 1, "\\u0041": 2}]}', False),
        ('{"rows": [{"A": 1}, 2]}', False),
        ('{"rows": [{"A": 1},]}', False),
        ('{"rows": [{"A": 1,}]}', False),
        ('{"rows": [{1: 1}]}', False),
        ('{"rows": [{"A": 1}]} x', False),
        ('{"rows": [{"A": 1}], "deep": [[[[[[1]]]]]]}', False),
        ('{"rows": [{"A": 1}', False),
        ('{"columns": {"A": [1], "B": 2}}', False),
        ('[{"rows": [{"A": 1}]}]', False),
    ],
)
def test_only_the_documents_own_field_is_read(text, is_read):
    assert contents(scanned(text)) == repr(parsed(text)) if is_read else scanned(text) is None


def test_more_tokens_cells_and_keys_than_one_scan_holds():
    rows = [{"A": "a", f"key{number}": number / 7} for number in range(70_000)]
    assert records_of(scanned(json.dumps({"rows": rows}))).objects() == rows
    for many in [{}] * (json_cells.MOST_CELLS + 1), [dict.fromkeys("ABC", 0)] * 50_000:
        assert records_of(scanned(json.dumps({"rows": many}))).objects() == many


def test_too_many_rows_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(json_scanner, "WINDOW_BYTES", 100)
    for text in '{"rows": [' + '{"A": 1},' * 100, '{"columns": {"A": [' + "1," * 1000:
        with pytest.raises(TooLarge, match="max_request_rows"):
            scanned(text, replace(LIMITS, max_request_rows=20))


def test_numbers_are_rounded_as_the_parser_rounds_them():
    rng = random.Random(2)
    texts = [f"{rng.getrandbits(rng.randrange(1, 90))}" for _ in range(2000)]
    texts += [f"{text}.{text}e{rng.randrange(-360, 250)}" for text in texts]
    text = f'{{"columns": {{"A": [{",".join(texts)}, -2.5, null]}}}}'
    numbers = records_of(scanned(text)).columns(["A"], ["A"])["A"].numbers
    np.testing.assert_array_equal(numbers, np.array(parsed(text)["columns"]["A"], float))


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    rows = [
        {
            "A": rng.choice(["x", "é", "1"]),
            "B": rng.normal(),
            "C": rng.normal(),
            "D": int(rng.integers(3)),
        }
        for _ in range(60)
    ]
    nodes = [{"name": "B", "family": "gaussian"}, {"name": "C", "bins": [0.1, 1]}]
    graph = {"nodes": nodes, "edges": [["A", child] for child in "BCD"]}
    table = dagfit.read(io.BytesIO(json.dumps(rows).encode()), missing=["?", "-999"])
    return dagfit.fit(table, "bayesian", graph=graph).engine_model


def answer(model, route, document, fields):
    options = QUESTIONS[route].options(**fields)
    return PER_ROW[route](model, records_of(document), options).as_json()


@pytest.mark.parametrize("text_of", [rows_text, columns_text])
def test_questions_get_the_same_answers_warnings_and_refusals(model, text_of):
    rng, keys = random.Random(3), ['"A"', '"B"', '"C"', '"D"', '"b"', '"w"']
    # A message quotes the first of equal numbers in plain rows, and here a row's own.
    numbers = [text for text in NUMBERS if text not in ("1.0", "1e0", "1e16", "1e-400")]
    for _ in range(60):
        kinds = rng.choice(
            [numbers, numbers, SCALARS[len(NUMBERS) :], [*numbers, *TEXTS, "true", "[]"]]
        )
        text = text_of(rng, [*rng.sample(kinds, 4), "null"], 30, keys)
        route = rng.choice(["likelihood", "impute"])
        fields = {"on_unknown": rng.choice(["ignore", "ignore", "error"])}
        fields |= rng.choice(
            [{}, {}, {"id_column": "w"}, {"weights": "w"} if route != "impute" else {}]
        )
        ours, plain = (
            outcome(answer, model, route, read(text), fields) for read in (scanned, parsed)
        )
        assert ours == plain, text


def test_python_sees_no_more_than_the_distinct_labels(model, monkeypatch):
    made, decoded = [], TokenPool.decoded
    monkeypatch.setattr(TokenPool, "decoded", lambda *own: made.extend(own[1]) or decoded(*own))
    rows = [{"A": "x", "B": at / 5000, "C": at / 7000, "id": f"r{at}"} for at in range(2000)]
    found = answer(model, "likelihood", scanned(json.dumps({"rows": rows})), {})
    assert found == answer(model, "likelihood", {"rows": rows}, {})
    assert len(made) < 10
