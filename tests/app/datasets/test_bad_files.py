import bz2
import gzip
import io
import random
import zipfile

import numpy as np
import pytest

from app.settings import Settings
from engine.errors import InvalidInput, TooLarge
from tests.app.datasets.uploads import Upload, refusal


def zip_file(member):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(member, "A,B\n")
    return file.getvalue()


OTHER_FORMATS = {
    "zip": zip_file("table.csv"),
    "bzip2": bz2.compress(b"A,B\n"),
    "HTML": b"<!DOCTYPE html>\n<p>a, b</p>\n",
    "code fence": b"```csv\nA,B\na,x\n```\n",
    "JSON with comments": b'// rows\n{"A": 1, "B": 2}\n{"A": 1, "B": 2}\n',
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_other_formats_are_refused_by_name(name):
    assert name in refusal(OTHER_FORMATS[name], "unsupported_format")


def test_an_unknown_format_lists_the_known():
    assert "'csv'" in refusal("A\na\n", "unknown_format", format="sas")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "setting"),
    [
        (b"A\n" + b"a\n" * 500, "max_upload_bytes"),
        (b'[{"A": 1}' + b" " * 999 + b"]", "max_json_bytes"),
    ],
    ids=["csv", "json"],
)
def test_size_limits_count_decoded_bytes(pack, content, setting):
    assert Upload(pack(content), Settings(**{setting: len(content)})).result.rows
    with pytest.raises(TooLarge, match=setting.upper()):
        Upload(pack(content), Settings(**{setting: len(content) - 1}))


@pytest.mark.parametrize("text", ["A,B,C\n1,2,3\n", '{"A": 1}\n{"B": 1, "C": 1}\n'])
def test_the_column_limit(text):
    assert len(Upload(text, Settings(max_columns=3)).columns) == 3
    assert "3 columns" in refusal(text, "too_many_columns", settings=Settings(max_columns=2))


def test_a_small_file_cannot_unfold_into_a_huge_table():
    first = "{" + ",".join(f'"c{at}": 1' for at in range(5000)) + "}\n"
    refusal(first + "{}\n" * 10_000, "too_sparse")
    refusal(",".join(f"c{at}" for at in range(5000)) + "\na,b" * 10_000, "too_sparse")


SOUND = [
    b'A,B,X\r\na,"x, y",1.5\r\nb,"z\nz",2\r\n\r\nb,?,"1,234"\r\n',
    "Title\n;A;X;\n0;é;1,5;\n1;b;1.234,5;\n".encode("cp1252"),
    "sep=|\nA|N\na|01\nb|2\n".encode("utf-16"),
    b'A   B  C\n1  "a b"  2.5\n2  c  NA\n',
    b"@relation r\n@attribute A {a,'b c'}\n@attribute X real\n@data\n'b c',1\n{1 2},{3}\n",
    b'{"rows": [{"A": "a", "X": 1e3}, {"A": null, "T": true}]}',
    b'{"A": "\\u00e9", "X": 1.5}\n{"A": "b", "X": -2}\n',
]
DAMAGE = [bytes([byte]) for byte in b'",;\t|\n\r \0\\{}[]:.-e09#\xff\xc3\x1f'] + [b"\xef\xbb\xbf"]
OPTIONS = [{}] * 6 + [
    {"header": False},
    {"header": True, "columns": ["a,b,c"]},
    {"columns": ["a,,c"]},
    {"skip_rows": 1},
    {"delimiter": "space"},
    {"delimiter": "\\"},
    {"decimal": ","},
    {"encoding": "utf-16"},
    {"format": "json"},
    {"format": "jsonl"},
    {"format": "csv"},
]


def damaged(chance):
    content = bytearray(chance.choice(SOUND))
    if chance.random() < 0.1:
        content = bytearray(gzip.compress(content, mtime=0))
    for _ in range(chance.randint(1, 5)):
        at = chance.randrange(len(content) + 1)
        content[at : at + chance.choice([0, 0, 1, 1, 3, 40])] = chance.choice([b"", *DAMAGE])
    return bytes(content)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_bytes_are_read_or_refused(seed):
    chance = random.Random(seed)
    read = 0
    for _ in range(200):
        try:
            upload = Upload(damaged(chance), **chance.choice(OPTIONS))
        except (InvalidInput, TooLarge) as error:
            assert b"\0" not in error.message.encode()
            continue
        read += 1
        [partition] = upload.partitions
        assert partition.rows == upload.result.rows
        for at, column in enumerate(upload.result.columns):
            assert "\\u0000" not in column.model_dump_json()
            assert set(partition.indices(at)) == set(range(len(partition.labels(at))))
            if column.holds in ("numbers", "few_integers"):
                assert np.isfinite(partition.numbers(at)).sum() == partition.rows - column.missing
    assert 20 < read < 180
