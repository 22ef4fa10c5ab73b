"""Small files that unpack to a great deal."""

import gzip
import io
import zipfile

import pyarrow as pa
from pyarrow import parquet

from tests.app.datasets.test_xlsx import ROWS, SHEET, saved


def swollen(part, before, filler, times, opening=b"", closing=b""):
    """A workbook with `filler` so many times over in one part, in front of `before`."""
    sound = zipfile.ZipFile(io.BytesIO(saved(ROWS)))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sound.namelist():
            with archive.open(name, "w") as written:
                start, mark, end = sound.read(name).partition(before)
                written.write(start)
                if name == part:
                    assert mark
                    written.write(opening)
                    for done in range(0, times, 2**14):
                        written.write(filler * min(2**14, times - done))
                    written.write(closing)
                written.write(mark + end)
    return file.getvalue()


def with_a_long_cell(characters):
    cell = b'<row><c t="inlineStr"><is><t>', b"</t></is></c></row>"
    return swollen(SHEET, b"</sheetData>", b"x" * 100, characters // 100, *cell)


def with_styles(count):
    return swollen("xl/styles.xml", b"</cellXfs>", b"<xf/>", count)


def gzipped(opening, filler, mebibytes, closing=b""):
    """Members of a gzip file follow one another, so one is packed and then repeated."""
    member = gzip.compress(filler * (2**20 // len(filler)))
    return gzip.compress(opening) + member * mebibytes + gzip.compress(closing)


def as_parquet(columns, **options):
    parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()
