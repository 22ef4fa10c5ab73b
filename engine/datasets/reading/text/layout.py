"""Where the table is in delimited text: its delimiter, and the lines above its first row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from engine.datasets.reading.input_file import HEAD_BYTES, InputFile
from engine.datasets.reading.numbers.spellings import is_number
from engine.datasets.reading.text import single_quotes
from engine.datasets.reading.text.fields import (
    GAPS,
    SPACES,
    Row,
    extent,
    most_fields,
    rows_of,
    separator_of,
    spans_of,
    too_many_fields,
    unaligned,
)
from engine.errors import InvalidInput, counted, quoted

# Of two that fit equally the earlier wins, because commas are the likeliest inside cells.
_DELIMITERS = ("\t", ";", "|", ",")
_DECLARATION = re.compile(r'\s*"?sep=([^\w"\n])"?[,;\t ]*\n', re.IGNORECASE)
SAMPLE_ROWS = 1000
_MOST_TITLES = 50
_LONGEST_SNIFFED_LINE = 2**20


class TextLayout(NamedTuple):
    delimiter: str
    skipped: int
    """Lines above the first row."""
    sample: list[Row]
    """The first rows that are not blank, starting with the header if there is one."""
    text: str
    """The lines of the sample, as written but for their quotes."""
    single_quotes: bool


def layout_of(source: InputFile) -> TextLayout:
    options = source.options
    skipped = options.skip_rows or 0
    text, first_line = _sample(source, skipped)
    delimiter = options.delimiter
    if declared := _DECLARATION.match(text):
        delimiter = delimiter or (declared[1] if declared[1].isascii() else None)
        first_line += declared[0].count("\n")
        text, skipped = text[declared.end() :], first_line - 1
    sniffed = _without_a_long_end(text)
    delimiter = delimiter or _sniffed(sniffed, source)
    if single := _has_single_quotes(sniffed, delimiter, source):
        text = single_quotes.as_double(text, delimiter)
    if single and not options.quote:
        source.warn(
            "single_quotes",
            "Single quotes around cells were taken off. If they are a part of the labels, give "
            "`quote=double`.",
            option="quote",
        )
    rows = _first(_of_bounded_width(_split(text, delimiter, first_line), source))
    if not rows:
        raise _empty(skipped)
    titles = below_titles(rows, source) if options.skip_rows is None else 0
    warn_of_titles(rows, titles, source)
    text = text.split("\n", rows[titles].line - first_line)[-1]
    skipped = rows[titles].line - 1 if titles else skipped
    return TextLayout(delimiter, skipped, rows[titles:], text, single)


def _without_a_long_end(text: str) -> str:
    """Only a sample's last line can be of megabytes, and guesses split it many times over."""
    start = text.rfind("\n", 0, -1) + 1
    if len(text) - start <= _LONGEST_SNIFFED_LINE:
        return text
    return text[:start] or text[:_LONGEST_SNIFFED_LINE] + "\n"


def _has_single_quotes(text: str, delimiter: str, source: InputFile) -> bool:
    options = source.options
    if options.quote:
        return options.quote == "single"
    # Where the whole layout is stated, as by the client for a DataFrame, nothing is guessed.
    if "'" not in text or None not in (options.delimiter, options.header, options.skip_rows):
        return False
    text = "\n".join(text.split("\n", SAMPLE_ROWS)[:-1]) + "\n"
    if not single_quotes.are_used(text, delimiter):
        return False
    # Two apostrophes in a row of other cells would join the cells between them.
    requoted = single_quotes.as_double(text, delimiter)
    return _fit(_rows(requoted, delimiter))[1] >= _fit(_rows(text, delimiter))[1]


def warn_of_titles(rows: list[Row], titles: int, source: InputFile) -> None:
    if titles:
        skipped = rows[titles].line - 1
        source.warn(
            "title_skipped",
            f"Skipped {counted(skipped, 'line')} above the table, starting with "
            f"{quoted(rows[0].lines[0])}. The option `skip_rows` sets how many.",
            option="skip_rows",
        )


def _sample(source: InputFile, skip: int) -> tuple[str, int]:
    """About a megabyte of whole lines, from the first that is neither skipped nor blank."""
    text, first_line = "", skip + 1
    for block in source.blocks(HEAD_BYTES):
        if block.first_line + block.lines <= skip + 1:
            continue
        text += block.content.split(b"\n", max(skip + 1 - block.first_line, 0))[-1].decode()
        blank = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
        first_line += text.count("\n", 0, blank)
        text = text[blank:]
        if len(text) >= HEAD_BYTES // 2:
            break
    return text, first_line


def _empty(skipped: int) -> InvalidInput:
    where = f" below line {skipped:,}" if skipped else ""
    return InvalidInput("empty_file", f"The file is empty{where}. Upload a header and rows.")


def _rows(text: str, delimiter: str) -> list[Row]:
    return _first(_split(text, delimiter, 1))


def _split(text: str, delimiter: str, first_line: int) -> Iterator[Row]:
    return rows_of(unaligned(text, delimiter), separator_of(delimiter), first_line)


