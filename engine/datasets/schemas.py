"""What an upload may ask for, and what is answered about a dataset."""

import codecs
import io
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from engine.errors import Notice, quoted
from engine.labels import DEFAULT_MISSING, canonical

Kind = Literal["categorical", "continuous", "ignored"]
Holds = Literal["text", "few_integers", "numbers", "nothing"]
Mark = Literal[".", ","]

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_MARKS = {"point": ".", "dot": ".", "comma": ","}
_COMMA_NUMBER = re.compile(r"-?[0-9]+,[0-9]+")


class UploadOptions(BaseModel):
    """How to read a file. What is left out is recognised from the content."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(
        None, max_length=200, description="A name for the dataset.", examples=["titanic"]
    )
    format: str | None = Field(
        None,
        description="`csv` (any delimited text), `json`, `jsonl`, `parquet`, `xlsx` or `arff`.",
        examples=["csv"],
    )
    delimiter: str | None = Field(
        None,
        description="One character, or `comma`, `semicolon`, `tab`, `pipe` or `space`.",
        examples=["semicolon"],
    )
    quote: Literal["double", "single"] | None = Field(
        None, description="The quotes around cells. With `single`, double ones are read too."
    )
    decimal: Mark | None = Field(
        None, description="The decimal mark. The other of the two may separate thousands."
    )
    encoding: str | None = Field(None, description="The text encoding.", examples=["cp1252"])
    header: bool | None = Field(
        None,
        description="Whether the first row names the columns. If left out it does, unless "
        "`columns` is given, and a file whose first row looks like data is refused.",
    )
    columns: list[str] | None = Field(
        None,
        description="Names for a file without a header; with `header=true` they replace its "
        "names. Repeat the parameter, or give it once with commas between the names.",
        examples=[["age", "sex", "income"]],
    )
    skip_rows: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="The number of lines above the table. If left out, a title is recognised.",
    )
    skip_footer: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="The number of rows to drop from the end, such as totals, not counting blank "
        "lines. If left out, notes that start as `Source:` does are recognised.",
    )
    sheet: str | None = Field(
        None,
        max_length=200,
        description="A workbook's sheet, by name or by position from 1. If left out, the first "
        "visible one that has a table.",
        examples=["Sheet1"],
    )
    missing: list[str] | None = Field(
        None,
        description="Labels that mean a missing value, in place of `?`, `NA`, `N/A`, `NaN` and "
        "`null`. An empty cell is always missing. Repeat the parameter, or give it once with "
        "commas between the labels.",
        examples=[["?", "unknown"]],
    )
    fold_case: bool = Field(False, description="Merge labels that differ only in case.")

    @property
    def markers(self) -> tuple[str, ...]:
        """The missing markers in force. Numbers are in their point spelling, as labels are."""
        if self.missing is None:
            return DEFAULT_MISSING
        points = (m.replace(",", ".") if _COMMA_NUMBER.fullmatch(m) else m for m in self.missing)
        return tuple(dict.fromkeys(["", *map(canonical, points)]))

    @field_validator("name", "format", "delimiter", "encoding", "columns", "sheet", "missing")
    @classmethod
    def _storable(cls, value: str | list[str] | None) -> str | list[str] | None:
        if re.search("[\0\ud800-\udfff]", "".join(value or "")):
            raise ValueError("it holds a NUL or another character that is not text")
        return value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = _DELIMITERS.get(value.lower(), value)
        if len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n':
            raise ValueError("give one punctuation mark, or comma, semicolon, tab, pipe or space")
        return value

    @field_validator("decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, value: Any) -> Any:
        return _MARKS.get(value, value) if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            io.TextIOWrapper(io.BytesIO(), value)  # Unlike a look-up, it refuses `zip` and `hex`.
        except LookupError:
            raise ValueError(
                f"{quoted(value)} is not a text encoding, as utf-8, utf-16 and cp1252 are"
            ) from None
        return codecs.lookup(value).name

    @model_validator(mode="after")
    def _split_lists(self) -> Self:
        if self.columns is not None:
            self.columns = _items(self.columns)
        if self.missing and len(self.missing) == 1 and _COMMA_NUMBER.fullmatch(self.missing[0]):
            if self.decimal is None:
                raise ValueError(
                    f"missing={quoted(self.missing[0])} could be one number or two. Write one "
                    "number with a point, or repeat the parameter for two"
                )
            if self.decimal == ",":
                return self
        if self.missing is not None:
            self.missing = _items(self.missing)
        return self


def _items(values: list[str]) -> list[str]:
    """A repeated parameter is taken as it is, so that an item can hold a comma."""
    return [item.strip() for item in (values[0].split(",") if len(values) == 1 else values)]


def _if_any(description: str, *examples: Any) -> Any:
    """A field that is left out of the answer where it does not apply."""
    return Field(
        None,
        description=description,
        examples=list(examples) or None,
        exclude_if=lambda value: value is None,
    )


class Histogram(BaseModel):
    """Bin i counts the numbers from `edges[i]` up to, but without, `edges[i + 1]`."""

    edges: list[float] = Field(examples=[[0, 20, 40, 60]])
    counts: list[int] = Field(examples=[[164, 387, 137]])


class StrayCell(BaseModel):
    row: int = Field(description="Among the dataset's rows, from 1.", examples=[17])
    value: str = Field(examples=["unknown"])


class Stray(BaseModel):
    count: int = Field(examples=[1])
    cells: list[StrayCell] = Field(description="The first twenty.")


class ColumnProfile(BaseModel):
    """What a column holds, and a guess at how to model it."""

    name: str = Field(examples=["Sex"])
    kind: Kind = Field(description="A guess, which a graph or a job may overrule.")
    states: list[str] | None = _if_any(
        "The states of a categorical column: numbers by size, then text. States that the file "
        "declares keep its order, and are given even if the column is ignored.",
        ["female", "male"],
    )
    counts: dict[str, int] | None = _if_any(
        "The number of cells in each of `states`.", {"female": 314, "male": 577}
    )
    reason: str | None = _if_any(
        "Why an ignored column is left out of automatic models.", "a different value in every row"
    )
    missing: int = Field(description="The number of missing cells.", examples=[0])
    holds: Holds = Field(
        description="What the cells are. It decides how a column that a graph names is "
        "modelled, even if it is ignored."
    )
    distinct: int | None = _if_any(
        "The number of different values, unless they are many or fractions.", 2
    )
    min: float | None = _if_any("The smallest, in a column of numbers.", 0.42)
    max: float | None = _if_any("The largest, in a column of numbers.", 80)
    histogram: Histogram | None = _if_any("Of a column of numbers, in up to 20 bins.")
    stray: Stray | None = _if_any("Words in a column of numbers. They count as missing.")
    possible_markers: list[str] | None = _if_any(
        "Values that probably mean a missing one, but are not among the markers.", ["-999"]
    )
    examples: list[str] | None = _if_any("The first values of ignored text.", ["A/5 21171"])


class Reading(BaseModel):
    """How the file was read."""

    format: str = Field(examples=["csv"])
    compression: str | None = Field(None, examples=["gzip"])
    encoding: str | None = Field(None, examples=["utf-8"])
    sheet: str | None = _if_any("The sheet of a workbook that was read.", "Sheet1")
    sheets: list[str] | None = _if_any("All the workbook's sheets.", ["Sheet1", "Notes"])
    delimiter: str | None = Field(
        None, description="A space stands for any run of spaces.", examples=[","]
    )
    decimal: Mark = Field(".", description="A comma if any column was read with one.")
    header: bool | None = Field(None, description="Whether the first row named the columns.")
    skip_rows: int = Field(0, description="The number of lines skipped above the table.")
    missing: list[str] = Field(
        description="The labels that mean a missing value.", examples=[list(DEFAULT_MISSING)]
    )
    fold_case: bool = Field(False, description="Whether labels that differ in case are merged.")
    weights: str | None = _if_any(
        "The column of the weights that the file gives its rows.", "instance_weight"
    )


class DatasetProfile(BaseModel):
    """What is known of a table once it has been read."""

    rows: int = Field(examples=[891])
    columns: list[ColumnProfile]
    read: Reading
    warnings: list[Notice] = Field(description="What was dropped, merged or guessed.")
