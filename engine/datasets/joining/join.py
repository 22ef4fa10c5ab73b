"""From several datasets to the table that one file with all their rows would have been."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from engine.cost import Cost, afford, checkpoint
from engine.datasets.dataset import Dataset
from engine.datasets.ingest import most_labels
from engine.datasets.joining import columns
from engine.datasets.joining.columns import OwnColumn
from engine.datasets.joining.table import JoinedContents, JoinedDataset, Member
from engine.datasets.joining.tallies import stored_cells
from engine.datasets.profiling.indexes import ROW_LABELS, ROW_NUMBERS
from engine.datasets.profiling.kinds import profile
from engine.datasets.profiling.tally import Tally, forget_longest
from engine.datasets.reading.input_file import MOST_STATE_CHARACTERS, ReadingContext
from engine.datasets.reading.raw_table import RawTable, check_width
from engine.datasets.schemas import DatasetProfile, Reading, UploadOptions
from engine.errors import InvalidInput, Notice, abridged, counted, listing, quoted
from engine.labels import Matcher
from engine.limits import Limits

MOST_DATASETS = 100

_SECONDS_PER_CELL, _SECONDS_PER_COLUMN = 1.5e-7, 1e-3
_ABOUT_A_FILE = {"total_row", "repeated_header", "blank_lines"}


def joined(
    datasets: Mapping[str, Dataset],
    limits: Limits,
    excluded: Collection[str] = (),
    settled: Collection[str] = (),
    weights_given: bool = False,
) -> Dataset:
    """datasets: by their titles in messages, such as `dataset 2`.

    excluded: columns in which nothing is a conflict. settled: those whose kind and states the
    request gives. weights_given: it also says which column, if any, holds weights.
    """
    if len(datasets) == 1:
        return next(iter(datasets.values()))
    if not 0 < len(datasets) <= MOST_DATASETS:
        message = f"Give from 1 to {MOST_DATASETS} datasets."
        raise InvalidInput("invalid_request", message, option="dataset")
    names, members, notices = _matched(datasets)
    rows, matcher = sum(own.about.rows for own in datasets.values()), Matcher(names)
    read = _reading(members, names)
    options = UploadOptions.model_construct(missing=read.missing, fold_case=read.fold_case)
    check_width(len(names), context := ReadingContext(options, limits))
    seconds = len(names) * (rows * _SECONDS_PER_CELL + len(members) * _SECONDS_PER_COLUMN)
    afford(Cost(seconds, 2**24), "Give fewer datasets.")

    unused, known = ({matcher.find(name) for name in own} for own in (excluded, settled))
    if read.weights and not weights_given and matcher.find(read.weights) not in unused:
        _require_same_weights(members, read.weights, names.index(read.weights))
    owns = _own_columns(members, read.missing, limits)
    for at in sorted({*range(len(names))} - unused):
        columns.require_same_missing(names[at], owns[at], read.missing)
        columns.require_same_spelling(names[at], owns[at])
        if at not in known:
            columns.require_same_states(names[at], owns[at])

    contents, table = JoinedContents.of(members), _as_declared(names, owns)
    profiles = [
        profile(table, at, tally, context, False)
        for at, tally in enumerate(_tallies(contents, table, read.missing, limits))
    ]
    for at in sorted({*range(len(names))} - unused - known):
        columns.require_same_kind(names[at], owns[at], profiles[at][0])
    warnings = [*_of_files(members), *(notice for _, found in profiles for notice in found)]
    about = DatasetProfile(
        rows=rows,
        columns=[column for column, _ in profiles],
        read=read,
        warnings=abridged(warnings, "column"),
    )
    notices += [*_lacking(members, names, unused), *_repeated(members)]
    return JoinedDataset(about, contents, notices)


def _matched(datasets: Mapping[str, Dataset]) -> tuple[list[str], list[Member], list[Notice]]:
    """Each column is named as the first dataset that has it spells it."""
    names: list[str] = []
    places: list[dict[int, int]] = []
    notices = []
    for title, dataset in datasets.items():
        matcher, exact = Matcher(list(names)), {name: at for at, name in enumerate(names)}
        found = {exact[name]: at for at, name in enumerate(dataset.names) if name in exact}
        for at, name in enumerate(dataset.names):
            if name in exact:
                continue
            if (place := matcher.find(name)) is None or place in found:
                place = len(names)
                names.append(name)
            else:
                message = f"{quoted(name)} of {title} is the column {quoted(names[place])}."
                notices.append(Notice("case_matched", message, column=names[place]))
            found[place] = at
        places.append(found)
    members = []
    for (title, dataset), own in zip(datasets.items(), places, strict=True):
        if all(own.keys().isdisjoint(other) for other in places if other is not own):
            rest = [name for at, name in enumerate(names) if at not in own]
            others = " or ".join(other for other in datasets if other != title)
            raise InvalidInput(
                "datasets_conflict",
                f"No column of {title} ({listing(dataset.names, 5)}) is in {others} "
                f"({listing(rest, 5)}). Columns are matched by name.",
                option="dataset",
            )
        members.append(Member(title, dataset, [own.get(at) for at in range(len(names))]))
    return names, members, notices


def _reading(members: Sequence[Member], names: Sequence[str]) -> Reading:
    reads = [member.dataset.about.read for member in members]
    weights = [at for at in map(_file_weights, members) if at is not None]
    return Reading(
        format=reads[0].format,
        missing=list(dict.fromkeys(marker for read in reads for marker in read.missing)),
        fold_case=any(read.fold_case for read in reads),
        weights=names[weights[0]] if weights else None,
    )


def _file_weights(member: Member) -> int | None:
    """The position in the table of the weights that its file gives."""
    name = member.dataset.about.read.weights
    return None if name is None else member.positions.index(member.dataset.names.index(name))


def _require_same_weights(members: Sequence[Member], name: str, at: int) -> None:
    weighted = next(member for member in members if _file_weights(member) == at)
    for other in (member for member in members if _file_weights(member) != at):
        raise InvalidInput(
            "datasets_conflict",
            f"The file of {weighted.title} weights its rows, in {quoted(name)}, and that of "
            f"{other.title} does not. Name a column that all have in `weights`, or set that to "
            "null to count each row once.",
            column=name,
            option="weights",
        )


def _own_columns(
    members: Sequence[Member], markers: Sequence[str], limits: Limits
) -> list[list[OwnColumn]]:
    """By the table's column, those of the datasets that have it."""
    found: list[list[OwnColumn]] = [[] for _ in members[0].positions]
    most = most_labels(len(found) * len(members), limits)
    for title, dataset, positions in members:
        present = {at: own for at, own in enumerate(positions) if own is not None}
        owns = {at: OwnColumn(title, dataset, own, Tally(most)) for at, own in present.items()}
        for partition in dataset:
            for own in owns.values():
                checkpoint()
                own.add(partition, markers)
        for at, own in owns.items():
            own.infer_declaration()
            found[at].append(own)
    return found


