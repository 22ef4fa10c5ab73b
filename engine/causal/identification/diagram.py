"""A causal diagram: a directed acyclic graph, some of whose nodes are never measured."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from engine.cost import checkpoint
from engine.graph.dag import Parents, children_of, topological_order, with_ancestors
from engine.graph.walks import reachable
from engine.network import Network

Nodes = frozenset[str]


def reached(
    links: Mapping[str, Iterable[str]], starts: Iterable[str], within: Collection[str]
) -> Nodes:
    """The starts, and all that `links` lead to from them without leaving `within`."""
    return frozenset(reachable(starts, lambda at: (own for own in links[at] if own in within)))


@dataclass(frozen=True, eq=False)
class Diagram:
    """A causal DAG with latent nodes, and what identification needs to know of it."""

    parents: Parents
    hidden: Nodes = frozenset()

    @classmethod
    def of(cls, network: Network) -> "Diagram":
        """A number and the companion that tells its point masses are one variable."""
        owner = {name: node.variable.mass_of or name for name, node in network.nodes.items()}
        parents: dict[str, set[str]] = {name: set() for name in sorted({*owner.values()})}
        for name, its in network.parents.items():
            parents[owner[name]] |= {owner[parent] for parent in its} - {owner[name]}
        hidden = frozenset(name for name in parents if network.nodes[name].options.latent)
        return cls({name: sorted(its) for name, its in parents.items()}, hidden)

    @cached_property
    def children(self) -> Parents:
        return children_of(self.parents)

    @cached_property
    def order(self) -> list[str]:
        """The measured nodes, causes first."""
        return [name for name in topological_order(self.parents) if name not in self.hidden]

    def ancestors(self, names: Iterable[str]) -> Nodes:
        """With the nodes themselves, as in `descendants`."""
        return frozenset(with_ancestors(self.parents, names))

    def descendants(self, names: Iterable[str]) -> Nodes:
        return frozenset(with_ancestors(self.children, names))

    def above(self, names: Iterable[str]) -> "Diagram":
        """The part that can bear on those nodes: their ancestors."""
        kept = self.ancestors(names)
        return Diagram({n: its for n, its in self.parents.items() if n in kept}, self.hidden & kept)

    def cut(self, into: Collection[str] = (), out_of: Collection[str] = ()) -> "Diagram":
        """Without the edges into some nodes, and out of others."""
        parents = {
            name: [] if name in into else [own for own in its if own not in out_of]
            for name, its in self.parents.items()
        }
        return Diagram(parents, self.hidden)

    @cached_property
    def _behind(self) -> dict[str, Nodes]:
        """By measured node: the hidden ones with a path to it that passes no measured one."""
        return {name: reached(self.parents, [name], self.hidden) - {name} for name in self.order}

    @cached_property
    def causes(self) -> dict[str, Nodes]:
        """By measured node: its measured parents, directly or through hidden nodes."""
        return {
            name: frozenset(p for own in (name, *behind) for p in self.parents[own]) - self.hidden
            for name, behind in self._behind.items()
        }

    @cached_property
    def _sharing(self) -> dict[str, list[str]]:
        """Measured nodes and the hidden ones behind them, each to the other."""
        links: dict[str, list[str]] = {name: [] for name in self.parents}
        for name, behind in self._behind.items():
            for own in behind:
                links[name].append(own)
                links[own].append(name)
        return links

    def district(self, name: str, among: Iterable[str] | None = None) -> Nodes:
        """The nodes that a chain of hidden common causes joins to it, through those `among`."""
        checkpoint()
        within = self.parents if among is None else self.hidden.union(among)
        return reached(self._sharing, [name], within) - self.hidden

    @cached_property
    def pillows(self) -> dict[str, list[str]]:
        """By measured node: the earlier ones that make it independent of all other earlier ones.

        They are its district so far, and that district's causes (Tian and Pearl, 2002).
        """
        found = {}
        for at, name in enumerate(self.order):
            joined = self.district(name, self.order[:at]) if self._behind[name] else {name}
            found[name] = sorted(set(joined).union(*(self.causes[own] for own in joined)) - {name})
        return found
