"""The last rows of a sheet or of delimited text, which are often not data."""

import re
from collections.abc import Iterator

import pyarrow as pa

from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.numbers.spellings import is_number
from engine.datasets.reading.raw_table import ArrowRows, bytes_as_strings, uncoded
from engine.errors import InvalidInput, counted, quoted

_MOST_NOTES = 10
_NOTE = re.compile(
    r"(?:data )?(?:sources?|notes?|quelle|fuente|fonte) ?:|[#*]+ \w|©|\([0-9]+ rows?\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)


def above_footer(batches: Iterator[ArrowRows], source: InputFile) -> Iterator[ArrowRows]:
    """Without the rows that `skip_footer` counts, or else those that say they are notes."""
    given = source.options.skip_footer
    held: list[ArrowRows] = []
    kept = _MOST_NOTES + 1 if given is None else given
    passed = False
    for batch in batches:
        held.append(batch)
        if len(held) > 2:  # Only rows of long text come in such short batches.
            source.effort.need(sum(sum(bytes_as_strings(rows)) for rows in held), "footer")
        while len(held) > 1 and sum(map(len, held[1:])) > kept:
            passed = True
            yield held.pop(0)
    if not held or not (rows := len(last := pa.concat_tables(map(uncoded, held)))):
        return
    if given is not None and given >= rows and not passed:
        raise InvalidInput(
            "no_rows",
            f"`skip_footer` leaves none of the {counted(rows, 'row')}.",
            option="skip_footer",
        )
    yield last.slice(0, rows - (_notes(last, source) if given is None else given))


def _notes(last: ArrowRows, source: InputFile) -> int:
    notes, first = 0, ""
    while True:
        cells = [column[len(last) - 1 - notes].as_py().strip() for column in last.columns]
        filled = [cell for cell in cells if cell]
        lone = len(filled) == 1 < len(cells)
        if not (lone and _NOTE.match(cells[0]) and notes < min(_MOST_NOTES, len(last) - 1)):
            break
        notes, first = notes + 1, cells[0]
    if notes:
        source.warn(
            "notes_skipped",
            f"Skipped {counted(notes, 'row')} of notes below the table, starting with "
            f"{quoted(first)}. The option `skip_footer` sets how many.",
            option="skip_footer",
        )
    way_out = f"give `skip_footer={notes + 1}`"
    word = next((cell for cell in filled if not is_number(cell)), "")
    if _TOTAL.fullmatch(word):
        message = f"The last row has {quoted(word)} and was kept. If it sums up the others"
        source.warn("total_row", f"{message}, {way_out}.", option="skip_footer")
    elif lone and " " in word and len(cells) > 2:
        message = f"The last row has only {quoted(word)} and was kept. If it is a note"
        source.warn("possible_note", f"{message}, {way_out}.", option="skip_footer")
    return notes
