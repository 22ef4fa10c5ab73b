"""Random variables."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from json.encoder import encode_basestring

from engine.errors import InvalidInput, listing, quoted
from engine.labels import Matcher, canonical, is_number, label_of
from engine.transforms.transform import OTHER, Transform

MOST_STATES = 32_767
"""Codes are 16-bit."""


@dataclass(frozen=True)
class Variable:
    """A discrete variable with its state labels, or a continuous one, which has none.

    cuts: those of a binned number, whose state k holds cuts[k − 1] < x ≤ cuts[k].
    ordered: its states rise in the order given.
    transform: a number's, on whose scores Gaussian nodes are linear.
    mass_of: it is that number's companion, which tells whether it is at a point mass.
    lag: it is a node's value so many steps before, and is named as in `Rain[t-1]`.
    """

    name: str
    states: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    ordered: bool = False
    transform: Transform | None = None
    mass_of: str | None = None
    lag: int = 0

    @classmethod
    def companion_of(cls, number: "Variable", name: str) -> "Variable":
        assert number.transform is not None
        states = (OTHER, *map(label_of, number.transform.masses))
        return cls(name, states, mass_of=number.name)

    @classmethod
    def of_bins(cls, name: str, cuts: Iterable[float]) -> "Variable":
        cuts = tuple(float(cut) + 0.0 for cut in cuts)
        ends = ["-inf", *map(label_of, cuts)]
        closed = (f"({low}, {high}]" for low, high in pairwise(ends))
        return cls(name, (*closed, f"({ends[-1]}, inf)"), cuts)

    def __post_init__(self) -> None:
        if len(self.states) > MOST_STATES:
            raise InvalidInput(
                "too_many_states",
                f"{quoted(self.name)} has {len(self.states):,} states; the limit is "
                f"{MOST_STATES:,}. Merge its rare states or leave it out.",
                node=self.name,
            )
        uses = Counter(map(canonical, self.states))
        if repeated := [state for state, count in uses.items() if count > 1]:
            raise InvalidInput(
                "duplicate_state",
                f"{quoted(self.name)} lists the state {listing(repeated)} more than once.",
                node=self.name,
            )
        if self.cuts and (fault := self._fault_in_bins()):
            raise InvalidInput(
                "invalid_bins", f"The `bins` of {quoted(self.name)} {fault}.", node=self.name
            )

    def _fault_in_bins(self) -> str | None:
        if not all(low < high for low, high in pairwise([-math.inf, *self.cuts, math.inf])):
            return "must be cut points in rising order"
        if len(self.states) != len(self.cuts) + 1:
            return f"make {len(self.cuts) + 1:,} bins, but it has {len(self.states):,} states"
        if any(map(is_number, self.states)):
            return "may not have numbers for labels, which could be taken for raw values"
        return None

    def lagged(self, lag: int) -> "Variable":
        return replace(self, name=lagged_name(self.name, lag), lag=lag) if lag else self

    @property
    def node(self) -> str:
        """The name of the node whose value it is."""
        return self.name.rpartition("[")[0] if self.lag else self.name

    @property
    def binned(self) -> bool:
        return bool(self.cuts) or self.states == ("(-inf, inf)",)

    @cached_property
    def discrete(self) -> bool:
        return bool(self.states)

    @cached_property
    def size(self) -> int:
        return len(self.states)

    @property
    def masses(self) -> tuple[float, ...]:
        return self.transform.masses if self.transform else ()

    @property
    def whole(self) -> bool:
        """Whether it is a number that is drawn as integers."""
        return self.transform is not None and (self.transform.step or 0.5) % 1 == 0

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        """Its states as quantities, if every one is a number."""
        if not all(map(is_number, self.states)):
            return ()
        found = tuple(map(float, self.states))
        return found if len(set(found)) == len(found) and all(map(math.isfinite, found)) else ()

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.states)

    @cached_property
    def name_bytes(self) -> int:
        """As JSON."""
        return _json_bytes(self.name)

    @cached_property
    def state_bytes(self) -> int:
        """Of all its labels as JSON, each with a comma."""
        return sum(map(_json_bytes, self.states)) + self.size


def lagged_name(node: str, lag: int) -> str:
    return f"{node}[t-{lag}]" if lag else node


def _json_bytes(text: str) -> int:
    # orjson refuses half a surrogate pair, which a frame's label can hold.
    return len(encode_basestring(text).encode(errors="replace"))


def configurations(variables: Iterable[Variable]) -> int:
    """The number of joint states of the discrete ones among `variables`."""
    return math.prod(variable.size for variable in variables if variable.discrete)


def strides(variables: Sequence[Variable]) -> list[int]:
    """The step of each axis in a flat table whose last variable changes fastest."""
    steps = [1] * len(variables)
    for axis in range(len(variables) - 1, 0, -1):
        steps[axis - 1] = steps[axis] * variables[axis].size
    return steps
