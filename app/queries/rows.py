"""The rows of a question, from its body or from a dataset, in parts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from app.datasets import service as datasets
from app.datasets.stored import StoredDataset
from app.db.store import Store
from app.errors import as_invalid_input
from app.models.loaded import Loaded
from app.queries.cells import AnswerCells
from app.queries.records import Records
from app.queries.row_warnings import ADVICE, far_cell, ignored_cell
from app.queries.schemas import RowsQuestion
from engine.data import Batch
from engine.data.encoder import refusal
from engine.datasets.coding import CodedDataset, Misfit
from engine.errors import InvalidInput, Notice, TooLarge, counted, listing, quoted, suggestion
from engine.labels import Matcher

MOST_CELLS = 200_000_000
"""Rows × nodes of one body, whose rows may be far narrower than the model."""


class Part(NamedTuple):
    """warnings: by row of `batch`. sent: one of `Rows.columns`, as it was sent."""

    batch: Batch
    warnings: Mapping[int, list[Notice]]
    sent: Callable[[str], AnswerCells]


class Rows:
    """skipped: nodes whose cells are not read. warnings: those that concern every row.
    columns: the names of all that were sent, as the model spells those that it has.
    """

    def __init__(
        self, store: Store, version: Loaded, question: RowsQuestion, skipped: Collection[str] = ()
    ) -> None:
        self._limit, self._ignore = store.settings.max_request_rows, question.on_unknown == "ignore"
        self._source: CodedDataset | Records
        self._version = version
        self.warnings: list[Notice] = []
        weights = getattr(question, "weights", None)
        if question.dataset is not None:
            with as_invalid_input():
                self._dataset = datasets.stored(store, question.dataset)
            self.count = self._dataset.about.rows
            self._source, unused = self._coded(self._dataset, version, skipped, weights)
        else:
            assert question.rows is not None
            self.count = len(question.rows)
            self._limit = min(self._limit, MOST_CELLS // len(version.network.nodes))
            self.require_few("Upload them as a dataset.")
            self._source = records = Records(version, question.rows, skipped, weights)
            unused, read = records.unused, records.read
            nodes = ((key, version.find(key)) for key in records.keys)
            named = (node.name if node and node.name in read else key for key, node in nodes)
            self.columns = list(dict.fromkeys(named))
            if records.misfits and not self._ignore:
                row, variable, value = min(records.misfits, key=lambda cell: cell.row)
                raise refusal(f"Row {row + 1:,}", variable, value, ADVICE)
        self.id_column = self._find(getattr(question, "id_column", None))
        if unused := [name for name in unused if name != self.id_column]:
            message = f"The model has no node for {listing(unused, 100)}; they were passed over."
            self.warnings.append(Notice("unused_columns", message))

    def _find(self, name: str | None) -> str | None:
        if name is None or not self.count:
            return None
        if (at := Matcher([column.strip() for column in self.columns]).find(name)) is None:
            message = f"`id_column` names {quoted(name)}, which the rows do not have. "
            raise InvalidInput("unknown_column", message + suggestion(name, self.columns))
        return self.columns[at]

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
        nodes = {at: name for name, at in found.items()}
        self.columns = [nodes.get(at, name) for at, name in enumerate(dataset.names)]
        columns = {name: at for name, at in found.items() if name not in skipped}
        indicators = [node for node in version.indicators if node.name not in skipped]
        layout = version.network.layout
        source = CodedDataset(dataset, layout, columns, at_weights, indicators, version.markers)
        source.refuse_bad_weights()
        if not self._ignore:
            source.refuse_misfits(ADVICE)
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
        source = self._source
        if isinstance(source, Records):
            yield Part(source.batch, self._by_row(source.misfits, source.outliers, 0), source.sent)
            return
        before = 0
        ranged = [node for node in self._version.network.nodes.values() if node.options.range]
        for part, batch in enumerate(source):
            misfits = source.misfits(part) if self._ignore else ()
            warnings = self._by_row(misfits, source.outliers(part, ranged), before)
            yield Part(batch, warnings, partial(self._stored_cells, part))
            before += batch.rows

    def _stored_cells(self, part: int, name: str) -> AnswerCells:
        partition, at = self._dataset.partition(part), self.columns.index(name)
        return partition.labels(at).take(partition.indices(at))

    def _by_row(
        self, misfits: Iterable[Misfit], outliers: Iterable[Misfit], before: int
    ) -> dict[int, list[Notice]]:
        found = defaultdict(list)
        for cells, warning in (misfits, ignored_cell), (outliers, partial(far_cell, self._version)):
            for cell in cells:
                found[cell.row].append(warning(f"Row {before + cell.row + 1:,}", cell))
        return dict(found)