def _as_declared(names: list[str], owns: Sequence[Sequence[OwnColumn]]) -> RawTable:
    """What the files said beside their cells, which a guess from the cells would not find."""
    table = RawTable(names, iter(()), {})
    for at, of_column in enumerate(owns):
        if declared := columns.declaration(of_column):
            table.declared[at] = declared
        for own in of_column:
            if own.about.reason in (ROW_NUMBERS, ROW_LABELS, "row weights"):
                table.left_out[at] = own.about.reason
        if all(own.about.reason == "dates or times" for own in of_column):
            table.left_out[at] = "dates or times"
    return table


def _tallies(
    contents: JoinedContents, table: RawTable, markers: Sequence[str], limits: Limits
) -> list[Tally]:
    most, declared = most_labels(len(table.names), limits), table.declared
    states = [declared[at].states if at in declared else () for at in range(len(table.names))]
    tallies = [Tally(max(most, len(own) + len(markers))) for own in states]
    for partition in map(contents.partition, range(len(contents))):
        for at, tally in enumerate(tallies):
            checkpoint()
            as_words = at in declared and declared[at].kind != "numbers"
            tally.add(stored_cells(partition, at, markers, states[at], as_words))
        forget_longest(tallies, MOST_STATE_CHARACTERS)
    return tallies


def _of_files(members: Sequence[Member]) -> Iterator[Notice]:
    for title, dataset, _ in members:
        for notice in dataset.about.warnings:
            if notice.code in _ABOUT_A_FILE:
                yield replace(notice, message=f"In {title}: {notice.message}", row=None)


def _lacking(
    members: Sequence[Member], names: Sequence[str], unused: Collection[int | None]
) -> Iterator[Notice]:
    for title, dataset, positions in members:
        absent = (at for at, own in enumerate(positions) if own is None and at not in unused)
        if lacking := [names[at] for at in absent]:
            message = (
                f"There is no column {listing(lacking)} in {title}, so that is missing in its "
                f"{counted(dataset.about.rows, 'row')}."
            )
            yield Notice("absent_columns", message, column=lacking[0], option="dataset")


def _repeated(members: Sequence[Member]) -> Iterator[Notice]:
    for first, second in combinations(members, 2):
        if first.dataset.fingerprint == second.dataset.fingerprint:
            message = (
                f"The same table is in {first.title} and {second.title}, so its rows count twice."
            )
            yield Notice("dataset_repeated", message, option="dataset")
