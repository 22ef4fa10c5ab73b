"""One column as each dataset read it, and whether those readings can stand together."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import permutations

from engine.data.states import is_missing, marked_numbers
from engine.datasets.dataset import Dataset
from engine.datasets.joining.tallies import among, have_leading_zeros, stored_cells
from engine.datasets.partitions import Partition
from engine.datasets.profiling.kinds import is_gap
from engine.datasets.profiling.tally import Tally
from engine.datasets.reading.declarations import Declared
from engine.datasets.reading.numbers.spellings import is_number as is_number_with_either_mark
from engine.datasets.schemas import ColumnProfile
from engine.errors import InvalidInput, listing, quoted
from engine.labels import canonical, in_natural_order, is_number


@dataclass
class OwnColumn:
    """A column of one dataset.

    marked: its labels that some dataset's markers name, and whether each is missing here.
    declared: what its file must have declared, since a guess would have found otherwise.
    """

    title: str
    dataset: Dataset
    at: int
    tally: Tally
    marked: dict[str, bool] = field(default_factory=dict)
    declared: Declared | None = None

    @property
    def about(self) -> ColumnProfile:
        return self.dataset.columns[self.at]

    @property
    def markers_as_states(self) -> list[str]:
        return [
            s for s in self.about.states or () if is_missing(s, self.dataset.about.read.missing)
        ]

    def add(self, partition: Partition, markers: Sequence[str]) -> None:
        """markers: those of all the datasets."""
        own = self.dataset.about.read.missing
        self.tally.add(cells := stored_cells(partition, self.at, own, self.markers_as_states))
        named = among(cells.labels, markers)
        for number in marked_numbers(tuple(markers)):
            equal = cells.values == number
            named |= equal & ~have_leading_zeros(cells.labels, equal)
        found = cells.labels.filter(named).to_pylist()
        self.marked |= zip(found, cells.missing[named].tolist(), strict=True)

    def infer_declaration(self) -> None:
        """Declarations are not stored, but whatever they changed is in the profile."""
        about, tally = self.about, self.tally
        as_words = not tally.numbers and any(map(is_number, tally.first_words))
        listed = about.states is not None and (
            about.kind == "ignored"
            or 0 in (about.counts or {}).values()
            or about.states != in_natural_order(about.states)
            or bool(self.markers_as_states)
        )
        if about.holds == "text" and (listed or (as_words and about.states)):
            self.declared = Declared("states", about.states if listed else (), True)  # type: ignore[arg-type]
        elif about.holds == "numbers" and about.distinct is not None:
            self.declared = Declared("numbers")

    @property
    def words(self) -> list[str]:
        """Some of those that are neither numbers nor likely to stand for a gap."""
        return [w for w in self.tally.first_words if not (is_gap(w) or is_number(w))]


def declaration(owns: Sequence[OwnColumn]) -> Declared | None:
    """What one dataset declares holds for all. Labels come before numbers, long lists first."""
    declared = [own.declared for own in owns if own.declared]
    return max(declared, key=lambda one: (one.kind == "states", len(one.states)), default=None)


def require_same_missing(name: str, owns: Sequence[OwnColumn], markers: Collection[str]) -> None:
    """The markers of all apply to the table, so none may name what a dataset took for a value."""
    for own in owns:
        values = [label for label, missing in own.marked.items() if not missing]
        for label in [*values, *own.markers_as_states]:
            gaps = [other.title for other in owns if other.marked.get(label)]
            if gaps or label not in own.markers_as_states:
                raise _conflict(
                    name,
                    f"has {quoted(label)} as a value in {own.title}, but that means a missing "
                    f"value in {gaps[0] if gaps else _marking(label, owns)}. Read them with the "
                    "same `missing`",
                    "missing",
                )


def _marking(label: str, owns: Sequence[OwnColumn]) -> str:
    marking = (own.title for own in owns if is_missing(label, own.dataset.about.read.missing))
    return next(marking, "another of the datasets")


def require_same_spelling(name: str, owns: Sequence[OwnColumn]) -> None:
    for one, other in permutations(owns, 2):
        read, its = one.dataset.about.read, other.dataset.about.read
        commas = [w for w in other.words if "," in w and is_number_with_either_mark(w)]
        if commas and read.decimal == "," and not one.tally.whole:
            raise _conflict(
                name,
                f"has a decimal comma in {one.title}, but {other.title} took {quoted(commas[0])} "
                "for a word. Read them with the same `decimal`",
                "decimal",
            )
        if read.fold_case and not its.fold_case and (alike := _alike(other.tally.labels or ())):
            raise _conflict(
                name,
                f"keeps {listing(alike)} apart in {other.title}, but {one.title} merges labels "
                "that differ in case. Read them with the same `fold_case`",
                "fold_case",
            )


def _alike(labels: Collection[str]) -> list[str]:
    spellings = defaultdict(set)
    for label in map(canonical, labels):
        spellings[label.casefold()].add(label)
    return next((sorted(same) for same in spellings.values() if len(same) > 1), [])


def require_same_states(name: str, owns: Sequence[OwnColumn]) -> None:
    """The longest list of declared states has to hold each of the others, in its order."""
    listed = [(own.title, list(own.declared.states)) for own in owns if own.declared]
    title, longest = max(listed, key=lambda own: len(own[1]), default=("", []))
    for other, states in listed:
        shared = set(states)
        if [state for state in longest if state in shared] != states:
            raise _conflict(
                name,
                f"is declared with the states {listing(longest)} in {title}, but with "
                f"{listing(states)} in {other}. Declare the same, list them in `ordered`",
            )


def require_same_kind(name: str, owns: Sequence[OwnColumn], whole: ColumnProfile) -> None:
    """A few words among numbers are no conflict, if one file with them would hold numbers too."""
    for numbers, words in permutations(owns, 2):
        if numbers.about.holds not in ("numbers", "few_integers") or words.about.holds != "text":
            continue
        spoilt = numbers.about.holds == "numbers" and whole.holds == "text"
        shown = words.words or [*words.tally.first_words] * spoilt
        if shown and (spoilt or not words.tally.numbers):
            raise _conflict(
                name,
                f"holds numbers in {numbers.title}, such as {numbers.tally.high:g}, but words in "
                f"{words.title}, such as {quoted(shown[0])}. Mend one of them, settle it in "
                "`kinds`",
            )


def _conflict(name: str, fault: str, option: str = "dataset") -> InvalidInput:
    message = f"The column {quoted(name)} {fault}, or `exclude` the column."
    return InvalidInput("datasets_conflict", message, column=name, option=option)
