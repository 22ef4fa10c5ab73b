"""The rows of a question, from records or from a dataset, coded in parts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from engine.data import Batch
from engine.data.decoding import AnswerCells
from engine.data.encoder import RawCell
from engine.data.misfits import IGNORE_ADVICE, Place, out_of_range, refusal, replaced
from engine.datasets.coding import CodedDataset
from engine.datasets.dataset import Dataset, weights_from_file
from engine.datasets.records import ArrowRecords, Records
from engine.errors import InvalidInput, Notice, TooLarge, counted, listing, quoted, suggestion
from engine.labels import Matcher
from engine.model import Model
from engine.questions.options import Inference
from engine.questions.rows.coded_records import CodedRecords

MOST_CELLS = 200_000_000
"""Rows × nodes of one list of records, which may be far narrower than the model."""

Rows = Dataset | Records | ArrowRecords


class Part(NamedTuple):
    """warnings: by row of `batch`. sent: one of `CodedRows.columns`, as it was sent."""

    batch: Batch
    warnings: Mapping[int, list[Notice]]
    sent: Callable[[str], AnswerCells]


class CodedRows:
    """skipped: nodes whose cells are not read. warnings: those that concern every row.

    strict: a number that is no state is refused, even where the states were guessed.
    columns: the names of all that were sent, as the model spells those that it has.
    """

    def __init__(
        self,
        model: Model,
        rows: Rows,
        options: Inference,
        skipped: Collection[str] = (),
        strict: bool = False,
    ) -> None:
        self._model, self._rows, self._limit = model, rows, model.limits.max_request_rows
        self._ignore = options.on_unknown == "ignore"
        target = getattr(options, "target", None)
        as_given = strict or self._ignore
        self._encoder = model.encoder if as_given else model.approximating_encoder(target)
        self._source: CodedDataset | CodedRecords
        self.warnings: list[Notice] = []
        weights = getattr(options, "weights", None)
        if isinstance(rows, Dataset):
            self.count, self.first_row = rows.about.rows, 1
            unsaid = hasattr(options, "weights") and "weights" not in options.model_fields_set
            if unsaid and (weights := rows.about.read.weights):
                self.warnings.append(weights_from_file(weights))
            self._source, unused = self._coded(rows, skipped, weights)
        else:
            self.count, self.first_row = rows.count, rows.first_row
            if isinstance(rows, Records):
                self._limit = min(self._limit, MOST_CELLS // len(model.network.nodes))
                self.require_few("Upload them as a dataset.")
            self._source = coded = CodedRecords(model, self._encoder, rows, skipped, weights)
            self.columns, unused = coded.columns, coded.unused
            if coded.unusable and not self._ignore:
                cell = min(coded.unusable, key=lambda cell: cell.row)
                raise refusal(Place.of_row(self.first_row + cell.row), cell, IGNORE_ADVICE)
        self.id_column = self._find(getattr(options, "id_column", None))
        if unused := [name for name in unused if name != self.id_column]:
            message = f"The model has no node for {listing(unused, 100)}; they were passed over."
            self.warnings.append(Notice("unused_columns", message, column=unused[0]))

    def _find(self, name: str | None) -> str | None:
        if name is None or not self.count:
            return None
        if (at := Matcher([column.strip() for column in self.columns]).find(name)) is None:
            message = f"`id_column` names {quoted(name)}, which the rows do not have. "
            message += suggestion(name, self.columns)
            raise InvalidInput("unknown_column", message, column=name, option="id_column")
        return self.columns[at]

    def _coded(
        self, dataset: Dataset, skipped: Collection[str], weights: str | None
    ) -> tuple[CodedDataset, list[str]]:
        model, nodes = self._model, self._model.network.nodes
        at_weights = None if weights is None else dataset.position(weights, "weights")
        exact = {name: dataset.matcher.exact(name) for name in nodes}
        taken = {at_weights, *exact.values()}
        found = {}
        for name, at in exact.items():
            if at is None and (loose := dataset.matcher.loose(name)) not in taken:
                taken.add(at := loose)
            if at is not None:
                found[name] = at
        if not found:
            message = f"The dataset has none of the columns of {model.title}: {listing(nodes)}."
            raise InvalidInput("unknown_column", message, option="dataset")
        named = {at: name for name, at in found.items()}
        self.columns = [named.get(at, name) for at, name in enumerate(dataset.names)]
        columns = {name: at for name, at in found.items() if name not in skipped}
        source = CodedDataset(dataset, self._encoder, columns, at_weights, skipped)
        source.refuse_bad_weights()
        if not self._ignore:
            source.refuse_misfits(IGNORE_ADVICE)
        self.warnings += source.notices
        hidden = {name for name, node in nodes.items() if node.options.latent}
        expected = nodes.keys() - hidden - model.encoder.indicators.keys() - set(skipped)
        if lacking := sorted(expected - found.keys()):
            message = f"The dataset has no column {listing(lacking)}; it counts as missing."
            self.warnings.append(Notice("absent_columns", message, node=lacking[0]))
        return source, [name for at, name in enumerate(dataset.names) if at not in taken]

    def require_few(self, advice: str) -> None:
        if self.count > self._limit:
            raise TooLarge(
                "too_many_rows",
                f"There are {counted(self.count, 'row')}; the limit here is {self._limit:,} "
                f"(max_request_rows). {advice}",
                option="max_request_rows",
            )

    def __iter__(self) -> Iterator[Part]:
        source, first_row = self._source, self.first_row
        if isinstance(source, CodedRecords):
            warnings = self._by_row(source.misfits, source.outliers, first_row)
            yield Part(source.batch, warnings, source.sent)
            return
        for part, batch in enumerate(source):
            misfits = source.misfits(part, None if self._ignore else self._encoder.approximate)
            warnings = self._by_row(misfits, source.outliers(part), first_row)
            yield Part(batch, warnings, partial(self._stored_cells, part))
            first_row += batch.rows

    def _stored_cells(self, part: int, name: str) -> AnswerCells:
        assert isinstance(self._rows, Dataset)
        partition, at = self._rows.partition(part), self.columns.index(name)
        return partition.labels(at).take(partition.indices(at))

    def _by_row(
        self, misfits: Iterable[RawCell], outliers: Iterable[RawCell], first_row: int
    ) -> dict[int, list[Notice]]:
        found, ranges = defaultdict(list), self._model.encoder.ranges
        for cell in misfits:
            place = Place.of_row(first_row + cell.row)
            found[cell.row].append(replaced(place, cell, self._encoder))
        for cell in outliers:
            place = Place.of_row(first_row + cell.row)
            found[cell.row].append(out_of_range(place, cell, ranges[cell.variable.name]))
        return dict(found)
