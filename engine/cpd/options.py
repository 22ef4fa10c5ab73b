"""How a node is to be fitted: the job's prior, and the options on the node itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from engine.cpd.documents import Document, Json, Label, Number
from engine.timing.times import Calendar


@dataclass(frozen=True)
class Prior:
    """Virtual counts for tables, and whether to report the posterior's mean or its mode.

    uniform: `strength` in each cell. bdeu: `strength` spread over the table.
    graph: `strength` in each row of the node's own CPD, or that row's `alpha`.
    """

    kind: Literal["uniform", "bdeu", "graph"]
    strength: float
    estimate: Literal["mean", "map"] = "mean"


class SharedOptions(Document):
    """The options that a node of any family takes."""

    latent: bool = Field(False, description="Never observed. Needs `states`.")
    missingness_of: Label | None = Field(
        None, description="This node tells whether that one is `observed` or `missing`."
    )
    fixed: bool = Field(False, description="Keep `cpd` while fitting.")
    range: tuple[Number, Number] | None = Field(
        None, description="The least and the greatest number that it was fitted on."
    )
    within_bins: list[list[Number]] | None = Field(
        None,
        max_length=1001,
        description="For each bin, evenly spaced quantiles of the numbers that fell in it.",
    )
    auxiliary: bool = Field(
        False, description="It is part of how the model is built, and answers leave it out."
    )
    calendar: Calendar | None = Field(
        None, description="In a dynamic network: its state is this part of each step's time."
    )


class FamilyOptions(Document):
    """A family subclasses this with the options that its nodes take. Each needs a default."""


FAMILY_OPTION_DEFAULTS: dict[str, Any] = {}
"""By name, filled as families are registered."""


class NodeOptions(SharedOptions, extra="allow"):
    """The shared options, and as further keywords those of the node's family.

    The family checks its own when it reads them, in `Family.options_of`.
    """

    @property
    def of_family(self) -> dict[str, Any]:
        """The family's options that are stated."""
        stated = self.model_extra or {}
        return {name: value for name, value in stated.items() if value is not None}

    def document(self) -> Json:
        """Those that are stated."""
        stated = self.model_dump(mode="json", exclude_defaults=True)
        return {name: value for name, value in stated.items() if value is not None}

    def __getattr__(self, name: str) -> Any:
        if name in FAMILY_OPTION_DEFAULTS:
            return (self.model_extra or {}).get(name, FAMILY_OPTION_DEFAULTS[name])
        return super().__getattr__(name)  # type: ignore[misc]

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...


SHARED_OPTIONS = frozenset(SharedOptions.model_fields)
INDICATOR_STATES = ("observed", "missing")
