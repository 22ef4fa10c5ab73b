"""What a family implements. A `CPD` is frozen parameters; a `Family` learns one from rows.

Only the abstract methods are required: a density and draws, and a fit in two verbs, summarise
and estimate. Every other method has a default, and overriding it offers more.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from pydantic import ValidationError

from engine.arrays import CodedColumn, Floats
from engine.cost import Cost, afford
from engine.cpd.checks import first_fault, invalid_cpd, require_array, require_rows_sum_to_one
from engine.cpd.documents import CpdDocument, Json, OpenCpdDocument
from engine.cpd.forms import Factor as Factor
from engine.cpd.forms import LinearGaussianForm, NoisyOrForm, TableForm
from engine.cpd.options import FamilyOptions, NodeOptions, Prior
from engine.cpd.parameters import Parameter, parameters_in
from engine.cpd.posterior.chart import Chart
from engine.cpd.posterior.margins import holding
from engine.cpd.posterior.uncertainty import Uncertainty
from engine.cpd.regression.moments import Moments
from engine.cpd.regression.scores import values_of
from engine.cpd.reshaping import Sources
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, array_bytes, label_bytes
from engine.data import Batch, Layout
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.kernels import counting
from engine.lazy_json import LazyObject
from engine.variables import Variable, configurations


@dataclass(frozen=True, eq=False)
class Conditional:
    """A variable and its parents."""

    variable: Variable
    parents: tuple[Variable, ...]

    @property
    def name(self) -> str:
        return self.variable.name

    @cached_property
    def members(self) -> tuple[Variable, ...]:
        return (*self.parents, self.variable)

    @cached_property
    def member_names(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members)

    @property
    def parent_names(self) -> tuple[str, ...]:
        return self.member_names[:-1]

    @property
    def most_lag(self) -> int:
        return max((parent.lag for parent in self.parents), default=0)

    @cached_property
    def discrete_parents(self) -> tuple[Variable, ...]:
        return tuple(parent for parent in self.parents if parent.discrete)

    @cached_property
    def continuous_parents(self) -> tuple[Variable, ...]:
        return tuple(parent for parent in self.parents if not parent.discrete)


@dataclass(frozen=True, eq=False)
class CPD(Conditional, ABC):
    """chart_type: with it, a family has intervals after a fit on incomplete rows too.

    uncertainty: what is known of its parameters, where its own statistics do not tell.
    """

    family: ClassVar[str]
    chart_type: ClassVar[type[Chart[Any]] | None] = None

    uncertainty: Uncertainty | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def add_log_density(self, batch: Batch, out: Floats) -> None:
        """Add ln p(variable | parents) to `out`, (N,). The family must be observed."""

    @abstractmethod
    def sample(self, batch: Batch, rng: np.random.Generator) -> CodedColumn:
        """(N,): a draw for each row's parents."""

    @abstractmethod
    def document(self) -> Json:
        """The JSON form, less `family` and `parents`."""

    @classmethod
    @abstractmethod
    def from_document(cls, node: "Node", document: Any, notices: list[Notice]) -> Self: ...

    @property
    def weights_read(self) -> float:
        """For one row, as an estimate of cost. Of a label's weights, only its state's are."""
        inputs = sum(parent.size or 1 for parent in self.parents) + 1
        return self.parameter_count * len(self.members) / inputs

    def lazy_document(self) -> Json | LazyObject:
        """`document` part by part, where it can be far larger than the CPD itself."""
        return self.document()

    @cached_property
    def document_size(self) -> DocumentSize:
        """By default, that of each number and each label once."""
        numbers = array_bytes(self) // 8 + 1
        text = 50 + NUMBER_BYTES * numbers + 2 * label_bytes(self.members)
        return DocumentSize(text, 20 + 2 * numbers + 4 * len(self.parents))

    @property
    def factors(self) -> Sequence[Factor] | None:
        """Small tables whose product, summed over any helper variables, is this CPD."""
        return None

    @property
    def table(self) -> TableForm | None:
        """Its one table, if the entries are its parameters. Goes with `with_table`."""
        return None

    def with_table(self, p: Floats) -> Self:
        """This CPD with other probabilities in `table`."""
        raise NotImplementedError

    @property
    def linear_gaussian(self) -> LinearGaussianForm | None:
        """Its linear-Gaussian form, with which missing numbers are integrated out exactly."""
        return None

    @property
    def linear_in_scores(self) -> bool:
        """Whether it has a `score_form`, which may be large."""
        return self.linear_gaussian is not None and not any(v.transform for v in self.members)

    @property
    def score_form(self) -> LinearGaussianForm:
        """`linear_gaussian`, among the scores of those members that have a transform."""
        assert self.linear_gaussian is not None
        return self.linear_gaussian

    @property
    def has_normal_scores(self) -> bool:
        """With `normal_scores`, a number whose parents are observed has an exact posterior."""
        return self.linear_in_scores

    def normal_scores(self, batch: Batch) -> tuple[Floats, Floats]:
        """(N,) each: the mean and sd of its score at each row's parents."""
        return self.mean_and_sd(batch)

    def value_at(self, batch: Batch, deviates: Floats) -> Floats:
        """(N,): the number at these standard normal deviates. Only with `normal_scores`."""
        mean, sd = self.normal_scores(batch)
        return values_of(self, batch, mean + sd * deviates)

    @property
    def density_only(self) -> bool:
        """Whether it is continuous and cannot be integrated out in closed form."""
        return not self.variable.discrete and self.linear_gaussian is None

    @property
    def logit_slopes(self) -> Floats | None:
        """(units, continuous parents), if those parents act only through sigmoids of these sums.

        Quadrature spaces its points by them. Without them it assumes that there may be kinks.
        """
        return None

    @property
    def noisy_or(self) -> NoisyOrForm | None:
        """Its noisy-OR form, which some file formats hold without expanding it."""
        return None

    @property
    def statistics(self) -> Any:
        """Its family's statistics of the rows that it was fitted on. An update needs them."""
        return None

    @property
    def stored_arrays(self) -> Mapping[str, Floats] | None:
        """Fields of shape (configurations, states) that are stored in place of `document`."""
        return None

    @classmethod
    @cache
    def document_type(cls) -> type[CpdDocument]:
        """The model of its JSON form: the annotation of `document` in `from_document`."""
        _, document, _ = inspect.signature(cls.from_document, eval_str=True).parameters.values()
        named = document.annotation
        modelled = isinstance(named, type) and issubclass(named, CpdDocument)
        return named if modelled else OpenCpdDocument

    def check_parameters(self) -> None:
        """Refuse parameters that make no distribution over its variables.

        By default its JSON form must pass its own model, so the bounds are stated only there.
        """
        for name, value in vars(self).items():
            numeric = isinstance(value, np.ndarray | float) and np.result_type(value).kind == "f"
            if numeric and name in self.__dataclass_fields__:
                require_array(self.name, name, np.asarray(value), np.shape(value))
        try:
            self.document_type().model_validate({"family": self.family, **self.document()})
        except ValidationError as error:
            raise invalid_cpd(self.name, f"is not valid: {first_fault(error)}") from None
        except (IndexError, ValueError) as error:
            raise invalid_cpd(
                self.name, f"has parameters that do not fit its nodes: {error}"
            ) from error
        for factor in self.factors or ():
            *parents, variable = factor.variables
            require_array(
                self.name, "factors", factor.p, (configurations(factor.variables),), least=0
            )
            require_rows_sum_to_one(self.name, parents, factor.p.reshape(-1, variable.size))
        if form := self.linear_gaussian:
            rows, width = configurations(self.parents), len(self.continuous_parents) + 2
            require_array(self.name, "linear_gaussian", form.parameters, (rows, width))
            require_array(self.name, "sd", form.parameters[:, -1], (rows,), positive=True)

    @property
    def has_posterior(self) -> bool:
        """Whether it has one of its own, which is independent of every other CPD's."""
        return False

    @cached_property
    def chart(self) -> Chart[Any] | None:
        """That of its `uncertainty`."""
        if self.chart_type is None or self.uncertainty is None or not self.uncertainty.known:
            return None
        return self.chart_type(self, self.uncertainty.statistics)

    def _intervals_around(self, estimates: Floats, own: Floats | None) -> Floats | None:
        """(..., 2), for `document`. own: the intervals of its own posterior."""
        if self.chart and self.uncertainty and self.uncertainty.joint:
            own = self.chart.intervals(self.uncertainty.joint)
        if own is None:
            return self.uncertainty.stated if self.uncertainty else None
        return holding(own, estimates) if np.isfinite(own).all() else None

    @property
    def has_expected_counts(self) -> bool:
        return self.uncertainty is not None and self.uncertainty.expected

    @property
    def _expected_counts_field(self) -> Json:
        return {"expected_counts": True} if self.has_expected_counts else {}

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        """A CPD drawn from the posterior over its parameters, if it has one."""
        return self

    def for_reordering(self, node: "Node") -> Self:
        """One whose document `node` can read, whose members' states are in another order."""
        return self

    def relabelled(self, variable: Variable, parents: tuple[Variable, ...]) -> Self:
        """The same distribution and statistics, over its members under other names and labels."""
        return replace(self, variable=variable, parents=parents)

    def with_parents(self, node: "Node", sources: Sources) -> "CPD | None":
        """Its parameters over the parents of `node`, with no statistics. None if it cannot.

        A new parent has no effect. One that is gone is held at some value.
        """
        return None

    def given_states(self, variable: Variable, kept: Sequence[int]) -> "CPD | None":
        """Its distribution given that its own state is one of `kept`, if it has this form too."""
        return None

    def parameter_rows(self) -> Iterator[Parameter]:
        """Its rows of the parameter table. By default, every number in `document`."""
        return parameters_in(self.document(), self.variable, self.parents)

    def compared_parameters(self) -> dict[Hashable, float]:
        """The numbers that a diff compares. Other keys mean another form of distribution."""
        return {parameter.key: parameter.value for parameter in self.parameter_rows()}

    def largest_difference(self, other: "CPD") -> float | None:
        """From one of its family over the same labels. None if its parameters are other ones."""
        values = self.document_size.values + other.document_size.values
        advice = f"The CPDs of {quoted(self.name)} are too large to be compared."
        afford(Cost(3e-6 * values, 400 * values), advice)
        before, after = self.compared_parameters(), other.compared_parameters()
        if before.keys() != after.keys():
            return None
        return max((abs(after[key] - value) for key, value in before.items()), default=0.0)

    def log_density(self, batch: Batch) -> Floats:
        out = np.zeros(batch.rows)
        self.add_log_density(batch, out)
        return out

    def log_probabilities(self, batch: Batch) -> Floats:
        """(N, states): a discrete node's distribution at each row's parents."""
        family, logs = batch.select(Layout(self.members)), []
        for state in range(self.variable.size):
            family.column(self.name)[:] = state
            logs.append(self.log_density(family))
        return np.transpose(logs)

    def mean_and_sd(self, batch: Batch) -> tuple[Floats, Floats]:
        """(N,) each, at each row's parents. Only for a CPD that offers `linear_gaussian`."""
        assert self.linear_gaussian is not None
        parameters = self.linear_gaussian.parameters
        rows = counting.locate(batch.codes, batch.layout.axes(self.discrete_parents))
        mean = parameters[rows, 0]
        for at, parent in enumerate(self.continuous_parents, 1):
            mean += parameters[rows, at] * batch.column(parent.name)
        return mean, parameters[rows, -1]


