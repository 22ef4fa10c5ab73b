"""Warnings about a column's values."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from engine.datasets.profiling.missing_codes import is_unmistakable
from engine.datasets.profiling.tally import Tally
from engine.datasets.schemas import ColumnProfile
from engine.errors import Notice, counted, listing, quoted
from engine.labels import canonical, is_number

_SHOWN = 5
MISSING_WORDS = {"?", "na", "n/a", "n.a.", "nan", "null", "nil", "#n/a", "<na>", "\\n", "nat", "-"}
MISSING_WORDS |= {"--", "–", "—", ".", "#div/0!", "#value!", "#null!", "#num!", "#ref!"}

AMOUNTS = "numbers with units or unusual separators"
MIXED = "a mix of numbers and words"
_MERGED = "case_merged", "They were merged."
_DISTINCT = "case_variants", "They stay distinct; `fold_case=true` merges them."


def _bare(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def possible_markers(column: ColumnProfile, tally: Tally) -> list[str]:
    """The values that probably mean a missing one."""
    if column.holds != "text":
        return tally.extremes.likely_codes(tally.numbers, tally.different)
    states = [state for state, count in (column.counts or {}).items() if count]
    numbers = [state for state in states if is_number(state)]
    lone = numbers if len(numbers) == 1 and is_unmistakable(numbers[0]) else []
    return lone + [state for state in states if state.casefold() in MISSING_WORDS]


def possible_marker_notice(column: ColumnProfile) -> Notice:
    found = listing(column.possible_markers or ())
    has = (
        f"the state {found}" if column.holds == "text" else f"{found}, apart from its other numbers"
    )
    return Notice(
        "possible_missing_marker",
        f"Column {quoted(column.name)} has {has}. If that means a missing value, list it in the "
        "upload's option `missing`.",
        column=column.name,
        option="missing",
    )


def column_warnings(
    column: ColumnProfile, tally: Tally, states: dict[str, str], fold_case: bool
) -> list[Notice]:
    found = _of_values(column, tally, states, fold_case)
    return [replace(notice, column=column.name) for notice in found]


def _of_values(
    column: ColumnProfile, tally: Tally, states: dict[str, str], fold_case: bool
) -> Iterator[Notice]:
    subject = f"Column {quoted(column.name)}"
    if tally.thousands:
        before, after = tally.thousands
        yield Notice(
            "thousands_separators",
            f"{subject} was read with thousands separators: {quoted(before)} is {after[:80]}. The "
            "option `decimal` sets the decimal mark.",
            option="decimal",
        )
    if tally.unusual:
        before, after = tally.unusual
        yield Notice(
            "numbers_respelt", f"{subject} was read so that {quoted(before)} is {after[:80]}."
        )
    shown = tally.word_cells[:_SHOWN]
    cells = ", ".join(f"{quoted(label)} in row {row:,}" for row, label in shown)
    cells += " and more" * (tally.words > len(shown))
    if column.holds == "numbers" and tally.words:
        yield Notice(
            "stray_words",
            f"{subject} holds numbers, so {counted(tally.words, 'other cell')} counted as "
            f"missing: {cells}.",
            row=shown[0][0],
        )
    if column.reason in (AMOUNTS, MIXED):
        yield Notice(
            "not_numbers",
            f"{subject} is ignored because it holds {column.reason}, such as "
            f"{listing(tally.first_words, 3)}. To model it, upload plain numbers.",
        )
    if column.possible_markers:
        yield possible_marker_notice(column)
    elif column.kind == "categorical" and 0 < tally.words <= min(tally.numbers / 5, 3):
        yield Notice("stray_states", f"{subject} holds numbers, and also as states {cells}.")
    if column.kind == "categorical":
        yield from _of_spellings(subject, states, fold_case)


def _of_spellings(subject: str, states: dict[str, str], fold_case: bool) -> Iterator[Notice]:
    composed = {label: unicodedata.normalize("NFC", label) for label in states}
    if twins := [label for label in states if label != composed[label] in states]:
        yield Notice(
            "accent_variants",
            f"{subject} has {listing(twins)} with accents both as letters and as separate marks. "
            "They look alike but stay distinct.",
        )
    bare = defaultdict(set)
    for label in composed.values():
        bare[_bare(label)].add(label.casefold())
    if similar := [label for label in states if len(bare[_bare(composed[label])]) > 1]:
        yield Notice(
            "similar_labels",
            f"{subject} has labels that differ only in spaces, a full stop or the width of their "
            f"letters: {listing(similar)}. They stay distinct.",
        )
    if merged := [label for label in states if label != canonical(label) in states]:
        yield Notice(
            "numbers_merged",
            f"{subject} spells a number in two ways: {quoted(merged[0])} was merged with "
            f"{quoted(canonical(merged[0]))}.",
        )
    spellings = defaultdict(set)
    for label in states:
        spellings[canonical(label).casefold()].add(canonical(label))
    if alike := [label for same in spellings.values() if len(same) > 1 for label in sorted(same)]:
        code, outcome = _MERGED if fold_case else _DISTINCT
        yield Notice(
            code,
            f"{subject} has labels that differ only in case: {listing(alike)}. {outcome}",
            option="fold_case",
        )
