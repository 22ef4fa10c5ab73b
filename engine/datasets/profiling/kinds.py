"""A guess at each column's kind, and a summary of its values."""

import re
from collections import Counter
from collections.abc import Collection

from engine.data.states import is_missing, states_by_label
from engine.datasets.profiling.column_warnings import (
    AMOUNTS,
    MISSING_WORDS,
    MIXED,
    column_warnings,
    possible_markers,
)
from engine.datasets.profiling.indexes import ROW_LABELS, ROW_NUMBERS, is_nameless, was_reset
from engine.datasets.profiling.tally import Tally
from engine.datasets.reading.declarations import Declared
from engine.datasets.reading.input_file import ReadingContext
from engine.datasets.reading.raw_table import RawTable
from engine.datasets.schemas import ColumnProfile, Holds, Stray, StrayCell
from engine.errors import Notice, counted
from engine.labels import in_natural_order

FEW_INTEGERS = 12
_SHOWN = 5
_ENOUGH_ROWS = 20
"""With fewer, values that all differ may still be states."""

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?(?:\d\d){1,2}|\d{4}-(?:0[1-9]|1[0-2])"
    rf"|\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d:?(?:\d\d)?)?"
_MOMENT = re.compile(rf"(?:{_DATE})(?:(?:t|,? ){_TIME})?|{_TIME}", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+(]?[$€£¥₹]? ?-?\d[\d.,' \u00a0\u202f]*+(?:[%$€£¥₹)]|(?<=\s)\S{1,4})?")
_ID_NAME = re.compile(r"(?i:(?:.*[ _.-])?id)|.*[a-z](?:Id|ID)")
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datum|day|timestamp)(?![a-z]))|[a-z]Date$")
# A spreadsheet's days, yyyymmdd, and Unix time in seconds and in milliseconds.
_DATE_NUMBERS = (2e4, 6e4), (19e6, 21e6), (5e8, 4e9), (5e11, 4e12)
_FREE_TEXT = "free text or ids: most values differ"
_TOO_MANY = "too many different values, or very long ones"


def profile(
    table: RawTable, at: int, tally: Tally, context: ReadingContext, is_index: bool
) -> tuple[ColumnProfile, list[Notice]]:
    name, declared = table.names[at], table.declared.get(at)
    fold_case, max_states = context.options.fold_case, context.limits.max_states
    listed = _listed_states(declared, context.options.markers)
    named = states_by_label([*listed, *sorted(tally.labels or ())], (), fold_case)
    counts: Counter[str] = Counter()
    for label, count in (tally.labels or {}).items():
        counts[named[label]] += count
    states = None if tally.labels is None else set(counts)
    in_order = list(dict.fromkeys([*map(named.__getitem__, listed), *in_natural_order(counts)]))
    holds = _holds(tally, declared)
    if declared and declared.kind == "states":
        reason = _why_not_declared(tally, len(in_order), max_states)
    elif holds == "text":
        reason = _why_not_states(tally, states, max_states, guessed=not declared)
    else:
        reason = _why_not_numbers(table, at, tally)
    missing = tally.missing + (tally.words if holds == "numbers" else 0)
    too_little = _why_too_little(tally, holds, states, tally.rows - missing)
    if is_index:
        reason = ROW_NUMBERS if holds != "text" and tally.whole else ROW_LABELS
    reason = table.left_out.get(at) or too_little or reason
    if not reason and holds == "few_integers" and len(in_order) > max_states:
        reason = f"more than {max_states:,} states"
    column = ColumnProfile(name=name, kind="ignored", reason=reason, missing=missing, holds=holds)
    if not reason:
        column.kind = "continuous" if holds == "numbers" else "categorical"
    if column.kind == "categorical" or (
        listed and states is not None and len(in_order) <= max_states
    ):
        column.states = in_order
        column.counts = {state: counts[state] for state in in_order}
    _describe(column, tally, states)
    if not reason and not (declared and declared.closed):
        column.possible_markers = possible_markers(column, tally) or None
    seen = {label: named[label] for label in sorted(tally.labels or ())}
    return column, column_warnings(column, tally, seen, fold_case)


def _listed_states(declared: Declared | None, markers: Collection[str]) -> list[str]:
    if declared is None:
        return []
    return [s for s in declared.states if declared.closed or not is_missing(s, markers)]


