"""The rows of a question, from its body or from a dataset, in parts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from app.datasets import service as datasets
from app.datasets.coding import CodedDataset, Misfit
from app.datasets.stored import StoredDataset
from app.datasets.values import misfit, refusal
from app.db.store import Store
from app.errors import TooLarge, as_invalid_input
from app.models.loaded import Loaded
from app.queries.records import Records
from app.queries.schemas import RowsQuestion
from engine.data import Batch
from engine.errors import InvalidInput, Notice, counted, listing, quoted

_ADVICE = 'With "on_unknown": "ignore" it would count as missing.'
MOST_CELLS = 200_000_000
"""Rows × nodes of one body, whose rows may be far narrower than the model."""


class Part(NamedTuple):
    """warnings: by row of `batch`."""

    batch: Batch
    warnings: Mapping[int, list[Notice]]


class Rows:
    """skipped: nodes whose cells are not read. warnings: those that concern every row."""

    def __init__(
        self, store: Store, version: Loaded, question: RowsQuestion, skipped: Collection[str] = ()
    ) -> None:
        self._limit, self._ignore = store.settings.max_request_rows, question.on_unknown == "ignore"
        self._source: CodedDataset | Records
        self.warnings: list[Notice] = []
        weights = getattr(question, "weights", None)
        if question.dataset is not None:
            with as_invalid_input():
                dataset = datasets.stored(store, question.dataset)
            self.count = dataset.about.rows
            self._source, unused = self._coded(dataset, version, skipped, weights)
        else:
            assert question.rows is not None
            self.count = len(question.rows)
            self._limit = min(self._limit, MOST_CELLS // len(version.network.nodes))
            self.require_few("Upload them as a dataset.")
            self._source = records = Records(version, question.rows, skipped, weights)
            unused = records.unused
            if records.misfits and not self._ignore:
                row, variable, value = min(records.misfits, key=lambda cell: cell.row)
                raise refusal(f"Row {row + 1:,}", variable, value, _ADVICE)
        if unused:
            message = f"The model has no node for {listing(unused, 100)}; they were passed over."
            self.warnings.append(Notice("unused_columns", message))

    def _coded(
        self, dataset: StoredDataset, version: Loaded, skipped: Collection[str], weights: str | None
    ) -> tuple[CodedDataset, list[str]]:
        at_weights = None if weights is None else dataset.position(weights, "`weights`")
        exact = {name: dataset.matcher.exact(name) for name in version.network.nodes}
        taken = {at_weights, *exact.values()}
        found = {}
        for name, at in exact.items():
            if at is None and (loose := dataset.matcher.loose(name)) not in taken:
                taken.add(at := loose)
            if at is not None:
                found[name] = at
        if not found:
            raise InvalidInput(
                "unknown_column",
                f"The dataset has none of the columns of {quoted(version.model)}: "
                f"{listing(version.network.nodes)}.",
            )
        columns = {name: at for name, at in found.items() if name not in skipped}
        indicators = [node for node in version.indicators if node.name not in skipped]
        layout = version.network.layout
        source = CodedDataset(dataset, layout, columns, at_weights, indicators, version.markers)
        source.refuse_bad_weights()
        if not self._ignore:
            source.refuse_misfits(_ADVICE)
        self.warnings += source.notices
        hidden = {n.name for n in version.network.nodes.values() if n.options.latent}
        hidden |= {node.name for node in version.indicators}
        if lacking := sorted(exact.keys() - found.keys() - hidden - set(skipped)):
            message = f"The dataset has no column {listing(lacking)}; it counts as missing."
            self.warnings.append(Notice("absent_columns", message))
        return source, [name for at, name in enumerate(dataset.names) if at not in taken]

    def require_few(self, advice: str) -> None:
        if self.count > self._limit:
            raise TooLarge(
                "too_many_rows",
                f"There are {counted(self.count, 'row')}; the limit here is {self._limit:,} "
                f"(max_request_rows). {advice}",
            )

    def __iter__(self) -> Iterator[Part]:
        if isinstance(self._source, Records):
            yield Part(self._source.batch, _by_row(self._source.misfits, 0))
            return
        before = 0
        for part, batch in enumerate(self._source):
            yield Part(batch, _by_row(self._source.misfits(part), before) if self._ignore else {})
            before += batch.rows


def _by_row(misfits: Iterable[Misfit], before: int) -> dict[int, list[Notice]]:
    found = defaultdict(list)
    for row, variable, value in misfits:
        found[row].append(_ignored(f"Row {before + row + 1:,}", Misfit(row, variable, value)))
    return dict(found)


def _ignored(where: str, cell: Misfit) -> Notice:
    code = "unknown_state" if cell.variable.discrete else "not_a_number"
    return Notice(code, f"{misfit(where, cell.variable, cell.value)} It counted as missing.")


def ignored_cells(parts: Iterable[Mapping[int, list[Notice]]]) -> list[Notice]:
    """One warning for an answer that has no result for each row to carry its own."""
    first, rows = None, 0
    for warnings in parts:
        first = first or (warnings[min(warnings)][0] if warnings else None)
        rows += len(warnings)
    if first is None:
        return []
    return [Notice(first.code, f"{first.message} In all, {counted(rows, 'row')} had such a cell.")]


def evidence_row(
    version: Loaded, evidence: Mapping[str, Any], ignore: bool
) -> tuple[Batch, list[Notice]]:
    """Unlike a row, evidence may name only nodes, and says nothing by leaving one out."""
    for name in evidence:
        version.variable(name, "evidence")
    untold = {node.name for node in version.indicators}
    untold -= {variable.name for name in evidence if (variable := version.find(name))}
    records = Records(version, [evidence], untold, None)
    if records.unused:
        raise InvalidInput("duplicate_column", f"`evidence` repeats {listing(records.unused)}.")
    if records.misfits and not ignore:
        _, variable, value = records.misfits[0]
        raise refusal("`evidence`", variable, value, _ADVICE)
    return records.batch, [_ignored("`evidence`", cell) for cell in records.misfits]
