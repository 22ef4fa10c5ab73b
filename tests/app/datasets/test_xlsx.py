import datetime
import gzip
import io
import re
import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.worksheet.table import Table

from app.settings import Settings
from engine.errors import TooLarge
from tests.app.datasets.uploads import Upload, refusal

ROWS = [["city", "size", "n"], ["Köln", 1.234, 1], ["Oslo", 2.25, 2], ["Köln", None, 2]]
CLEAN = Upload("city,size,n\nKöln,1.234,1\nOslo,2.25,2\nKöln,,2\n")
GROUPS = ["A1:A2", "B1:C1"]
SHEET = "xl/worksheets/sheet1.xml"
NOTES = [["Cities"], ["as", None, "counted"], [None, "by", "us"]]


def saved(rows, merged=(), table=None, **other_sheets):
    book = Workbook()
    for name, cells in other_sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    if table:
        book.active.add_table(Table(displayName="T", ref=table))
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, old, new):
    """With a change to the first sheet's XML, for what openpyxl does not write."""
    before = zipfile.ZipFile(io.BytesIO(content))
    assert old in before.read(SHEET)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as after:
        for name in before.namelist():
            part = before.read(name)
            after.writestr(name, part.replace(old, new) if "sheet1" in name else part)
    return file.getvalue()


