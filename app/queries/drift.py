"""The route `drift`: its question, and the shape of its answer."""

from fastapi import Response
from pydantic import BaseModel, Field

from app.budgets.budget import QUESTION, budget
from app.http.answers import json_answer
from app.http.requests import router
from app.models.loaded import VERSION, Ref, VersionsIn
from app.queries.routes import rows_of
from app.queries.schemas import RowsQuestion
from engine.errors import Notice
from engine.questions.drift.options import DriftOptions
from engine.questions.drift.question import drift
from engine.reports.report import Served
from engine.shapes import optional

routes = router("questions")


class DriftQuestion(RowsQuestion, DriftOptions):
    reference: str | None = Field(
        None,
        description="A dataset to compare with. Default: what the version kept of its own rows.",
        examples=[None],
    )


class Change(BaseModel):
    """Its figures are null if the rows allow no test."""

    drifted: bool = Field(
        description="`p_value` is at most `alpha`, and `size` at least `min_size`."
    )
    p_value: float | None = Field(description="Corrected for all the tests.", examples=[0.0004])
    size: float | None = Field(description="From 0 for the same to 1 for apart.", examples=[0.21])


class Shift(Change):
    higher: float | None = Field(
        description="The chance that a new value is above an old one, if values have an order.",
        examples=[0.62],
    )


class Shares(BaseModel):
    states: list[str] | None = optional("Up to 30, those that moved most.")
    cuts: list[float] | None = optional("Between a number's bins. The outer two lie out of range.")
    reference: list[float] = Field(examples=[[0.5, 0.5]])
    new: list[float] = Field(examples=[[0.3, 0.7]])


class DistributionChange(Shift, Shares):
    pass


class MissingChange(Change):
    reference: float = Field(examples=[0.01])
    new: float = Field(examples=[0.2])


class UnseenValues(Change):
    share: float = Field(description="Of the new values: unknown or out of range.", examples=[0.1])
    examples: list[str] = Field(description="That the node cannot take.", examples=[["grape"]])


class ColumnDrift(Change):
    name: str = Field(examples=["Wrapper"])
    follows: list[str] = Field(description="Changed mechanisms before it, if its own has held.")
    distribution: DistributionChange
    missing: MissingChange
    unseen: UnseenValues


class ChangedRow(Shares):
    given: dict[str, str | None] = Field(examples=[{"Flavor": "cherry"}])


class MechanismDrift(Shift):
    name: str = Field(examples=["Wrapper"])
    given: list[str] = Field(description="What it was conditioned on.", examples=[["Flavor"]])
    follows: list[str] = Field(description="Parents that changed, while its own column has not.")
    where: list[ChangedRow] = Field(description="Of a table: up to three rows that changed.")


class DriftAnswer(Served):
    drifted: bool
    rows: int = Field(examples=[1000])
    alpha: float = Field(examples=[0.01])
    min_size: float = Field(examples=[0.05])
    columns: list[ColumnDrift]
    mechanisms: list[MechanismDrift]
    warnings: list[Notice]


@routes.post(VERSION + "/drift", response_model=DriftAnswer)
@budget(QUESTION)
def check_drift(versions: VersionsIn, name: str, ref: Ref, question: DriftQuestion) -> Response:
    """Whether the rows differ from those that it learned from: by column, and by mechanism."""
    version = versions.get(name, ref)
    given = question.reference
    reference = None if given is None else rows_of(versions, RowsQuestion(dataset=given))
    answer = drift(version, rows_of(versions, question), question, reference)
    return json_answer(version.served | answer)
