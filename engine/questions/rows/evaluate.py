"""The figures of validation, on any rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from engine.cost import Cost, afford
from engine.data import Batch
from engine.errors import Notice
from engine.inference.answers import Method, advice_for
from engine.json_text import Json
from engine.learn.experiments import Planners
from engine.learn.validation.evaluation import Evaluation
from engine.model import Model
from engine.questions.options import EvaluateOptions
from engine.questions.rows.coded_rows import FEWER_ROWS, CodedRows, Rows
from engine.questions.rows.parts import Part
from engine.questions.rows.row_warnings import summarised
from engine.reports.validation import Validation

_COPIES_OF_PROBABILITIES = 5


def evaluate(model: Model, rows: Rows, options: EvaluateOptions) -> Json:
    named = options.target or model.report.target
    target = named and model.variable(named, "target").name
    coded = CodedRows(model, rows, options, experiments=True)
    found, left_out = Evaluation(target, options.how), []
    planners = Planners(model.network, model.planner.most_bytes, model.planner)
    floats = _COPIES_OF_PROBABILITIES * model.network.layout.by_name[target].size if target else 0

    def scorable(batch: Batch) -> Batch:
        """Edges that are no causes say nothing of an experiment."""
        if batch.regimes is None or model.report.has_causes:
            return batch
        return replace(batch, regimes=None).take(~batch.regimes.experimental)

    def work(part: Part, how: Method) -> Cost:
        return replace(found, method=how).cost(model.network, planners, scorable(part.batch))

    afford(coded.cost(floats, work), f"{FEWER_ROWS} {advice_for(options.how)}")

    def scored() -> Iterator[Mapping[int, list[Notice]]]:
        for part, how in coded.parts(floats):
            found.method = how
            found.add(model.network, planners, batch := scorable(part.batch))
            left_out.append(part.batch.rows - batch.rows)
            yield from part.warnings_by_piece()

    warnings = [*coded.warnings, *summarised(scored()), *found.notices()]
    if coded.experiments and any(left_out):
        warnings.append(coded.experiments.left_out(sum(left_out)))
    return Validation.of(found).model_dump() | {"warnings": warnings}
