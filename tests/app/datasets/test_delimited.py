import csv
import gzip
import io
import random

import pytest

from engine.datasets import ingest
from engine.datasets.reading.text import delimited
from tests.app.datasets.uploads import Upload, refusal

CLEAN = "city,size,n\nKöln,1.5,1\nSan José,2.25,2\nKöln,1234.5,2\n"
CELLS = {
    "city": ["Köln", "San José", "Köln"],
    "size": ["1.5", "2.25", "1234.5"],
    "n": ["1", "2", "2"],
}
SPELLINGS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crcrlf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "joined DOS files": CLEAN.replace("San", "\ufeffSan") + "\x1a",
    "a line end after ^Z": CLEAN + "\x1a\r\n",
    "^Z between files": CLEAN.replace("San", "\x1a\nSan"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces around": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'city,size,n\nKöln,"1,5",1\nSan José,"2,25",2\nKöln,"1.234,5",2\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "thin spaces": CLEAN.replace("1234.5", "1\u202f234.5"),
    "quotes after spaces": CLEAN.replace(",size", ', "size"').replace(",2.25", ', "2.25" '),
    "aligned": 'city size n\nKöln   1.5 1\n "San José" 2.25  2\nKöln 1234.5 2 \n',
    "aligned phrases": "city      size    n\nKöln      1.5     1\nSan José  2.25    2\n"
    "Köln      1234.5  2\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Cities\n" + CLEAN,
    "padded title": "Cities,,\n,,\n" + CLEAN,
    "title with a comma": "Cities, 2020\n" + CLEAN,
    "title above semicolons": "Cities, towns, 2020\n" + CLEAN.replace(",", ";"),
    "scattered notes": "Cities,,\nas,,counted\n,by,us\n" + CLEAN,
    "units": CLEAN.replace("n\n", "n\n,km²,count\n", 1),
    "one unit": CLEAN.replace("n\n", "n\n,[km²],\n", 1),
    "source below": CLEAN + "\nSource: the census\n* estimated,,\n",
    "full-width digits": CLEAN.replace("2.25", "２.２５"),
    "comments": "# one\n# two, three\n" + CLEAN,
    "blank lines": "\n\n" + CLEAN.replace("1\n", "1\n  \n,,\n") + "\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in rows": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "markdown": "|city|size|n|\n|---|---|---|\n|Köln|1.5|1|\n|San José|2.25|2|\n|Köln|1234.5|2|\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_dataset(spelling):
    upload = Upload(SPELLINGS[spelling])
    assert upload.cells == CELLS
    assert upload.numbers("size") == [1.5, 2.25, 1234.5]
    assert upload.result.columns == Upload(CLEAN).result.columns


@pytest.mark.parametrize(
    ("spelling", "code"),
    [
        ("cp1252", "encoding_guessed"),
        ("decimal commas", "decimal_comma"),
        ("thousands", "thousands_separators"),
        ("aligned", "delimiter_guessed"),
        ("title", "title_skipped"),
        ("units", "units_skipped"),
        ("full-width digits", "numbers_respelt"),
        ("trailing separators", "empty_columns"),
    ],
)
def test_a_guess_is_the_one_warning(spelling, code):
    assert list(Upload(SPELLINGS[spelling]).warnings) == [code]


def test_the_reading_is_reported():
    text = "Title\n\n" + SPELLINGS["decimal commas"]
    read = Upload(gzip.compress(text.encode("cp1252")), missing=["x"]).read
    assert read.model_dump() == {
        "format": "csv",
        "compression": "gzip",
        "encoding": "cp1252",
        "delimiter": ";",
        "decimal": ",",
        "header": True,
        "skip_rows": 2,
        "missing": ["", "x"],
        "fold_case": False,
    }


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("A,B\na,x\na,x\nb,y\n", {"A": ["a", "a", "b"], "B": ["x", "x", "y"]}),
        ("X,Y,Z\n0,0,0\n1,1,1\n", {name: ["0", "1"] for name in "XYZ"}),
        ("A,B\na,x", {"A": ["a"], "B": ["x"]}),
        ("Flavor\ncherry\nlime\n", {"Flavor": ["cherry", "lime"]}),
        ("City\nNew York\nSan Jose\nLa Paz\n", {"City": ["New York", "San Jose", "La Paz"]}),
        ("Home town\nParis\nNew York\nRome\n", {"Home town": ["Paris", "New York", "Rome"]}),
        ("Tags\na;b\nc\nd\n", {"Tags": ["a;b", "c", "d"]}),
        ("A,B\na,x;y;z\nb,u;v;w\n", {"A": ["a", "b"], "B": ["x;y;z", "u;v;w"]}),
        ("[kg],[m]\n1,2\n", {"[kg]": ["1"], "[m]": ["2"]}),
        ('A,B\n5" nail,"say ""x"", y"\n', {"A": ['5" nail'], "B": ['say "x", y']}),
        ('A,B\r\n"a\r\n\r\nb",x\r\n', {"A": ["a\n\nb"], "B": ["x"]}),
        ("A,B\n?,NA\na,x\n", {"A": ["?", "a"], "B": ["NA", "x"]}),
    ],
)
def test_small_tables_are_read_as_written(text, cells):
    upload = Upload(text)
    assert upload.cells == cells
    assert upload.warnings == {}


