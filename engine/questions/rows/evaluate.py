"""The figures of validation, on any rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from engine.cost import Cost, afford
from engine.errors import Notice
from engine.inference.answers import Method, advice_for
from engine.json_text import Json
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
    coded, found = CodedRows(model, rows, options), Evaluation(target, options.how)
    floats = _COPIES_OF_PROBABILITIES * model.network.layout.by_name[target].size if target else 0

    def work(part: Part, how: Method) -> Cost:
        return replace(found, method=how).cost(model.network, model.planner, part.batch)

    afford(coded.cost(floats, work), f"{FEWER_ROWS} {advice_for(options.how)}")

    def scored() -> Iterator[Mapping[int, list[Notice]]]:
        for part, how in coded.parts(floats):
            found.method = how
            found.add(model.network, model.planner, part.batch)
            yield from part.warnings_by_piece()

    warnings = [*coded.warnings, *summarised(scored()), *found.notices()]
    return Validation.of(found).model_dump() | {"warnings": warnings}
