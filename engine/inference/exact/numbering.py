"""A network as flat arrays, made once, so that planning a question need not walk it in Python."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, chain, count
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine.arrays import Flags, Ints
from engine.cost import checkpoint
from engine.kernels.exact.elimination_program import Factors
from engine.kernels.exact.question_factors import Scopes, question_factors, relevant_families
from engine.network import Network
from engine.variables import Variable

_NO_SCOPES = Scopes(np.zeros(1, np.int64), np.zeros(0, np.int64))


class Product(NamedTuple):
    """The factors that an elimination multiplies.

    variables: for each of theirs, its place in `names`. watched: the cells whose posterior is
    wanted. table_cells: of the shared tables together.
    """

    factors: Factors
    variables: Ints
    watched: Ints
    table_cells: int
    names: Sequence[str]

    def name_of(self, variable: int) -> str:
        return self.names[self.variables[variable]]


class Numbering:
    """Numbers the nodes, parents first, and after them the helpers of their CPDs' factors.

    names: by number. plain: the nodes whose CPD is a table. untabled: those whose CPD offers none.
    helped: those whose tables are over helpers too.
    """

    def __init__(self, network: Network) -> None:
        self._nodes, variables = network.order, network.layout.by_name
        self.plain: set[str] = set()
        self.untabled: set[str] = set()
        self.helped: set[str] = set()
        helpers: dict[str, Variable] = {}
        tables: list[Sequence[str]] = []
        firsts = [0]
        for name in self._nodes:
            if (cpd := network.cpds[name]).table is not None:
                tables.append(cpd.member_names)
                self.plain.add(name)
            elif cpd.factors is None:
                self.untabled.add(name)
            else:
                checkpoint()
                tables += ([v.name for v in factor.variables] for factor in cpd.factors)
                members = (v for factor in cpd.factors for v in factor.variables)
                if own := {v.name: v for v in members if v.name not in variables}:
                    helpers |= own
                    self.helped.add(name)
            firsts.append(len(tables))
        self.names = [*self._nodes, *helpers]
        self._numbers = dict(zip(self.names, count()))
        self._families = self._scopes([(*network.parents[name], name) for name in self._nodes])
        self._firsts, self._tables = _ints(firsts), self._scopes(tables)
        numbered = (*map(variables.__getitem__, self._nodes), *helpers.values())
        self._sizes = _ints(len(variable.states) for variable in numbered)
        self._slots = _ints(network.layout.slots.get(name, -1) for name in self.names)

    @staticmethod
    def of(network: Network) -> "Numbering":
        if (found := _NUMBERINGS.get(network)) is None:
            found = _NUMBERINGS[network] = Numbering(network)
        return found

    def numbers(self, names: Iterable[str]) -> Ints:
        return _ints(map(self._numbers.__getitem__, names))

    def named(self, numbers: Ints) -> list[str]:
        return [*map(self.names.__getitem__, numbers.tolist())]

    def flags(self, names: Collection[str]) -> Flags:
        """For each node, whether it is one of `names`."""
        return np.frombuffer(bytes(map(names.__contains__, self._nodes)), np.bool_)

    def relevant(self, hidden: Flags, absent: Flags, asked: Iterable[str]) -> tuple[Ints, Ints]:
        """As `relevant_families`."""
        return relevant_families(*self._families, hidden, absent, self.numbers(asked))

    def product(
        self,
        hidden: Flags,
        open_nodes: Ints,
        tabled: Ints,
        given: Sequence[Sequence[Variable]],
        watch_given: bool,
        targets: Iterable[str],
    ) -> Product:
        """As `question_factors`. given: the scopes of the caller's factors."""
        scopes = self._scopes([[v.name for v in own] for own in given]) if given else _NO_SCOPES
        network = self._firsts, self._tables, self._sizes, self._slots
        found = question_factors(
            *network, hidden, open_nodes, tabled, scopes, watch_given, self.numbers(targets)
        )
        return Product(*found, self.names)

    def _scopes(self, scopes: Sequence[Sequence[str]]) -> Scopes:
        starts = _ints(accumulate(map(len, scopes), initial=0))
        return Scopes(starts, self.numbers(chain.from_iterable(scopes)))


_NUMBERINGS: WeakKeyDictionary[Network, Numbering] = WeakKeyDictionary()


def _ints(numbers: Iterable[int]) -> Ints:
    return np.array([*numbers], np.int64)