@pytest.mark.parametrize(
    "text",
    [
        "town      size  n\nSan José  1.5   1\nOslo            2\n          2.25  3\nRome      4\n",
        '      town size n\n"San José"  1.5 1\n      Oslo      2\n'
        "           2.25 3\n      Rome    4\n",
    ],
)
def test_an_empty_cell_in_aligned_columns_is_found_by_its_place(text):
    assert Upload(text).cells == {
        "town": ["San José", "Oslo", "", "Rome"],
        "size": ["1.5", "", "2.25", "4"],
        "n": ["1", "2", "3", ""],
    }


@pytest.mark.parametrize("negative", ["(1,234.5)", "1,234.5-"])
def test_a_ledgers_negative_numbers(negative):
    upload = Upload(f"X\tS\n2.5\t(1)\n{negative}\t65-\n3\t2\n")
    assert upload.numbers("X") == [2.5, -1234.5, 3]
    assert upload.labels("S") == ["(1)", "65-", "2"]
    assert "is -1234.5" in upload.warnings["numbers_respelt"]


@pytest.mark.parametrize("first", ["a,low,high", ",<5,>9", ",n.d.,n.d.", ",?,NA"])
def test_a_first_row_with_words_is_not_taken_for_units(first):
    assert Upload(f"A,X,Y\n{first}\n" + "b,1.5,2\n" * 5).result.rows == 6


@pytest.mark.parametrize("skipped", [0, 1, 13])
def test_skip_footer(skipped, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 9)
    cells = [f"r{at}" for at in range(20)] + ["Source: us"]
    text = "A,B\n" + "".join(f"{cell},\n" for cell in cells) + "\n"
    assert Upload(text, skip_footer=skipped).labels("A") == cells[: 21 - skipped]
    refusal(text, "no_rows", skip_footer=21)


def test_one_column_with_decimal_commas():
    assert Upload("X\n1,5\n2,25\n3,5\n").numbers("X") == [1.5, 2.25, 3.5]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("A,B\na,x\n\nb,y\n,\n", "lines 3, 5"),
        ("A\na\n\nb\n", "line 3"),
        ('\nA,B\n"a\nb",x\n\nb,y\n', "lines 1, 5"),
    ],
)
def test_blank_lines_are_dropped_and_named(text, lines):
    upload = Upload(text)
    assert upload.result.rows == 2
    assert upload.warnings["blank_lines"].endswith(f": {lines}.")