def _of_bounded_width(rows: Iterable[Row], source: InputFile) -> Iterator[Row]:
    most = most_fields(source)
    for row in rows:
        if len(row.cells) > most:
            raise too_many_fields(row, source)
        yield row


def _first(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if extent(row.cells)), SAMPLE_ROWS))


def _sniffed(text: str, source: InputFile) -> str:
    """The delimiter under which most rows fit a header. `csv.Sniffer` fails on titles."""
    lines = [line for line in text.split("\n", SAMPLE_ROWS)[:-1] if line.strip()]
    text = "\n".join(lines) + "\n"

    def requoted(mark: str) -> str:
        single = _has_single_quotes(text, mark, source)
        return single_quotes.as_double(text, mark) if single else text

    fits = {mark: _fit(_rows(requoted(mark), mark)) for mark in _DELIMITERS if mark in text}
    best = max((mark for mark in fits if fits[mark][0]), key=fits.__getitem__, default=",")
    fit = fits.get(best, (0, 0))[0]
    if best == "," and source.options.header is not False and _is_number_column(lines):
        return ";"
    if fit == 1 or " " not in text:
        return best
    aligned = {runs: _fit(_aligned_rows(requoted(runs), runs)) for runs in (SPACES, GAPS)}
    runs = max(aligned, key=lambda runs: aligned[runs][::-1])
    if aligned[runs][0] <= max(fit, 0.5) or (fit >= 0.5 and best in lines[0]):
        return best
    # One column of phrases also splits at spaces, but not into equal numbers of words.
    if aligned[runs][1] < 0.8 and GAPS not in text and aligned[runs][0] < 1:
        return best
    source.warn(
        "delimiter_guessed",
        "The columns were taken to be separated by spaces. If the file is one column, give "
        "`delimiter=comma`.",
        option="delimiter",
    )
    return runs


def _aligned_rows(text: str, runs: str) -> list[Row]:
    """With empty cells in their places under the first line."""
    width = unaligned(text.partition("\n")[0], runs).count("\t") + 1
    return _rows(unaligned(text, runs, spans_of(text, runs, width)), "\t")


def _is_number_column(lines: list[str]) -> bool:
    """A name above `1,5` and `2,25` is one column with decimal commas, not a title."""
    split = [line.strip() for line in lines[1:] if "," in line]
    return bool(split) and "," not in lines[0] and all(map(is_number, split))


def _fit(rows: list[Row]) -> tuple[float, float]:
    """The shares of rows that are split and fit under the header, and that fill it exactly."""
    if not rows:
        return 0, 0
    usual = _commonest([len(row.cells) for row in rows])
    header = rows[0] if usual == 1 else next(row for row in rows if len(row.cells) >= usual)
    width = len(header.cells)
    if width == 1:
        return 0, 0
    fitting = sum(len(row.cells) > 1 and extent(row.cells) <= width for row in rows)
    return fitting / len(rows), sum(len(row.cells) == width for row in rows) / len(rows)


def _commonest(sizes: list[int]) -> int:
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def below_titles(rows: list[Row], source: InputFile) -> int:
    """How many of the first rows are titles or comments."""
    usual = _commonest([extent(row.cells) for row in rows])
    headed = source.options.header or (source.options.header is None and not source.options.columns)
    titles = 0
    for at, row in enumerate(rows[: min(_MOST_TITLES, len(rows) - 1)]):
        size, following = extent(row.cells), rows[at + 1]
        filled = sum(bool(cell.strip()) for cell in row.cells)
        set_apart = following.line > row.line + len(row.lines)
        comment = row.lines[0].startswith("#") and size != usual
        if not row.closed or not (comment or (headed and filled < usual)):
            break
        lone = filled == 1 and size < usual and len(rows) > at + 2
        if comment or lone or (size < usual and (set_apart or _heads_numbers(rows[at + 1 :]))):
            titles = at + 1
        elif size >= usual:
            break
    return titles + (_scattered_notes(rows[titles:], source) if headed else 0)


def _scattered_notes(rows: list[Row], source: InputFile) -> int:
    """Rows of words with gaps, above a full row of names that stands above numbers."""
    used = {at for row in rows[1:] for at, cell in enumerate(row.cells) if cell.strip()}
    markers = set(source.options.markers)
    for at, row in enumerate(rows[:_MOST_TITLES]):
        filled = {at: cell.strip() for at, cell in enumerate(row.cells) if cell.strip()}
        if any(is_number(cell) or cell in markers for cell in filled.values()):
            break
        # An index column has no name.
        if used - {0} <= filled.keys() and (not at or _heads_numbers(rows[at:])):
            return at
    return 0


def _heads_numbers(rows: list[Row]) -> bool:
    """Whether the first row has only words, and the next two have a number in one place."""
    if len(rows) < 3 or any(map(is_number, rows[0].cells)):
        return False
    pairs = zip(rows[1].cells, rows[2].cells, strict=False)
    return any(is_number(one) and is_number(other) for one, other in pairs)
