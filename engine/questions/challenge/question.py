"""The answer of `evaluate`, with the paired differences from another model."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from engine.cost import Cost, afford
from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, Notice, counted, listing, quoted
from engine.json_text import Json
from engine.labels import Matcher
from engine.learn.validation.paired.comparison import (
    KEPT_BYTES,
    LIKELIHOOD,
    Both,
    Comparison,
    aligned,
)
from engine.learn.validation.paired.figures import Outcome
from engine.learn.validation.paired.intervals import blocks_of
from engine.model import Model
from engine.questions.challenge.comparable import shared_columns, shared_target
from engine.questions.challenge.scoring import Contender, Scoring
from engine.questions.options import EvaluateOptions
from engine.questions.rows.coded_rows import FEWER_ROWS
from engine.questions.rows.evaluate import evaluate
from engine.questions.series.evaluate import evaluate_series
from engine.reports.difference import Difference, Paired

_SECONDS_PER_SCORE = 4e-7


def evaluate_against(
    this: Contender, other: Contender, options: EvaluateOptions, known_as: Collection[str] = ()
) -> Json:
    """Evaluate `this`, and compare it with `other` row by row.

    known_as: ids or fingerprints of the rows, beside a dataset's own fingerprint.
    """
    if this.model.is_dynamic != other.model.is_dynamic:
        message = (
            "One model predicts each step from the earlier ones, and the other takes each row by "
            "itself, so their scores do not pair. Evaluate each alone."
        )
        raise InvalidInput("not_comparable", message, option="against")
    answer = (evaluate_series if this.model.is_dynamic else evaluate)(*this, options)
    targets, warnings = shared_target(this.model, other.model, options.target)
    first = Scoring(this, options, targets[0].name if targets else None)
    with _of_the_other():
        second = Scoring(other, options, targets[1].name if targets else None)
    columns, incomparable = shared_columns(first, second)
    sampling = _has_sampling_weights(this.model, options)
    found = Comparison(targets, incomparable is None, sampling)
    outcomes = {}
    if found.figures:
        outcomes = _outcomes(found, first, second, columns, options.level, sampling)

    figures = {name: _paired(own, found.figures[name].rows) for name, own in outcomes.items()}
    rows = next((own.rows for own in reversed(figures.values())), 0)
    left_out = (found.rows if found.figures else first.coded.count) - rows
    difference = Difference(
        level=options.level, target=first.target, rows=rows, rows_left_out=left_out, **figures
    )
    warnings += [incomparable] if incomparable else []
    warnings += _of_training_rows(this, other, known_as)
    warnings += _of_rows_left_out(found, first, second)
    warnings += _of_figures(found, outcomes)
    return answer | {
        "difference": difference.model_dump(),
        "warnings": [*answer["warnings"], *warnings],
    }


@contextmanager
def _of_the_other() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        message = f"For `against`: {error.message}"
        raise InvalidInput(error.code, message, **error.subject) from None


def _has_sampling_weights(model: Model, options: EvaluateOptions) -> bool:
    trained = model.report.how_trained
    if options.weight_kind or not (trained.weights and options.weights):
        return options.weight_kind == "sampling"
    same = Matcher([trained.weights]).find(options.weights) is not None
    return same and trained.weight_kind == "sampling"


def _outcomes(
    found: Comparison,
    first: Scoring,
    second: Scoring,
    columns: Mapping[str, str],
    level: float,
    sampling: bool,
) -> dict[str, Outcome]:
    own, others = list(columns), list(columns.values())

    def of_rows() -> Iterable[Both]:
        return aligned(first.of_rows(own), second.of_rows(others))

    def of_series() -> Iterable[Both]:
        this, steps, series = first.of_series(own)
        with _of_the_other():
            other = second.of_series(others)[0]
        order = np.argsort(steps)
        order = order[this.weights[order] > 0]
        if len(order):
            blocks = blocks_of(
                series[order], np.ones(len(order)) if sampling else this.weights[order]
            )
            yield Both(this.take(order), other.take(order), blocks)

    states = first.model.network.layout.by_name[first.target].size if first.target else 0
    scores = first.coded.count * (states + 5)
    nbytes = 2 * (8 * scores + first.coded.count * (len(own) + 2))
    if first.model.is_dynamic:
        afford(Cost(_SECONDS_PER_SCORE * scores, 4 * nbytes), FEWER_ROWS)
        return found.outcomes(of_series, level)
    scoring = (first.cost(own) + second.cost(others)).repeated(1 + (nbytes > KEPT_BYTES))
    afford(scoring + Cost(_SECONDS_PER_SCORE * scores, 4 * min(nbytes, KEPT_BYTES)), FEWER_ROWS)
    return found.outcomes(of_rows, level)


def _paired(outcome: Outcome, rows: int) -> Paired:
    fields = outcome._asdict()
    verdict = fields.pop("verdict")
    return Paired(**fields, **(verdict._asdict() if verdict else {}), rows=rows)


def _of_training_rows(
    this: Contender, other: Contender, known_as: Collection[str]
) -> Iterator[Notice]:
    tables = [*known_as, *([this.rows.fingerprint] if isinstance(this.rows, Dataset) else [])]
    first, second = (own.model.report.holds_any(tables) for own in (this, other))
    if first or second:
        who = (
            "Both models were"
            if first and second
            else f"{'This' if first else 'The other'} model was"
        )
        message = (
            f"{who} fitted on these very rows, so the comparison rewards overfitting. Compare them "
            "on rows that neither has seen."
        )
        yield Notice("training_rows", message, option="dataset")


def _of_rows_left_out(found: Comparison, first: Scoring, second: Scoring) -> Iterator[Notice]:
    for who, scoring in (("This", first), ("The other", second)):
        if (refusal := scoring.refusal) is not None:
            message = (
                f"{who} model cannot read some rows, so `difference` leaves them out, which may "
                f"flatter it. {refusal.message}"
            )
            yield Notice("rows_not_compared", message, **refusal.subject)
    if found.one_sided and first.target:
        message = (
            f"Only one model could be scored on {quoted(first.target)} in "
            f"{counted(found.one_sided, 'row')}, so `difference` leaves them out."
        )
        yield Notice("rows_not_compared", message, column=first.target)
    if (likelihood := found.figures.get(LIKELIHOOD)) and likelihood.rows < found.rows:
        rows = counted(found.rows - likelihood.rows, "row")
        message = (
            f"The log-likelihoods are compared without {rows}, in which the models did not score "
            "the same cells."
        )
        yield Notice("rows_not_compared", message)
    for notice in second.coded.warnings:
        if notice.code == "absent_columns" and notice not in first.coded.warnings:
            yield Notice(notice.code, f"For `against`: {notice.message}", **notice.subject)


def _of_figures(found: Comparison, outcomes: Mapping[str, Outcome]) -> Iterator[Notice]:
    infinite = [name for name in outcomes if found.figures[name].impossible.any()]
    if infinite:
        this, other = np.max([found.figures[name].impossible for name in infinite], 0).tolist()
        message = (
            f"This model gives no chance to {counted(this, 'row')} and the other to {other:,}, so "
            f"{listing(infinite)} have no difference. A `prior` keeps every row possible."
        )
        yield Notice("impossible_rows", message, option="prior")
    if unsure := [n for n, own in outcomes.items() if own.verdict is None and n not in infinite]:
        message = f"The rows are too few, or too much alike, for an interval of {listing(unsure)}."
        yield Notice("too_few_rows", message)
    same = [n for n, own in outcomes.items() if own.verdict and not any(own.verdict.interval)]
    if same:
        message = (
            f"Both models have the same {listing(same)} in every one of these rows, so the "
            "interval has no width. They may still differ on rows of another kind."
        )
        yield Notice("same_scores", message)
