"""Rows with their missing cells filled in."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags, Floats, Ints
from engine.data import Batch, concatenate
from engine.data.decoding import AnswerCells, as_text, decoded, plain
from engine.data.misfits import NEAREST_STATE
from engine.errors import InvalidInput, Notice
from engine.inference.answers import Answers, infer
from engine.inference.approximate.precision import Precision
from engine.inference.completion import most_probable
from engine.inference.exact.ordering import NotExact
from engine.inference.overflow import numbered
from engine.inference.patterns import by_pattern
from engine.json_text import Json
from engine.labels import label_of
from engine.model import Model
from engine.questions.options import Fill, ImputeOptions
from engine.questions.rows.coded_rows import Part, Rows
from engine.questions.rows.per_row import PerRow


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
        self._fill: Fill = options.fill or ("marginal" if sampled else "joint")
        self._filled: Batch
        self._jointly: Flags

    def _infer(self, part: Part) -> Answers:
        batch = part.batch
        self._filled, self._jointly = batch.take(slice(None)), np.zeros(batch.rows, np.bool_)
        logs = np.empty(batch.rows)
        for rows, own, filled in self._joint_fills(batch) if self._fill == "joint" else ():
            logs[rows], self._jointly[rows] = own, True
            self._filled.codes[:, rows], self._filled.values[:, rows] = filled.codes, filled.values
        if not len(rest := np.flatnonzero(~self._jointly)):
            return Answers(logs, {})
        others = batch.take(rest)
        gaps = [variable for variable in batch.variables if variable.name in others.incomplete]
        with numbered(rest):
            network, planner = self.model.network, self.model.planner
            answers = infer(network, planner, others, [v.name for v in gaps], method=self._how)
        logs[rest] = answers.log_evidence
        for variable in gaps:
            cells = others.missing(variable.name) & (answers.log_evidence > -np.inf)
            posterior = answers.posteriors.pop(variable.name)[:, cells]
            best = posterior.argmax(0) if variable.discrete else posterior[0]
            self._filled.column(variable.name)[rest[cells]] = best
        sampled = {int(rest[row]): precision for row, precision in answers.sampled.items()}
        return Answers(logs, {}, sampled, answers.reason)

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

    def _fills(self) -> list[str]:
        return ["joint" if jointly else "marginal" for jointly in self._jointly.tolist()]

    def as_batches(self) -> tuple[Batch, Batch, list[Notice]]:
        """The rows before and after, and every kind of warning."""
        before, after = [], []

        def keep(part: Part, _: Answers) -> None:
            before.append(part.batch)
            after.append(self._filled)

        warnings = self._answer_all(keep)
        return concatenate(before), concatenate(after), warnings

    def _completed(self, part: Part) -> dict[str, AnswerCells]:
        """Other columns pass through, and a number that was put in a bin or a near state stays."""
        sent, variables = self._rows.columns, part.batch.layout.by_name
        columns: dict[str, AnswerCells] = {}
        for name in dict.fromkeys([*sent, *variables]):
            if (variable := variables.get(name)) is None:
                columns[name] = part.sent(name)
                continue
            columns[name] = decoded(variable, self._filled.column(name))
            if variable.binned and name in sent:
                pairs = zip(plain(columns[name]), plain(part.sent(name)), strict=True)
                gaps = part.batch.missing(name).tolist()
                columns[name] = [pair[not gap] for pair, gap in zip(pairs, gaps, strict=True)]
        for name, rows in _approximated(part).items():
            cells, own = plain(columns[name]), plain(part.sent(name))
            columns[name] = [label_of(own[r]) if r in rows else c for r, c in enumerate(cells)]
        return columns

    def _gaps(self, part: Part, answers: Answers) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in range(part.batch.rows)]
        for name in (name for name in part.batch.layout.by_name if name in part.batch.incomplete):
            for row in np.flatnonzero(part.batch.missing(name) & (answers.log_evidence > -np.inf)):
                found[row].append(name)
        return found

    def _results(self, part: Part, answers: Answers) -> list[Json]:
        columns = self._completed(part)
        rows = zip(*map(plain, columns.values()), strict=True)
        impossible = (answers.log_evidence == -np.inf).tolist()
        return [
            {
                "row": None if ruled_out else dict(zip(columns, row, strict=True)),
                "filled": filled,
                "fill": fill,
                "impossible": ruled_out,
            }
            for row, filled, fill, ruled_out in zip(
                rows, self._gaps(part, answers), self._fills(), impossible, strict=True
            )
        ]

    def _users_columns(self, part: Part) -> dict[str, pa.Array]:
        return {name: as_text(cells) for name, cells in self._completed(part).items()}

    def _columns(self, part: Part, answers: Answers) -> dict[str, pa.Array]:
        gaps = pa.array(self._gaps(part, answers), pa.list_(pa.string()))
        return {"filled": pc.binary_join(gaps, "; "), "fill": pa.array(self._fills(), pa.string())}

    def _precision(self, precision: Precision) -> Json:
        return {}
