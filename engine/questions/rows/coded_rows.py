"""The rows of a question, from records or from a dataset, coded in parts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.datasets.dataset import Dataset, weights_from_file
from engine.datasets.records import ArrowRecords, Records
from engine.errors import InvalidInput, Notice, TooLarge, counted, listing, quoted, suggestion
from engine.inference.answers import Method, Routes
from engine.inference.approximate.precision import streams
from engine.labels import Matcher
from engine.limits import MIB
from engine.model import Model
from engine.questions.options import Inference
from engine.questions.rows.coded_records import MatchedKeys
from engine.questions.rows.dataset_blocks import DatasetBlocks
from engine.questions.rows.experiments import experiment_column
from engine.questions.rows.parts import Part
from engine.questions.rows.record_blocks import BLOCK_CELLS, KEPT_BYTES, RecordBlocks
from engine.questions.widths import widths_of
from engine.timing.options import TimeOptions, Timing
from engine.timing.spacing import require_same_step

MOST_CELLS = 200_000_000
"""Rows × nodes of one list of records, which may be far narrower than the model."""
PART_BYTES = 64 * MIB
"""Of the arrays that a question keeps for each row of a part."""

FEWER_ROWS = "Send fewer rows at once."

_SECONDS_PER_CELL, _SECONDS_PER_CELL_READ, _SECONDS_PER_KEY = 2e-9, 8e-8, 3e-6
_SECONDS_PER_WARNING = 2e-5
_BYTES_PER_CELL, _BYTES_PER_KEY = 16, 200

Rows = Dataset | Records | ArrowRecords
Targets = Callable[[Batch], Sequence[str]]


def _no_targets(_: Batch) -> Sequence[str]:
    return ()


def coding_cost(model: Model, rows: Rows) -> Cost:
    """A dataset's cells are coded by their partition's labels, and a record's one by one."""
    nodes = len(model.network.nodes)
    if isinstance(rows, Dataset):
        count, keys, read, kept = rows.about.rows, len(rows.names), 0, 0
    else:
        count, keys = rows.count, len(rows.keys)
        read = count * min(keys, nodes)
        kept = min(count * widths_of(model.network).coded_bytes, KEPT_BYTES)
        kept += rows.held_bytes if isinstance(rows, Records) else 0
    return Cost(
        count * nodes * _SECONDS_PER_CELL + read * _SECONDS_PER_CELL_READ + keys * _SECONDS_PER_KEY,
        kept + min(count * nodes, BLOCK_CELLS) * _BYTES_PER_CELL + keys * _BYTES_PER_KEY,
    )


