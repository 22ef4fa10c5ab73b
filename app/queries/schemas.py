"""Questions about rows: the engine's options, and where the rows are."""

from typing import Annotated, Any, Self

from pydantic import (
    Discriminator,
    Field,
    SkipValidation,
    Tag,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from app.datasets import service as datasets
from app.db.store import Store
from app.errors import as_invalid_input
from app.http.row_bodies import RowsBody
from app.models.schemas import Reference, VersionReference
from engine.cpd.documents import Amount
from engine.datasets.dataset import Dataset
from engine.datasets.packed.records import PackedRecords, PackedRows
from engine.datasets.records import Columns, Records
from engine.labels import Value
from engine.questions import options
from engine.questions.causal.options import CheckGraphOptions, EffectOptions
from engine.questions.series.options import DecodeOptions, FilterOptions, ForecastOptions
from engine.shapes import Body, Whole

Row = dict[str, Value]
"""Checked cell by cell as it is coded, which is many times faster than checking it here."""


class RowsQuestion(RowsBody):
    """It takes `rows`, `columns` or `dataset`."""

    rows: list[SkipValidation[Row]] | None = Field(
        None, examples=[[{"Flavor": "cherry", "Wrapper": None}]]
    )
    columns: dict[str, list[SkipValidation[Value]]] | None = Field(
        None, description="The rows by column: lists of one length.", examples=[None]
    )
    dataset: str | None = Field(None, description="A dataset's id.", examples=[None])
    first_row: Whole = Field(
        1,
        ge=1,
        le=2**53,
        description="The number that errors and warnings give the first row, for a table "
        "that is sent in several requests.",
    )

    @field_validator("rows", "columns", mode="wrap")
    @classmethod
    def _unless_packed(cls, table: Any, check: ValidatorFunctionWrapHandler) -> Any:
        """The rows of a large body are a compact table by now."""
        return table if isinstance(table, PackedRows | Columns) else check(table)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.source_count > 1 or (self.needs_rows and not self.source_count):
            raise ValueError("give either `rows` or `dataset`, or `columns` in their place")
        return self

    @property
    def source_count(self) -> int:
        return sum(source is not None for source in (self.rows, self.columns, self.dataset))

    @property
    def needs_rows(self) -> bool:
        return True

    def table(self, store: Store) -> Dataset | Records:
        rows: object = self.rows
        if isinstance(rows, PackedRows):
            return PackedRecords(rows, self.first_row)
        if (columns := self.columns) is not None:
            packed = columns if isinstance(columns, Columns) else Columns(columns)
            return packed.records(self.first_row)
        if self.dataset is None:
            return Records(self.rows or [], self.first_row)
        with as_invalid_input():
            return datasets.stored(store, self.dataset)


class LikelihoodQuestion(RowsQuestion, options.LikelihoodOptions):
    pass


class ClassifyQuestion(RowsQuestion, options.ClassifyOptions):
    """The target's value in a row is not evidence."""


class PredictQuestion(RowsQuestion, options.PredictOptions):
    """The target's value in a row is not evidence."""


class FidelityQuestion(RowsQuestion, options.FidelityOptions):
    pass


class ImputeQuestion(RowsQuestion, options.ImputeOptions):
    pass


class AnomaliesQuestion(RowsQuestion, options.AnomaliesOptions):
    pass


Against = Annotated[
    Annotated[VersionReference, Tag("<version>")] | Annotated[Reference, Tag("<reference>")],
    Discriminator(lambda value: "<version>" if isinstance(value, dict | Body) else "<reference>"),
]


class EvaluateQuestion(RowsQuestion, options.EvaluateOptions):
    against: Against | None = Field(
        None,
        description="A number or an alias of this model, or any model's version. It adds "
        "`difference`.",
        examples=[None],
    )


class FilterQuestion(RowsQuestion, FilterOptions):
    pass


class DecodeQuestion(RowsQuestion, DecodeOptions):
    pass


class ForecastQuestion(RowsQuestion, ForecastOptions):
    """With a `state`, it needs no rows."""

    @property
    def needs_rows(self) -> bool:
        return self.state is None


class EffectQuestion(RowsQuestion, EffectOptions):
    """Without rows, the effect is the model's own."""

    rows: list[SkipValidation[Row]] | None = Field(None, examples=[None])

    @property
    def needs_rows(self) -> bool:
        return False


class CheckGraphQuestion(RowsQuestion, CheckGraphOptions):
    pass


class Hypothesis(VersionReference):
    prior: Amount | None = Field(None, description="Give it for all, or for none to weigh equally.")


class CompareQuestion(RowsQuestion, options.CompareOptions):
    hypotheses: Annotated[list[Hypothesis], Field(min_length=1, max_length=1000)]