def test_short_rows_are_padded_in_their_place():
    upload = Upload("A,B,C\na,x\nb,y,u\nc\nd,z,v\n")
    assert upload.cells == {"A": list("abcd"), "B": ["x", "y", "", "z"], "C": ["", "u", "", "v"]}
    assert "lines 2, 4" in upload.warnings["short_rows"]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("A,B\na,x\n\nb,y,z\nc,y\n", "long_row", "Line 4"),
        ("A,B\n1,2,5\n2,3,5\n3,1,5\n", "long_row", "Line 2"),
        ("A B C\n1 2 3\n4 6\n7 8 9\n", "short_row", "Line 3"),
        ('A,B\na,x\nb,"y\nc,z\n', "unclosed_quote", "line 3"),
        ('A,B\na,x\nb,"y\n', "unclosed_quote", "line 3"),
        ('A,B\na,"x\nb,y\nc,"z"\nd,y\n', "unclosed_quote", "line 2"),
        ('"A,B\na,x\n', "unclosed_quote", "line 1"),
        ("A,B, A\n1,2,3\n", "duplicate_columns", "'A'"),
        ("1,a\n2,b\n3,c\n", "header_unclear", "header=false"),
        ("a,x\nb,y\na,y\nb,x\n", "header_unclear", "header=true"),
        ("", "empty_file", "empty"),
        (" \n\n,,\n", "empty_file", "empty"),
        ("A,B\n\n", "no_rows", "'A', 'B'"),
        ("A,B\n" + "a,x\n" * 50 + "b\0,y\n", "not_text", "Line 52"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged_gzip", "cut short"),
        (b"A,B\n" + b"abcdefg,xyzxyz\n" * 80_000 + b"\xe9,y\n", "wrong_encoding", "Line 80,002"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_refusals_name_the_cause(text, code, words):
    assert words in refusal(text, code)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('A,B\na,"x\nb,y\nc,z"\nd,y\n', "rows_joined"),
        ('A,B\n"a \\"b\\"",x\nc,y\n', "quotes_dropped"),
        ('"A,B"\n"a,x"\n', "one_column"),
        ("A,N\na,1\nb,2\nTotal,3\n", "total_row"),
        ("N,A\n1,a\n2,b\n3,Total\n", "total_row"),
        ("A,N,M\na,1,1\nb,2,2\nAll are rough,,\n", "possible_note"),
        ("A,N\nmale,1\nmale.,2\n", "similar_labels"),
        ("A,N\nmale,1\nｍａｌｅ,2\n", "similar_labels"),
        ("A,N\na,1\nb,2\nA,N\na,3\n", "repeated_header"),
    ],
)
def test_suspicious_rows_are_kept_with_a_warning(text, code):
    assert code in Upload(text).warnings


@pytest.mark.parametrize("text", [",A\n0,a\n1,b\n2,a\n", '"A" "B"\n"1" a x\n"2" b x\n"3" a y\n'])
def test_an_index_column_is_named_and_ignored(text):
    upload = Upload(text)
    assert upload.columns["column_1"].reason == "row numbers"
    assert upload.labels("A") == ["a", "b", "a"]
    assert "column_1" in upload.warnings["unnamed_columns"]


@pytest.mark.parametrize(
    ("text", "options", "cells"),
    [
        ("1,2\n3,4\n", {"header": True}, {"1": ["3"], "2": ["4"]}),
        ("1,2\n3,4\n", {"header": False}, {"column_1": ["1", "3"], "column_2": ["2", "4"]}),
        ("1,2\n3,4\n", {"columns": ["a, b"]}, {"a": ["1", "3"], "b": ["2", "4"]}),
        ("a,b\n3,4\n", {"columns": ["a", "b"]}, {"a": ["3"], "b": ["4"]}),
        ("A,A\n3,4\n", {"columns": ["a,1", "b"], "header": True}, {"a,1": ["3"], "b": ["4"]}),
        ("x,y\nA,B\n3,4\n", {"skip_rows": 1}, {"A": ["3"], "B": ["4"]}),
        ("A:B\n3:4\n", {"delimiter": ":"}, {"A": ["3"], "B": ["4"]}),
        ("A\nда\n".encode("cp1251"), {"encoding": "windows-1251"}, {"A": ["да"]}),
    ],
)
def test_options_settle_the_reading(text, options, cells):
    assert Upload(text, **options).cells == cells


def test_names_must_fit_the_file():
    assert "3 names" in refusal("1,2\n3,4\n", "wrong_column_count", columns=["a,b,c"])
    assert "header=true" in refusal("A,B\n1,2\n3,4\n", "header_unclear", columns=["a,b"])


@pytest.mark.parametrize("seed", range(20))
def test_blocks_and_partitions_may_end_anywhere(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", chance.randint(1, 40))
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 7)
    labels = ["a", "b", " a", "c d", "é", "e,f", 'g"', "h\ni", "j\n\n\nk,l"]
    rows = [chance.choices(labels, [9, 9, 3, 3, 3, 3, 1, 1, 1], k=3) for _ in range(40)]
    text = io.StringIO()
    csv.writer(text).writerows([["A", "B", "C"], *rows])
    upload = Upload(text.getvalue())
    assert [part.rows for part in upload.partitions] == [7, 7, 7, 7, 7, 5]
    for at, name in enumerate("ABC"):
        cells = [row[at].strip() for row in rows]
        assert upload.labels(name) == cells
        assert upload.partitions[1].labels(at).to_pylist() == list(dict.fromkeys(cells[7:14]))