class CodedRows:
    """skipped: nodes whose cells are not read. warnings: those that concern every row.

    strict: a number that is no state is refused, even where the states were guessed.
    experiments: each part's batch says what was set, if the rows have the fit's column for that.
    columns: the names of all that were sent, as the model spells those that it has.
    coding: the cost of that alone. timing: how they are placed in time, if the model is dynamic.
    """

    def __init__(
        self,
        model: Model,
        rows: Rows,
        options: Inference,
        skipped: Collection[str] = (),
        strict: bool = False,
        experiments: bool = False,
    ) -> None:
        self._model, self._how, self._limit = model, options.how, model.limits.max_request_rows
        self.count = rows.about.rows if isinstance(rows, Dataset) else rows.count
        if isinstance(rows, Records):
            self._limit = min(self._limit, MOST_CELLS // len(model.network.nodes))
            self.require_few("Upload them as a dataset.")
        self.coding = coding_cost(model, rows)
        afford(self.coding, FEWER_ROWS)
        ignore, target = options.on_unknown == "ignore", getattr(options, "target", None)
        encoder = model.encoder if strict or ignore else model.approximating_encoder(target)
        self._blocks: DatasetBlocks | RecordBlocks
        self._methods: dict[Sequence[int], Method] = {}
        self.warnings: list[Notice] = []
        weights, self.timing = getattr(options, "weights", None), _timing(model, options, rows)
        timed = Matcher(self.timing.columns) if self.timing else None
        if timed:  # A time column may be named like a part of the calendar, and spelt otherwise.
            calendar = (n for n, own in model.network.nodes.items() if own.options.calendar)
            skipped = [*skipped, *(name for name in calendar if timed.find(name) is not None)]
        if isinstance(rows, Dataset):
            unsaid = hasattr(options, "weights") and "weights" not in options.model_fields_set
            if unsaid and (weights := rows.about.read.weights):
                self.warnings.append(weights_from_file(weights))
            self._blocks = stored = DatasetBlocks(model, encoder, rows, skipped, weights, ignore)
            self.columns = stored.columns
            self.warnings += stored.warnings
        else:
            placing = self.timing.columns if self.timing else ()
            keys = MatchedKeys(model, rows.keys, skipped, weights if self.count else None, placing)
            self._blocks, self.columns = RecordBlocks(encoder, rows, keys, ignore), keys.columns
        self.id_column = self._find(getattr(options, "id_column", None))
        unused = [n for n in self._blocks.unused if not timed or timed.find(n.strip()) is None]
        self.experiments = experiment_column(model, self.columns) if experiments else None
        if self.experiments and self.count:
            self.warnings += self.experiments.unmatched(self._blocks.sent(self.experiments.name))
        read = self.id_column, self.experiments and self.experiments.name
        if unused := [name for name in unused if name not in read]:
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

    def require_few(self, advice: str) -> None:
        if self.count > self._limit:
            raise TooLarge(
                "too_many_rows",
                f"There are {counted(self.count, 'row')}; the limit here is {self._limit:,} "
                f"(max_request_rows). {advice}",
                option="max_request_rows",
            )

    def require_single_values(self, names: Collection[str]) -> None:
        if isinstance(self._blocks, RecordBlocks):
            self._blocks.require_single_values(names)

    def _row_bytes(self, floats: float) -> float:
        widths = widths_of(self._model.network)
        return 2 * widths.coded_bytes + 8 * (floats + 3 * widths.most_computed_states + 4)

    def cost(
        self, floats: float, work: Callable[[Part, Method], Cost], targets: Targets = _no_targets
    ) -> Cost:
        """Of coding all the rows, warning of their cells, and `work` on each of their `parts`.

        The first part of the first, the middle and the last block stand for the others.
        """
        last, row_bytes, total, rows = len(self._blocks) - 1, self._row_bytes(floats), Cost(), 0
        for number in {0, last // 2, last}:
            part, how = next(self._parts_of(number, row_bytes, targets))
            own = Cost(part.warning_count * _SECONDS_PER_WARNING, row_bytes * part.batch.rows)
            total, rows = total.then(own + work(part, how)), rows + part.batch.rows
        return self.coding + total.repeated(self.count / max(rows, 1))

    def parts(self, floats: float, targets: Targets = _no_targets) -> Iterator[tuple[Part, Method]]:
        """Each with the method for it.

        floats: how many the question keeps for each row. targets: what it infers in a batch.
        """
        for number in range(len(self._blocks)):
            yield from self._parts_of(number, self._row_bytes(floats), targets)

    def _parts_of(
        self, number: int, row_bytes: float, targets: Targets
    ) -> Iterator[tuple[Part, Method]]:
        """Rows get fewer draws by their number in the list or partition, however that is cut."""
        blocks, how, block = self._blocks, self._how, self._blocks[number]
        block = self.experiments.marked(block) if self.experiments and self.count else block
        together = range(len(blocks)) if isinstance(blocks, RecordBlocks) else (number,)

        def inexact(part: Part) -> Batch:
            model, batch = self._model, part.batch
            routes = Routes(model.network, model.planner, batch, targets(batch), None, how)
            return batch.take(routes.approximate_rows())

        for part in block.cut(row_bytes, PART_BYTES):
            checkpoint()
            alone = part is block and len(together) == 1
            if alone or how.budget is None or self.timing or not inexact(part).rows:
                yield part, how
                continue
            if together not in self._methods:
                parts = (own for at in together for own in blocks[at].cut(row_bytes, PART_BYTES))
                self._methods[together] = _for_so_many(self._model, how, map(inexact, parts))
            yield part, self._methods[together]


def _timing(model: Model, options: Inference, rows: Rows) -> Timing | None:
    if not model.is_dynamic:
        if isinstance(options, TimeOptions) and (given := options.about_time):
            raise model.not_dynamic(given[0])
        return None
    asked = options if isinstance(options, TimeOptions) else TimeOptions()
    state = getattr(options, "state", None)
    kept = model.network.timing or Timing()
    require_same_step(asked.step, kept.step, "invalid_step")
    timing = asked.over(state.timing if state else kept)
    sent = {name.strip() for name in (rows.names if isinstance(rows, Dataset) else rows.keys)}
    for column, node in ((c, own.name) for c in timing.columns if (own := model.find(c))):
        # Names that differ only in case are two columns, but either alone would be read as both.
        are_apart = column != node and len(sent & {column, node}) != 1
        if not (are_apart or model.network.nodes[node].options.calendar):
            message = f"{quoted(node)} is a node of the model, so it cannot also place the rows."
            raise InvalidInput("column_used_twice", message, column=node, option="time")
    return timing


def _for_so_many(model: Model, how: Method, inexact: Iterable[Batch]) -> Method:
    """No budget is left for any part, if the distinct rows of all of them would pass it."""
    assert how.budget is not None
    distinct: set[int] = set()
    for batch in inexact:
        distinct.update(streams(batch))
        if len(distinct) * how.samples * len(model.network.nodes) > how.budget:
            return replace(how, budget=0)
    return how