def _describe(column: ColumnProfile, tally: Tally, states: set[str] | None) -> None:
    """What one needs to see to overrule the guess, so it is given for ignored columns too."""
    few_integers = tally.whole and not tally.words and len(states or ()) <= FEW_INTEGERS
    if states is not None and (column.holds != "numbers" or few_integers):
        column.distinct = len(states)
    if column.holds in ("numbers", "few_integers"):
        column.min, column.max = tally.low, tally.high
        column.histogram = tally.bins.histogram(tally.whole)
    if column.holds == "numbers" and tally.words:
        cells = [StrayCell(row=row, value=label) for row, label in tally.word_cells]
        column.stray = Stray(count=tally.words, cells=cells)
    if column.holds == "text" and column.reason:
        column.examples = [label[:100] for label in tally.labels or tally.first_words][:_SHOWN]


def _holds(tally: Tally, declared: Declared | None) -> Holds:
    if not (tally.present or (declared and declared.states)):
        return "nothing"
    if declared:
        return "numbers" if tally.numbers else "text"
    many = len(tally.first_values) > FEW_INTEGERS or tally.labels is None
    if tally.codes and tally.whole and (not many or tally.codes >= tally.numbers / 100):
        return "text"
    if not tally.words:
        return "numbers" if many or not tally.whole else "few_integers"
    if tally.numbers and not tally.whole and all(map(is_gap, tally.first_words)):
        return "numbers"
    # Sizes such as 0.5, 1 and `more` are states: measurements seldom repeat.
    measured = many or (not tally.whole and len(tally.first_values) > tally.numbers / 2)
    few_words = tally.words <= tally.present / 10 or (
        len(tally.first_words) <= 3 and tally.numbers > min(tally.words, 2 * FEW_INTEGERS)
    )
    return "numbers" if tally.first_values and measured and few_words else "text"


def is_gap(word: str) -> bool:
    return word.casefold() in MISSING_WORDS or word.casefold().lstrip("+-") in ("inf", "infinity")


def _why_too_little(tally: Tally, holds: Holds, states: set[str] | None, cells: int) -> str | None:
    if not cells:
        return "empty"
    if cells < tally.rows / 20 and cells < 100:
        return f"nearly empty: {counted(cells, 'value')} in {tally.rows:,} rows"
    constant = tally.low == tally.high if holds != "text" else states and len(states) == 1
    return "only one value" if constant and tally.rows > 1 else None


def _why_not_numbers(table: RawTable, at: int, tally: Tally) -> str | None:
    name = table.names[at]
    if _DATE_NAME.search(name) and any(a <= tally.low <= tally.high < b for a, b in _DATE_NUMBERS):
        return "dates or times"
    if not tally.whole or tally.words or not tally.present:
        return None
    distinct = tally.different
    running = distinct == tally.rows and tally.rows <= tally.high - tally.low + 1 <= 1.1 * distinct
    if (distinct == tally.rows and is_nameless(table, at)) or was_reset(name, at, tally):
        return ROW_NUMBERS
    if tally.rows >= _ENOUGH_ROWS and running:
        return "a different value in every row"
    if distinct >= max(_ENOUGH_ROWS, 0.9 * tally.present) and _ID_NAME.fullmatch(name):
        return "an id"
    return None


def _why_not_declared(tally: Tally, states: int, max_states: int) -> str | None:
    if states > max_states:
        return f"more than {max_states:,} states"
    if tally.different > max(2 * FEW_INTEGERS, tally.present / 2):
        return _FREE_TEXT
    return _TOO_MANY if tally.labels is None else None


def _why_not_states(
    tally: Tally, states: set[str] | None, max_states: int, guessed: bool
) -> str | None:
    distinct = tally.different
    many = distinct > 2 * FEW_INTEGERS
    if tally.words > tally.numbers and _mostly(_MOMENT, tally):
        return "dates or times"
    if many and guessed and tally.words and _mostly(_AMOUNT, tally):
        return AMOUNTS
    if distinct == tally.present >= _ENOUGH_ROWS:
        return "a different value in every row"
    if many and distinct > tally.present / 2:
        return _FREE_TEXT
    if many and len(tally.first_values) > 2 * FEW_INTEGERS and 0 < tally.words < tally.numbers:
        return MIXED
    if states is None:
        return _TOO_MANY
    return f"more than {max_states:,} states" if len(states) > max_states else None


def _mostly(pattern: re.Pattern[str], tally: Tally) -> bool:
    matching = sum(bool(pattern.fullmatch(word)) for word in tally.first_words)
    return matching > 0.7 * len(tally.first_words)