@dataclass(frozen=True, eq=False)
class Node(Conditional):
    """A node of a graph. In a network it has a `cpd`; in a graph that is a start or a prior.

    initial: the node at a series' first step, and until all its lagged parents have a value.
    """

    family: str = "table"
    cpd: CPD | None = None
    options: NodeOptions = field(default_factory=NodeOptions)
    initial: "Node | None" = None

    @classmethod
    def of(cls, cpd: CPD) -> Self:
        return cls(cpd.variable, cpd.parents, cpd.family, cpd)

    @property
    def is_a_column(self) -> bool:
        """Its cells are read from the data, and are neither hidden nor derived."""
        derived = self.options.missingness_of or self.options.calendar or self.variable.mass_of
        return not (self.options.latent or derived)

    def over(self, variables: Mapping[str, Variable]) -> Self:
        """With those in place of its members of the same nodes. Its CPD is left as it is."""
        *parents, variable = (
            variables[own.node].lagged(own.lag) if own.node in variables else own
            for own in self.members
        )
        initial = self.initial and self.initial.over(variables)
        return replace(self, variable=variable, parents=tuple(parents), initial=initial)

    def with_cpd(self, cpd: CPD | None) -> Self:
        # `replace` would take longer than a small node's EM step, and drop what is cached.
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), cpd=cpd)
        return changed


