"""A CPD is frozen parameters. A family makes one in two verbs: summarise, then estimate."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from engine.arrays import CodedColumn, Floats
from engine.cpd.documents import Json
from engine.cpd.options import NodeOptions, Prior
from engine.cpd.parameters import Parameter, parameters_in
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.variables import Variable


class Factor(NamedTuple):
    """P(last variable | the others), flat, with the last variable changing fastest."""

    variables: tuple[Variable, ...]
    p: Floats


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

    @cached_property
    def discrete_parents(self) -> tuple[Variable, ...]:
        return tuple(parent for parent in self.parents if parent.discrete)

    @cached_property
    def continuous_parents(self) -> tuple[Variable, ...]:
        return tuple(parent for parent in self.parents if not parent.discrete)


@dataclass(frozen=True, eq=False)
class CPD(Conditional, ABC):
    family: ClassVar[str]

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def add_log_density(self, batch: Batch, out: Floats) -> None:
        """Add ln p(variable | parents) to `out`, (N,). Every row must show the family."""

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
    def factors(self) -> Sequence[Factor] | None:
        """Small tables whose product, summed over any helper variables, is this CPD."""
        return None

    @property
    def has_posterior(self) -> bool:
        return False

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        """A CPD drawn from the posterior over its parameters, if it has one."""
        return self

    def parameter_rows(self) -> Iterator[Parameter]:
        """Its rows of the parameter table. By default, every number in `document`."""
        return parameters_in(self.document(), self.variable, self.parents)

    def compared_parameters(self) -> dict[Hashable, float]:
        """The numbers that a diff compares. Other keys mean another form of distribution."""
        return {parameter.key: parameter.value for parameter in self.parameter_rows()}

    def log_density(self, batch: Batch) -> Floats:
        out = np.zeros(batch.rows)
        self.add_log_density(batch, out)
        return out


@dataclass(frozen=True, eq=False)
class Node(Conditional):
    """A node of a graph. In a network it has a `cpd`; in a graph that is a start or a prior."""

    family: str = "table"
    cpd: CPD | None = None
    options: NodeOptions = field(default_factory=NodeOptions)

    @classmethod
    def of(cls, cpd: CPD) -> Self:
        return cls(cpd.variable, cpd.parents, cpd.family, cpd)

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

    earlier: statistics of rows that were seen before, which count in every estimate.
    """

    cpd_type: ClassVar[type[CPD]]
    own_options: ClassVar[frozenset[str]] = frozenset()

    node: Node
    prior: Prior | None = None
    earlier: S | None = None
    seed: int = 0

    @classmethod
    @abstractmethod
    def check(cls, node: Node, max_cells: int) -> None:
        """Refuse a node that this family cannot model, or not within `max_cells` numbers."""

    @abstractmethod
    def summarise(self, batch: Batch) -> S:
        """The statistics of the rows that show the whole family."""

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
        raise NotImplementedError

    def for_iteration(self, statistics: S) -> Self:
        """This family with whatever it scales to the data held still, so that EM only climbs."""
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


def require_discrete(node: Node, parents_too: bool) -> None:
    if not node.variable.discrete:
        raise InvalidInput(
            "wrong_family",
            f"{quoted(node.name)} is continuous, but a {node.family} node is discrete. "
            "Give it `states`, or make it gaussian.",
        )
    if parents_too and node.continuous_parents:
        raise InvalidInput(
            "wrong_family",
            f"A {node.family} node needs discrete parents, but {quoted(node.name)} has the "
            f"continuous {listing([parent.name for parent in node.continuous_parents])}. "
            "Make it logistic or neural, or make those parents tables.",
        )


def require_size(node: Node, cells: int, max_cells: int, advice: str) -> None:
    if cells > max_cells:
        size = f"{cells:,}" if cells < 10**18 else f"over 2^{cells.bit_length() - 1}"
        raise InvalidInput(
            "table_too_large",
            f"The CPD of {quoted(node.name)} would have {size} cells with its "
            f"{len(node.parents):,} parents; the limit is {max_cells:,} (max_table_cells). "
            + advice,
        )
