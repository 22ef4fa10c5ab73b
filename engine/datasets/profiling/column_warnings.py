"""Warnings about a column's values."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from engine.datasets.profiling.tally import Tally
from engine.datasets.schemas import ColumnProfile
from engine.errors import Notice, counted, listing, quoted
from engine.labels import canonical

_SHOWN = 5
MISSING_WORDS = {"?", "na", "n/a", "n.a.", "nan", "null", "nil", "#n/a", "<na>", "\\n", "nat", "-"}
MISSING_WORDS |= {"--", "–", "—", ".", "#div/0!", "#value!", "#null!", "#num!", "#ref!"}

AMOUNTS = "numbers with units or unusual separators"
MIXED = "a mix of numbers and words"
_MERGED = "case_merged", "They were merged."
_DISTINCT = "case_variants", "They stay distinct; `fold_case=true` merges them."


def _bare(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def column_warnings(
    column: ColumnProfile, tally: Tally, states: dict[str, str], fold_case: bool, declared: bool
) -> list[Notice]:
    found = _of_values(column, tally, states, fold_case, declared)
    return [replace(notice, column=column.name) for notice in found]


def _of_values(
    column: ColumnProfile, tally: Tally, states: dict[str, str], fold_case: bool, declared: bool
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
    if column.kind == "categorical":
        yield from _of_states(subject, tally, states, cells, declared)
        yield from _of_spellings(subject, states, fold_case)


def _of_states(
    subject: str, tally: Tally, states: dict[str, str], cells: str, declared: bool
) -> Iterator[Notice]:
    suspects = [label for label in states if label.casefold() in MISSING_WORDS]
    if suspects and not declared:
        yield Notice(
            "possible_missing_marker",
            f"{subject} has the state {listing(suspects)}. If that means a missing value, list "
            "it in the option `missing`.",
            option="missing",
        )
    elif 0 < tally.words <= min(tally.numbers / 5, 3):
        yield Notice("stray_states", f"{subject} holds numbers, and also as states {cells}.")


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
