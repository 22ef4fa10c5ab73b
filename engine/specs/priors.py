"""The choice of a Dirichlet prior."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from engine.cpd.options import Prior
from engine.learn.strength import with_chosen_strength
from engine.learn.task import Learner
from engine.reports.report import PriorUsed
from engine.series.learning.validation import with_strength_by_the_future
from engine.shapes import Body


def _as_strength(value: Any) -> Any:
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if value not in ("auto", None) and not (number and 1e-12 <= value <= 1e12):
        raise ValueError('should be a number from 1e-12 to 1e12, or "auto"')
    return value


Strength = Annotated[
    Any,
    AfterValidator(_as_strength),
    Field(json_schema_extra={"anyOf": [{"type": "number"}, {"const": "auto"}]}),
]


class PriorChoice(Body):
    """A strength is 1 unless given; `auto` chooses it by held-out likelihood."""

    kind: Literal["uniform", "bdeu", "graph"]
    alpha: Strength = Field(None, description="uniform: added to each cell.")
    ess: Strength = Field(
        None, description="bdeu: spread over each table. graph: the worth of each row of a CPD."
    )

    @model_validator(mode="after")
    def _its_own_strength(self) -> Self:
        own, other = ("alpha", "ess") if self.kind == "uniform" else ("ess", "alpha")
        if getattr(self, other) is not None:
            raise ValueError(f"a {self.kind} prior takes `{own}`, not `{other}`")
        return self

    @property
    def automatic(self) -> bool:
        return "auto" in (self.alpha, self.ess)

    def prior(self, estimate: Literal["mean", "map"] = "mean") -> Prior:
        strength = 1.0 if self.automatic else float(self.alpha or self.ess or 1)
        return Prior(self.kind, strength, estimate)

    def around_series(self, learner: Learner) -> Learner:
        return with_strength_by_the_future(learner) if self.automatic else learner

    def around(self, learner: Learner) -> Learner:
        return with_chosen_strength(learner) if self.automatic else learner


def prior_used(prior: Prior) -> PriorUsed:
    if prior.kind == "uniform":
        return PriorUsed(kind=prior.kind, alpha=prior.strength)
    return PriorUsed(kind=prior.kind, ess=prior.strength)