C = TypeVar("C", bound=CPD)
S = TypeVar("S")


@dataclass(frozen=True, eq=False)
class Family(ABC, Generic[C, S]):
    """How one node is learned. Its statistics S add with `+` and are weighted with `*`.

    options_type: the options that its nodes take. own_options: their names.
    takes_prior: False if `estimate` passes over `prior`, which a fit then warns of.
    takes_transform: its density is in the data's units where its node has a `transform`.
    symmetric_in_states: the order of no member's states has a meaning, so a fit may change it.
    earlier: statistics of rows that were seen before, which count in every estimate.
    """

    cpd_type: ClassVar[type[CPD]]
    options_type: ClassVar[type[FamilyOptions]] = FamilyOptions
    own_options: ClassVar[frozenset[str]] = frozenset()
    takes_prior: ClassVar[bool] = True
    takes_transform: ClassVar[bool] = False
    symmetric_in_states: ClassVar[bool] = False

    node: Node
    prior: Prior | None = None
    earlier: S | None = None
    seed: int = 0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "options_type" in vars(cls):
            cls.own_options = frozenset(cls.options_type.model_fields)

    @classmethod
    def for_node(cls, node: Node) -> "type[Family[Any, Any]]":
        """The class that fits this node, where some of the family's nodes need another."""
        return cls

    @classmethod
    @abstractmethod
    def check(cls, node: Node, max_cells: int) -> None:
        """Refuse a node that this family cannot model, or not within `max_cells` numbers."""

    @abstractmethod
    def summarise(self, batch: Batch) -> S:
        """The statistics of the rows in which the node and its parents are observed."""

    @abstractmethod
    def estimate(self, statistics: S, start: C | None = None) -> C:
        """The best CPD. From `start` it is a step of EM, and no worse than `start`."""

    @abstractmethod
    def log_likelihood(self, cpd: C, statistics: S) -> float: ...

    @abstractmethod
    def log_prior(self, cpd: C, statistics: S) -> float:
        """What `estimate` maximises beside the log-likelihood, up to a constant."""

    @abstractmethod
    def notices(self, cpd: C, statistics: S) -> list[Notice]:
        """What was assumed in making `cpd`."""

    def from_counts(self, cpd: C, counts: Sequence[Floats]) -> S:
        """Statistics from the expected counts of each of `cpd.factors`."""
        factors = cpd.factors or ()
        if len(factors) != 1 or set(factors[0].variables) != set(cpd.members):
            raise InvalidInput(
                "no_exact_method",
                f"The {cpd.family} family of {quoted(cpd.name)} cannot learn from the expected "
                "counts of its factors. Use the method `sgd` with `samples`.",
                node=cpd.name,
                option="method",
            )
        return self.summarise(Layout(factors[0].variables).every_row().weighted(counts[0]))

    def from_moments(self, cpd: C, moments: Moments) -> S:
        """Statistics from the expected moments of a CPD that offers `linear_gaussian`.

        Its likelihood depends on the rows through their moments alone, so by default a few rows
        with those moments are summarised.
        """
        points, weights = moments.sigma_points()
        states = Layout(cpd.discrete_parents).every_row()
        rows = states.take(np.arange(states.rows).repeat(len(weights) // states.rows))
        rows = rows.select(Layout(cpd.members))
        rows.values[:] = points
        return self.summarise(rows.weighted(weights))

    @classmethod
    def continued(cls, node: Node, cpd: C) -> tuple[Node, S]:
        """For an update: the node to fit, and the statistics of the rows that `cpd` has seen.

        `node` may have more states than `cpd`, after the old ones.
        """
        if cpd.statistics is None:
            why = f"is {cpd.family}, which keeps no summary of its rows"
        elif node.members != cpd.members:
            why = f"is {cpd.family}, whose summary of its rows cannot take new states"
        else:
            return node, cpd.statistics
        raise cannot_update(node, f"{why}. `refit` it on all of them")

    @classmethod
    def options_of(cls, node: Node) -> Any:
        """The node's options as an `options_type`. Refuses those of other families."""
        stated, fields = node.options.of_family, cls.options_type.__pydantic_fields__
        if foreign := sorted(stated.keys() - cls.own_options - fields.keys()):
            raise InvalidInput(
                "invalid_node",
                f"The {node.family} node {quoted(node.name)} takes no {listing(foreign)}.",
                node=node.name,
                option=foreign[0],
            )
        try:
            return cls.options_type(**{name: stated[name] for name in stated if name in fields})
        except ValidationError as error:
            raise InvalidInput(
                "invalid_node",
                f"An option of {quoted(node.name)} is not valid: {first_fault(error)}.",
                node=node.name,
                option=".".join(map(str, error.errors()[0]["loc"][:1])) or None,
            ) from None

    @cached_property
    def options(self) -> Any:
        return self.options_of(self.node)

    def for_iteration(self, statistics: S) -> Self:
        """This family with whatever it scales to the data held still, so that EM only climbs."""
        return self

    @property
    def has_floor(self) -> bool:
        """Whether its likelihood can grow without bound, so that iterating needs `floored_by`."""
        return False

    def floored_by(self, observed: S) -> Self:
        """After `for_iteration`. observed: of all the rows that show the node and its parents."""
        return self

    @property
    def penalised(self) -> bool:
        return self.prior is not None or self.earlier is not None

    def unpenalised(self) -> Self:
        """The family whose estimate maximises the likelihood alone."""
        return replace(self, prior=None, earlier=None)

    def maximum_log_likelihood(self, cpd: C, statistics: S) -> float:
        """The log-likelihood without the prior that `cpd` was estimated under."""
        best = self.unpenalised().estimate(statistics) if self.penalised else cpd
        return self.log_likelihood(best, statistics)


AnyFamily = Family[Any, Any]


def cannot_update(node: Node, why: str) -> InvalidInput:
    message = f"{quoted(node.name)} {why}, or make it `fixed`."
    return InvalidInput("cannot_update", message, node=node.name, option="fixed")


def require_continuous(node: Node) -> None:
    if node.variable.discrete:
        raise InvalidInput(
            "wrong_family",
            f"{quoted(node.name)} has states, but a {node.family} node is continuous. "
            "Remove one or the other.",
            node=node.name,
            option="family",
        )


def require_discrete(node: Node, parents_too: bool) -> None:
    if not node.variable.discrete:
        raise InvalidInput(
            "wrong_family",
            f"{quoted(node.name)} is continuous, but a {node.family} node is discrete. "
            "Give it `states`, or make it gaussian.",
            node=node.name,
            option="family",
        )
    if parents_too and node.continuous_parents:
        raise InvalidInput(
            "wrong_family",
            f"A {node.family} node needs discrete parents, but {quoted(node.name)} has the "
            f"continuous {listing([parent.name for parent in node.continuous_parents])}. "
            "Make it logistic or neural, or make those parents tables.",
            node=node.name,
            option="family",
        )


def require_size(node: Node, cells: int, max_cells: int, advice: str) -> None:
    if cells > max_cells:
        size = f"{cells:,}" if cells < 10**18 else f"over 2^{cells.bit_length() - 1}"
        raise InvalidInput(
            "table_too_large",
            f"The CPD of {quoted(node.name)} would have {size} cells with its "
            f"{len(node.parents):,} parents; the limit is {max_cells:,} (max_table_cells). "
            + advice,
            node=node.name,
            option="max_table_cells",
        )
