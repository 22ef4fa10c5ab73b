"""What is to be fitted, and what every way of fitting returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

from engine.cpd.base import CPD, AnyFamily, Node
from engine.cpd.options import Prior
from engine.cpd.registry import family_of
from engine.data import Batch, Layout, Source
from engine.errors import InvalidInput, Notice, quoted
from engine.inference.exact.planning import Statistics
from engine.network import Network, check_nodes
from engine.steps import Steps

Families = Mapping[str, AnyFamily]


@dataclass(frozen=True, eq=False)
class Task:
    """The data's layout must be `layout`: the nodes' variables, in their order.

    earlier: by node, the statistics of rows that were seen before.
    most_bytes: the memory that an exact plan may take.
    """

    nodes: Sequence[Node]
    prior: Prior | None = None
    seed: int = 0
    most_bytes: int = 512 * 2**20
    earlier: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def layout(self) -> Layout:
        return Layout(node.variable for node in self.nodes)

    @cached_property
    def every_family(self) -> Families:
        check_nodes(self.nodes)
        return {
            node.name: family_of(node)(node, self.prior, self.earlier.get(node.name), self.seed)
            for node in self.nodes
        }

    @cached_property
    def families(self) -> Families:
        """Those of the nodes that are not fixed."""
        return {n: f for n, f in self.every_family.items() if not f.node.options.fixed}

    @property
    def latent(self) -> list[str]:
        return [node.name for node in self.nodes if node.options.latent]

    def network(self, cpds: Mapping[str, CPD]) -> Network:
        """The graph with `cpds`. Other nodes keep their own."""
        return Network.unchecked(
            node.with_cpd(cpds.get(node.name, node.cpd)) for node in self.nodes
        )


def initial_key(name: str) -> str:
    """That of a node's initial CPD, among families and statistics. No node's name holds a NUL."""
    return f"{name}\0initial"


def summarised(families: Families, batch: Batch) -> Statistics:
    return {name: family.summarise(batch.informing(name)) for name, family in families.items()}


def estimated(families: Families, statistics: Statistics) -> dict[str, CPD]:
    return {name: family.estimate(statistics[name]) for name, family in families.items()}


def assumptions(families: Families, network: Network, statistics: Statistics) -> list[Notice]:
    """What the families assumed in making the network's CPDs."""
    return unused_priors(families) + [
        replace(notice, node=notice.node if notice.node and name in network.nodes else name)
        for name, family in families.items()
        for notice in family.notices(network.cpds[name], statistics[name])
    ]


def unused_priors(families: Families) -> list[Notice]:
    return [
        Notice(
            "prior_not_used",
            f"The {family.node.family} family takes no prior, so {quoted(name)} was fitted by "
            "maximum likelihood.",
            node=name,
            option="prior",
        )
        for name, family in families.items()
        if family.prior is not None and not family.takes_prior
    ]


def unusable(node: str | None) -> InvalidInput:
    return InvalidInput(
        "unusable_model",
        f"The fitted parameters{f' of {quoted(node)}' if node else ''} are too large or too small "
        "to be stored and used. Give the numbers and weights in units that bring them nearer to 1.",
        node=node,
    )


class Filling(NamedTuple):
    """How a fit filled in missing cells. passes: over the rows. converged: to the best fit.

    every_row: if not, even the statistics of complete columns are scaled up from some rows.
    """

    passes: int
    converged: bool
    every_row: bool = True


@dataclass(frozen=True, eq=False)
class Fitted:
    """A log-likelihood is −∞ if a row is impossible, and NaN if it could not be computed.

    log_likelihood: of `network`, on the rows used. maximum_log_likelihood: without any prior.
    weight: that of the rows used. runs: the objective that each run of EM reached.
    from_whole_rows: every CPD's own statistics are those of the rows used, and of no others.
    filling: None if its statistics count observed cells alone.
    """

    network: Network
    log_likelihood: float
    maximum_log_likelihood: float
    rows_used: int
    weight: float
    prior: Prior | None = None
    trace: Sequence[float] = ()
    stopped: str | None = None
    runs: Sequence[float] = ()
    notices: Sequence[Notice] = ()
    from_whole_rows: bool = False
    filling: Filling | None = None

    @property
    def common_fields(self) -> dict[str, Any]:
        """Those that every fit has, for a subclass to start from."""
        return {own.name: getattr(self, own.name) for own in fields(Fitted)}

    @property
    def parameters(self) -> int:
        """Those that were fitted: a fixed node has none."""
        nodes, cpds = self.network.nodes, self.network.every_cpd
        return sum(cpd.parameter_count for cpd in cpds if not nodes[cpd.name].options.fixed)

    @property
    def bic(self) -> float:
        return self.maximum_log_likelihood - self.parameters / 2 * math.log(self.weight)

    @property
    def aic(self) -> float:
        return self.maximum_log_likelihood - self.parameters


Learner = Callable[[Task, Source], Steps[Fitted]]
