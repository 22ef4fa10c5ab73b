"""The types of the service's documents. Its OpenAPI document describes every field."""

from collections.abc import Mapping
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

Json = dict[str, Any]
Row = Mapping[str, Any]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Kind = Literal["categorical", "continuous", "ignored"]
Result = TypeVar("Result")


class Notice(TypedDict):
    code: str
    message: str
    node: NotRequired[str]
    column: NotRequired[str]
    row: NotRequired[int]
    line: NotRequired[int]
    option: NotRequired[str]


class Column(TypedDict):
    name: str
    kind: Kind
    missing: int
    holds: str
    states: NotRequired[list[str]]
    counts: NotRequired[dict[str, int]]
    reason: NotRequired[str]
    distinct: NotRequired[int]
    min: NotRequired[float]
    max: NotRequired[float]
    histogram: NotRequired[Json]
    stray: NotRequired[Json]
    examples: NotRequired[list[str]]


class Notes(TypedDict, total=False):
    description: str | None
    tags: list[str] | None


class KeyHolder(TypedDict):
    id: str
    name: str | None


class AliasChange(TypedDict):
    action: Literal["set", "move", "delete", "found"]
    version: int | None
    previous: int | None
    at: str
    by: KeyHolder | None


class Answer(TypedDict):
    model: str
    version: int
    method: str
    warnings: list[Notice]


class RowsAnswer(Answer, Generic[Result]):
    results: list[Result]


class RowResult(TypedDict):
    impossible: bool
    id: NotRequired[Any]
    warnings: NotRequired[list[Notice]]


class Classified(RowResult):
    label: str | None
    probabilities: dict[str, float] | None
    contributions: NotRequired[dict[str, float | None] | None]
    decision: NotRequired[str | None]
    expected_cost: NotRequired[float | None]


class ClassifyAnswer(RowsAnswer[Classified]):
    target: str


class Scored(RowResult):
    log_likelihood: float | None


class LikelihoodAnswer(RowsAnswer[Scored]):
    total: float | None


class Imputed(RowResult):
    row: Json | None
    filled: list[str]
    draws: NotRequired[list[Json] | None]


class QueryAnswer(Answer):
    marginals: dict[str, dict[str, float]]
    moments: dict[str, dict[str, float]]
    log_evidence: float
    quantiles: NotRequired[dict[str, dict[str, float]]]
    density: NotRequired[dict[str, dict[str, list[float]] | None]]
    masses: NotRequired[dict[str, dict[str, float]]]
    joint: NotRequired[Any]
    intervals: NotRequired[Json]


class MpeAnswer(Answer):
    assignment: Json
    probability: float
