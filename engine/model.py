"""A model: a network, how raw values are coded for it, its plans and its target."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from engine.data.encoder import Encoder
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.formats import stored
from engine.graph.dag import edges
from engine.inference.exact.planning import Planner
from engine.labels import DEFAULT_MISSING, Matcher
from engine.limits import Limits
from engine.network import Network
from engine.reports.expected_counts import with_expected_counts_marked
from engine.reports.report import Report
from engine.variables import Variable


@dataclass(frozen=True, eq=False)
class Model:
    """A network with the report of its fit, which is what every question is asked of.

    It never changes, so threads may share it, and its plans never go stale.
    """

    network: Network
    report: Report
    limits: Limits = field(default_factory=Limits)
    name: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "network", with_expected_counts_marked(self.network, self.report))

    def __getstate__(self) -> dict[str, Any]:
        """Without the plans."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @property
    def title(self) -> str:
        """For messages."""
        return "this model" if self.name is None else quoted(self.name)

    @property
    def is_dynamic(self) -> bool:
        return self.network.timing is not None

    def refuse_if_dynamic(self, question: str, instead: str) -> None:
        """For a question about a row by itself. instead: a sentence that names the one to ask."""
        if self.is_dynamic:
            message = f"{question} takes each row by itself, but {self.title} is dynamic. {instead}"
            raise InvalidInput("dynamic_model", message)

    def not_dynamic(self, option: str) -> InvalidInput:
        message = f"`{option}` is for series, but {self.title} takes each row by itself."
        return InvalidInput("static_model", message, option=option)

    @cached_property
    def planner(self) -> Planner:
        self.refuse_if_dynamic("This question", "Ask `filter`, `smooth`, `decode` or `forecast`.")
        return Planner(self.network, self.limits.max_inference_bytes, lasting=True)

    @cached_property
    def observed(self) -> Network | None:
        """The distribution of the measured nodes, if a fit with latent ones learned that too."""
        return stored.loads(self.report.observed.encode()) if self.report.observed else None

    @cached_property
    def encoder(self) -> Encoder:
        nodes = self.network.nodes.values()
        return Encoder(
            self.network.layout,
            (*DEFAULT_MISSING, *self.report.missing),
            {n.name: n.options.missingness_of for n in nodes if n.options.missingness_of},
            {n.name: n.options.range for n in nodes if n.options.range},
        )

    def approximating_encoder(self, target: str | None = None) -> Encoder:
        """Where states were guessed, it takes a new number for the nearest, except in a class."""
        if not (training := self.report.training) or not training.guessed_states:
            return self.encoder
        named = self.find(target) if target else None
        classes = {self.report.target, named and named.name}
        return replace(self.encoder, approximate={*training.guessed_states} - classes)

    @property
    def unoriented(self) -> list[tuple[str, str]]:
        """The edges whose direction came from neither the user nor the data."""
        return self.report.unoriented(edges(self.network.parents))

    @cached_property
    def _names(self) -> Matcher:
        return Matcher(list(self.network.nodes))

    def find(self, name: str) -> Variable | None:
        if variable := self.network.layout.by_name.get(name):
            return variable
        at = self._names.find(name)
        return None if at is None else self.network.layout.variables[at]

    def variable(self, name: str, option: str, discrete: bool = False) -> Variable:
        """The one that the request's field `option` names."""
        if (variable := self.find(name)) is None:
            raise InvalidInput(
                "unknown_node",
                f"`{option}` names {quoted(name)}, which is not a node of {self.title}. "
                + suggestion(name, self.network.nodes),
                node=name,
                option=option,
            )
        if discrete and not variable.discrete:
            raise InvalidInput(
                "not_discrete",
                f"`{option}` needs a node with states, but {quoted(name)} is continuous. "
                "`predict` and `query` give its posterior.",
                node=variable.name,
                option=option,
            )
        return variable

    @property
    def gives_numbers(self) -> bool:
        """Whether samples and imputations do so without being asked."""
        return self.report.how_trained.origin in ("joint", "regressor")

    def numeric_target(self, name: str | None) -> Variable:
        """The node that is named, or else a regressor's own. Its states may stand for numbers."""
        choices = [v.name for v in self.network.columns if v.binned or v.numbers or not v.discrete]
        name = name or (self.report.target if self.report.target in choices else None)
        if name is None:
            message = f"{self.title} is no regressor, so it needs a numeric `target`: "
            message = f"{message[0].upper()}{message[1:]}{listing(choices) or 'it has none'}."
            raise InvalidInput("invalid_request", message, option="target")
        if (variable := self.variable(name, "target")).name not in choices:
            message = f"{quoted(name)} has states that are no numbers. `classify` predicts them."
            raise InvalidInput("not_numeric", message, node=variable.name, option="target")
        return variable

    def target(self, name: str | None) -> Variable:
        """The discrete variable that is named, or else a classifier's own."""
        if (name := name or self.report.target) is None:
            choices = listing(
                [variable.name for variable in self.network.columns if variable.discrete]
            )
            message = f"{self.title} is no classifier, so it needs a `target`: {choices}."
            message = message[0].upper() + message[1:]
            raise InvalidInput("invalid_request", message, option="target")
        return self.variable(name, "target", discrete=True)
