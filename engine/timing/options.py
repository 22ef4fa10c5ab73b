"""How a table's rows are placed in time: as a request says it, and as a model keeps it."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from engine.shapes import Body, Real, Shape

Name = Annotated[str, Field(min_length=1, max_length=10_000)]
Short = Annotated[str, Field(min_length=1, max_length=100)]
StepSpelling = Annotated[Real, Field(gt=0, le=1e100)] | Short

MOST_LAG = 400
_MOST_TIME_COLUMNS = 6


class Timing(Shape):
    """How a dynamic network reads rows, unless a request says otherwise."""

    time: list[Name] = Field(
        [], max_length=_MOST_TIME_COLUMNS, description="None means the rows' order."
    )
    sequence: Name | None = None
    step: StepSpelling | None = None
    time_format: Short | None = None
    time_zone: Short | None = None
    rounded: bool = Field(False, description="A time between two steps counts as the nearest.")
    start: Short | int | float | None = Field(None, description="The time at which samples begin.")
    clock_digits: Literal[4, 6] | None = Field(None, description="Of times of day such as 0930.")
    day: Annotated[int, Field(ge=28, le=31)] | None = Field(
        None, description="Of the month, for monthly steps that a short month would hide."
    )
    offsets: list[int] = Field(
        [], max_length=2200, description="From UTC in minutes: those that the calendar went by."
    )

    @property
    def columns(self) -> list[str]:
        return [*self.time, *filter(None, [self.sequence])]


class TimeOptions(Body):
    time: (
        StrictBool
        | Name
        | Annotated[list[Name], Field(min_length=1, max_length=_MOST_TIME_COLUMNS)]
        | None
    ) = Field(
        None,
        description="The column that orders the rows of a series, or several, such as a date and "
        "a time of day. `true` means the rows' own order.",
        examples=[None],
    )
    sequence: Name | None = Field(
        None, description="The column that names each row's series.", examples=[None]
    )
    step: StepSpelling | None = Field(
        None,
        description="Such as `15 minutes`, `1 month` or `business day`, or a number if the times "
        "are. Times are then rounded to it. Default: inferred.",
        examples=[None],
    )
    time_format: Short | None = Field(
        None,
        description="`day_first`, `month_first`, `number`, `serial`, `unix`, `unix_ms`, or a "
        "pattern such as `%d/%m/%Y`.",
        examples=[None],
    )
    time_zone: Short | None = Field(
        None, description="Such as `Europe/Rome`, for its clock changes.", examples=[None]
    )

    @property
    def about_time(self) -> list[str]:
        """The options that are given."""
        return [name for name in TimeOptions.model_fields if getattr(self, name)]

    def over(self, kept: Timing | None) -> Timing:
        """These options, and else those that a model has kept."""
        changes = {name: getattr(self, name) for name in self.about_time}
        if self.time:
            named = [self.time] if isinstance(self.time, str) else self.time
            changes["time"] = [] if named is True else named
        if "sequence" in self.model_fields_set:
            changes["sequence"] = self.sequence
        if self.step:
            changes["rounded"] = True
        return (kept or Timing()).model_copy(update=changes)
