"""What can be asked of datasets that are stored."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from app.db.pages import NamedListing
from app.db.search import Sought, Storable
from engine.datasets.schemas import Kind, UploadOptions
from engine.shapes import Body


class DatasetFilter(NamedListing):
    q: Sought | None = Field(None, description="Text in the name, in any case.")


class DatasetChange(Body):
    """What is left out stays as it is."""

    name: Annotated[str, Field(max_length=200), Storable] | None = Field(None, examples=["titanic"])
    kinds: dict[str, Kind | None] | None = Field(
        None,
        description="Corrections, by column, beside those that it has. Null clears one, or all.",
        examples=[{"A": "ignored"}],
    )


class Reread(UploadOptions, Body):
    """Options in place of the upload's. One that is null is recognised from the content again."""

    columns: list[str] | None = Field(
        None,
        description="Names for a file without a header; with `header` they replace its names.",
        examples=[["age", "sex", "income"]],
    )
    missing: list[str] | None = Field(
        None,
        description="All the labels that mean a missing value. To add one, repeat `read.missing`.",
        examples=[["?", "NA", "unknown"]],
    )

    @model_validator(mode="after")
    def _split_lists(self) -> Self:
        """Unlike a query, JSON has lists, so a comma is a part of its item."""
        return self