LAYOUTS = {
    "clean": lambda: saved(ROWS),
    "gzip": lambda: gzip.compress(saved(ROWS)),
    "title": lambda: saved([["Cities"], [], *ROWS]),
    "merged title": lambda: saved([["Cities"], [], *ROWS], ["A1:C2"]),
    "scattered notes": lambda: saved([*NOTES, *ROWS]),
    "groups": lambda: saved([["city", "Figures"], [None, "size", "n"], *ROWS[1:]], GROUPS),
    "margins": lambda: saved([[], [], *([None, None, *row] for row in ROWS)]),
    "blank rows": lambda: saved([*ROWS[:2], [], *ROWS[2:], [" "]]),
    "source below": lambda: saved([*ROWS, [], ["Source: the census"]]),
    "table": lambda: saved([["a", "b", "c"], *ROWS, [None, "note"]], table="A2:C5"),
    "rows added to a table": lambda: saved(ROWS, table="A1:C2"),
    "empty first sheet": lambda: saved([], Data=ROWS),
    "cover sheet": lambda: saved([["Report"], ["See the next sheet"]], Data=ROWS),
    "units": lambda: saved([ROWS[0], [None, "km²", "count"], *ROWS[1:]]),
    "decimal commas": lambda: saved([*ROWS[:2], ["Oslo", "2,25", 2], ROWS[3]]),
    "numbers as text": lambda: saved([[cell and str(cell) for cell in row] for row in ROWS]),
    "wrong dimensions": lambda: edited(saved(ROWS), b'ref="A1:C4"', b'ref="A1:A1"'),
    "formula": lambda: edited(saved(ROWS), b"<v>2.25</v>", b"<f>9/4</f><v>2.25</v>"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_dataset(layout):
    upload = Upload(LAYOUTS[layout]())
    assert (upload.cells, upload.columns) == (CLEAN.cells, CLEAN.columns)
    assert upload.read.format == "xlsx"


def test_what_is_skipped_is_named():
    assert Upload(saved(ROWS)).warnings == {}
    upload = Upload(LAYOUTS["table"]())
    assert (upload.read.skip_rows, list(upload.warnings)) == (1, ["title_skipped", "notes_skipped"])
    assert "line 6" in upload.warnings["notes_skipped"]


def test_types():
    cells = {
        "true": True,
        "2024-02-01": datetime.date(2024, 2, 1),
        "2024-02-01 09:30:00": datetime.datetime(2024, 2, 1, 9, 30),
        "09:30:00": datetime.time(9, 30),
        "26:00:05": datetime.timedelta(hours=26, seconds=5),
        "007": "007",
        "3": 3.0,
        "#DIV/0!": "#DIV/0!",
    }
    upload = Upload(saved([list("ABCDEFGH"), list(cells.values())]))
    assert [labels[0] for labels in upload.cells.values()] == list(cells)
    assert {upload.columns[name].reason for name in "BCDE"} == {"dates or times"}


def test_an_error_among_numbers_is_named():
    upload = Upload(saved([["X"], [1.5], ["#N/A"], [2.5]]))
    assert "'#N/A' in row 2" in upload.warnings["stray_words"]


def test_a_decimal_comma_applies_to_text_and_leaves_numbers_alone():
    assert Upload(saved([["X"], [1.234], ["2,5"]]), decimal=",").numbers("X") == [1.234, 2.5]


def test_formulas_that_were_never_computed():
    content = saved([["X", "Y"], [1, "=A2*2"], [2, "=A3*2"]])
    assert "'B2'" in refusal(content, "formula_without_value")
    empty = b"<v />" if b"<v />" in zipfile.ZipFile(io.BytesIO(content)).read(SHEET) else b"<v></v>"
    assert "formulas_all_zero" in Upload(edited(content, empty, b"<v>0</v>")).warnings


def test_a_merged_cell_is_in_all_its_rows():
    upload = Upload(saved([["G", "N"], ["a", 1], [None, 2], ["b", 3], [None, 4]], ["A2:A3"]))
    assert upload.labels("G") == ["a", "a", "b", ""]
    assert "row 2" in upload.warnings["merged_cells"]


def test_a_row_of_totals_is_named_and_can_be_skipped():
    content = saved([*ROWS, ["Total", 3.484, 5]])
    assert "`skip_footer=1`" in Upload(content).warnings["total_row"]
    assert Upload(content, skip_footer=1).cells == CLEAN.cells


def test_groups_tell_names_apart():
    rows = [["Before", None, "After"], ["low", "high"] * 2, [1, 2, 3, 4], [5, 6, 7, 8]]
    upload = Upload(saved(rows, ["A1:B1", "C1:D1"]))
    assert list(upload.columns) == ["Before low", "Before high", "After low", "After high"]


def test_sheets():
    content = saved(ROWS, **{"2024": [["A"], ["a"]], "1": [["B"], ["b"]]})
    first = Upload(content)
    assert (first.read.sheet, first.read.sheets) == ("Sheet", ["Sheet", "2024", "1"])
    assert "'2024', '1'" in first.warnings["other_sheets"]
    chosen = [Upload(content, sheet=name).read.sheet for name in ("sheet", "2024", "2", "1")]
    assert chosen == ["Sheet", "2024", "2024", "1"]
    assert "Did you mean 'Sheet'" in refusal(content, "unknown_sheet", sheet="Shet")


def test_the_options_of_text_apply():
    content = saved([[1, 2], [3, 4], [5, 6]])
    refusal(content, "header_unclear")
    assert Upload(content, columns=["A,B"], skip_rows=1).cells == {"A": ["3", "5"], "B": ["4", "6"]}
    refusal(content, "option_not_for_format", delimiter=";")


def test_refusals():
    refusal(saved([]), "empty_file")
    refusal(saved(ROWS[:1]), "no_rows")
    refusal(saved(ROWS)[:-30], "damaged_xlsx")
    refusal(edited(saved(ROWS), b"</sheetData>", b""), "damaged_xlsx")
    refusal(saved([["A", "A"], [1, 2]]), "duplicate_columns")
    assert "D1005" in refusal(saved([*ROWS, *ROWS[1:2] * 1000, ["a", 1, 1, 1]]), "unnamed_column")


def test_the_limit_counts_the_unzipped_parts():
    content = edited(saved(ROWS), b"</sheetData>", b" " * 200_000 + b"</sheetData>")
    assert len(content) < 10_000
    with pytest.raises(TooLarge):
        Upload(content, Settings(max_upload_bytes=200_000))
    assert Upload(content, Settings(max_upload_bytes=250_000)).cells == CLEAN.cells


def repacked(content, change):
    """change: from a part's name and bytes to its new ones."""
    before = zipfile.ZipFile(io.BytesIO(content))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as after:
        for name in before.namelist():
            after.writestr(*change(name, before.read(name)))
    return file.getvalue()


def as_strict(name, part):
    usual = rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument|drawingml)/2006/"
    part = re.sub(usual, rb"http://purl.oclc.org/ooxml/\1/", part)
    return name, part.replace(b"<workbook ", b'<workbook conformance="strict" ')


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_strict_open_xml_is_read(pack):
    content = repacked(saved([*ROWS, [], ["a note"]], table="A1:C4"), as_strict)
    assert Upload(pack(content)).cells == CLEAN.cells


def test_workbooks_that_are_not_read_are_refused_with_the_cause():
    binary = repacked(saved(ROWS), lambda name, part: (name.replace("book.xml", "book.bin"), part))
    assert "xlsb" in refusal(binary, "unsupported_format")
    zipped = repacked(saved(ROWS), lambda name, part: (f"folder/{name}", part))
    assert "zip archive" in refusal(zipped, "unsupported_format")
    bare = repacked(saved(ROWS), lambda name, part: (name, re.sub(rb"<sheet [^>]*/>", b"", part)))
    assert "no sheet" in refusal(bare, "empty_file")
