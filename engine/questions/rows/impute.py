"""Rows with their missing cells filled in."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.cost import Cost
from engine.data import Batch, concatenate
from engine.data.decoding import AnswerCells, as_text, decoded, listed, plain, side_by_side
from engine.data.misfits import NEAREST_STATE
from engine.errors import InvalidInput, Notice
from engine.inference.answers import Answers, Method, infer, inference_cost
from engine.inference.approximate.precision import Precision
from engine.inference.completion import completion_cost, most_probable
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import required
from engine.inference.given_evidence import completed_draws, completed_draws_cost
from engine.inference.overflow import numbered
from engine.inference.patterns import by_pattern
from engine.json_text import Json
from engine.labels import label_of
from engine.model import Model
from engine.questions.numbers import Shown
from engine.questions.options import Fill, ImputeOptions
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.other_columns import OtherColumns
from engine.questions.rows.parts import Part
from engine.questions.rows.per_row import Arrays, Found, PerRow
from engine.questions.widths import FIELD, Form, Width
from engine.variables import Variable

Decode = Callable[[Variable, CodedColumn], AnswerCells]

_ROUNDING = 1e-12


def _approximated(part: Part) -> dict[str, set[int]]:
    """By node, the rows whose number counted as the nearest state."""
    found: dict[str, set[int]] = {}
    for row, notices in part.warnings.items():
        for notice in notices:
            if notice.code == NEAREST_STATE and notice.node:
                found.setdefault(notice.node, set()).add(row)
    return found


class Imputation(PerRow):
    def __init__(self, model: Model, rows: Rows, options: ImputeOptions) -> None:
        super().__init__(model, rows, options)
        sampled = options.method == "likelihood_weighting"
        if sampled and options.fill == "joint":
            message = "The `joint` fill is never sampled. Leave out `method`, or use `marginal`."
            raise InvalidInput("invalid_request", message, option="fill")
        self._may_give_way = options.fill is None
        marginal = sampled or model.is_dynamic or model.planner.mixture is not None
        self._fill: Fill = options.fill or ("marginal" if marginal else "joint")
        self._draws, self._shown = options.draws or 0, Shown(model, options.numbers)
        nodes = model.network.nodes
        others = [
            name for name in self._rows.columns if name not in nodes or nodes[name].options.calendar
        ]
        self._others = OtherColumns(rows, others)
        binned = [n for n in self._rows.columns if n in nodes and nodes[n].variable.binned]
        self._binned, self._sent_back = binned, [*self._others.common, *binned]

    @property
    def _floats(self) -> float:
        return self._widths.coded_bytes * (1 + 2 * self._draws) / 2 + 2 * self._widths.states

    @property
    def _repeated(self) -> Sequence[str]:
        return [*dict.fromkeys([*super()._repeated, *self._sent_back])]

    @property
    def _is_one_inference(self) -> bool:
        return False

    def _width(self, form: Form) -> Width:
        """Any cell may be filled, and then its name is given again."""
        widths, names = self._widths, self._widths.names.keys
        filled = Width(len(self.model.network.nodes) / 4, 0, names / 4, names)
        return (
            (widths.row + self._others.width(form) + FIELD * 2) * (1 + self._draws)
            + filled
            + FIELD * 2
        )

    def _inferred_in(self, batch: Batch) -> Sequence[str]:
        return [name for name in self._shown.layout.by_name if name in batch.incomplete]

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        self._others.require_table()
        self._sent_back = [*self._others.names, *self._binned]
        return super().as_tables()

    def _find(self, part: Part, how: Method) -> Found:
        batch, jointly = part.batch, np.zeros(part.batch.rows, np.bool_)
        with numbered(range(part.first_row - 1, part.first_row - 1 + batch.rows)):
            answers, filled = self._fill_in(batch, how, jointly)
            more: Arrays = {"codes": filled.codes[None], "values": filled.values[None]}
            if self._draws:
                rng = np.random.default_rng([how.seed, part.first_row])
                network, planner = self.model.network, self.model.planner
                drawn = completed_draws(network, planner, batch, self._draws, how, rng)
                for name, cells in (
                    ("codes", (own := self._shown.of(drawn, rng)).codes),
                    ("values", own.values),
                ):
                    by_draw = cells.reshape(len(cells), batch.rows, self._draws).transpose(2, 0, 1)
                    more[name] = np.concatenate([more[name], by_draw])
        return Found(part, answers, more | {"jointly": jointly})

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        network, planner, cost = self.model.network, self.model.planner, Cost()
        if self._draws and batch.rows:
            cost = completed_draws_cost(network, planner, batch, self._draws, how)
        if self._fill == "joint":
            cost = cost.then(completion_cost(network, planner, batch))
            if not (self._may_give_way and batch.rows and self._some_give_way(batch)):
                return cost
        return cost.then(
            inference_cost(network, planner, batch, self._inferred_in(batch), None, how)
        )

    def _some_give_way(self, batch: Batch) -> bool:
        try:
            for group, _ in self.model.planner.grouping(batch, maximising=True).probes():
                required(group.plan)
        except NotExact:
            return True
        return False

    def _fill_in(self, batch: Batch, how: Method, jointly: Flags) -> tuple[Answers, Batch]:
        """The rows as they are shown, filled in."""
        logs, filled = np.empty(batch.rows), batch.take(slice(None))
        for rows, own, best in self._joint_fills(batch) if self._fill == "joint" else ():
            logs[rows], jointly[rows] = own, True
            filled.codes[:, rows], filled.values[:, rows] = best.codes, best.values
        filled = self._shown.of(filled)
        if not len(rest := np.flatnonzero(~jointly)):
            return Answers(logs, {}), filled
        gaps = self._inferred_in(others := batch.take(rest))
        with numbered(rest):
            answers = infer(self.model.network, self.model.planner, others, gaps, method=how)
        logs[rest] = answers.log_evidence
        for name in gaps:
            cells = others.missing(name) & (answers.log_evidence > -np.inf)
            filled.column(name)[rest[cells]] = self._estimate(
                name, answers.posteriors.pop(name)[:, cells]
            )
        sampled = {int(rest[row]): precision for row, precision in answers.sampled.items()}
        return Answers(logs, {}, sampled, answers.reason), filled

    def _estimate(self, name: str, posterior: Floats) -> CodedColumn:
        """A number's mean, and a label's likeliest state. A flag or a code is no quantity."""
        variable, numbers = self.model.network.layout.by_name[name], self._shown.numbers.get(name)
        if not variable.discrete:
            return posterior[0]
        if numbers is None:
            return _first_likeliest(posterior)
        if variable.binned or name in self.model.report.how_trained.guessed_states:
            return numbers.means @ posterior
        return numbers.means[_first_likeliest(posterior)]

    def _joint_fills(self, batch: Batch) -> Iterator[tuple[Ints | slice, Floats, Batch]]:
        """Of the rows that can have one, whatever other rows come with them."""
        network, planner = self.model.network, self.model.planner
        try:
            yield slice(None), *most_probable(network, planner, batch)
            return
        except NotExact:
            if not self._may_give_way:
                raise
        for rows in by_pattern(batch):
            try:
                with numbered(rows):
                    yield rows, *most_probable(network, planner, batch.take(rows))
            except NotExact as error:
                if all(notice.code != "marginal_fill" for notice in self.warnings):
                    message = "Where `fill` is `marginal`, cells were filled one by one. "
                    message += error.message
                    self.warnings.append(Notice("marginal_fill", message, option="fill"))

    def as_batches(self) -> tuple[Batch, list[Batch], list[Notice]]:
        """The rows before, those after and then each draw, and every kind of warning."""
        before, after = [], []

        def keep(found: Found) -> None:
            before.append(found.part.batch)
            after.append([self._filled(found, draw) for draw in range(self._draws + 1)])

        warnings = self._answer_all(keep)
        return concatenate(before), [concatenate(own) for own in zip(*after, strict=True)], warnings

    def _filled(self, found: Found, draw: int) -> Batch:
        codes, values = (
            np.ascontiguousarray(found.more[name][draw]) for name in ("codes", "values")
        )
        return Batch(self._shown.layout, codes, values)

    def _completed(self, found: Found, decode: Decode, draw: int = 0) -> dict[str, AnswerCells]:
        """Other columns pass through, and a number that was put in a bin or a near state stays."""
        part, filled, approximated = (
            found.part,
            self._filled(found, draw),
            _approximated(found.part),
        )
        variables, sent = filled.layout.by_name, part.sent({*self._sent_back, *approximated})
        columns: dict[str, AnswerCells] = {}
        for name in self._order:
            if (variable := variables.get(name)) is None:
                columns[name] = sent[name]
                continue
            columns[name] = decode(variable, filled.column(name))
            if name in self._binned and name in sent:
                pairs = zip(plain(columns[name]), plain(sent[name]), strict=True)
                gaps = part.batch.missing(name).tolist()
                columns[name] = [pair[not gap] for pair, gap in zip(pairs, gaps, strict=True)]
        for name, rows in approximated.items():
            cells, own = plain(columns[name]), plain(sent[name])
            as_sent = float if name in self._shown.numbers else label_of
            columns[name] = [as_sent(own[r]) if r in rows else c for r, c in enumerate(cells)]
        return columns

    @cached_property
    def _order(self) -> list[str]:
        nodes, sent_back = self._shown.layout.by_name, set(self._sent_back)
        sent = (name for name in self._rows.columns if name in nodes or name in sent_back)
        return [*dict.fromkeys([*sent, *nodes])]

    def _gaps(self, found: Found) -> list[list[str]]:
        batch, possible = found.part.batch, found.answers.log_evidence > -np.inf
        gaps: list[list[str]] = [[] for _ in range(batch.rows)]
        for name in self._inferred_in(batch):
            for row in np.flatnonzero(batch.missing(name) & possible).tolist():
                gaps[row].append(name)
        return gaps

    def _records(self, found: Found, draw: int) -> list[Json]:
        columns = self._completed(found, listed, draw)
        cells = zip(*map(plain, columns.values()), strict=True)
        rows = [dict(zip(columns, row, strict=True)) for row in cells]
        self._others.add_rare(rows, found.part.first_row)
        return rows

    def _results(self, found: Found) -> list[Json]:
        rows, *draws = (self._records(found, draw) for draw in range(self._draws + 1))
        impossible = (found.answers.log_evidence == -np.inf).tolist()
        results: list[Json] = [
            {"row": None if out else row, "filled": filled, "fill": fill, "impossible": out}
            for row, filled, fill, out in zip(
                rows, self._gaps(found), _fills(found), impossible, strict=True
            )
        ]
        for result, *own in zip(results, *draws, strict=True) if draws else ():
            result["draws"] = None if result["impossible"] else own
        return results

    def _table(self, found: Found) -> pa.RecordBatch:
        """With `draws`, a row has one line for each, in place of its estimate."""
        if not self._draws:
            return super()._table(found)
        tables, rows = [], found.part.batch.rows
        for draw in range(1, self._draws + 1):
            own = {name: found.more[name][draw:] for name in ("codes", "values")}
            table = super()._table(found._replace(more=found.more | own))
            columns = dict(zip(table.schema.names, table.columns, strict=True))
            tables.append(side_by_side(columns, {"draw": pa.array(np.full(rows, draw))}))
        order = np.arange(rows * self._draws).reshape(self._draws, rows).T.ravel()
        return pa.concat_batches(tables).take(order)

    def _users_columns(self, found: Found) -> dict[str, pa.Array]:
        return {name: as_text(cells) for name, cells in self._completed(found, decoded).items()}

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        gaps = pa.array(self._gaps(found), pa.list_(pa.string()))
        return {"filled": pc.binary_join(gaps, "; "), "fill": pa.array(_fills(found), pa.string())}

    def _precision(self, precision: Precision) -> Json:
        return {}


def _first_likeliest(p: Floats) -> Ints:
    """Rounding differs from plan to plan, so it must not decide a tie."""
    return (p >= p.max(0) * (1 - _ROUNDING)).argmax(0)


def _fills(found: Found) -> list[str]:
    return ["joint" if jointly else "marginal" for jointly in found.more["jointly"].tolist()]
