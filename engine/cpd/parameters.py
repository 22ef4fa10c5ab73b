"""A CPD's parameters one by one, by label: what the parameter table lists and a diff compares."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from engine.cpd.documents import Json
from engine.variables import Variable

_NOT_PARAMETERS = frozenset({"given", "count", "counts", "alpha", "interval", "moments", "prior"})


class Parameter(NamedTuple):
    """One number of a CPD.

    given: the states of discrete parents under which it applies. state: the node's own.
    parent: the one whose effect it is. interval: 95%, credible. rows: the weight behind it.
    """

    name: str
    value: float
    given: Mapping[str, str] = MappingProxyType({})
    state: str | None = None
    parent: str | None = None
    interval: Sequence[float] | None = None
    rows: float | None = None

    @property
    def key(self) -> Hashable:
        """What identifies it, whatever the order of states and parents."""
        return self.name, frozenset(self.given.items()), self.state, self.parent


def parameters_in(
    document: Json, variable: Variable, parents: Sequence[Variable]
) -> Iterator[Parameter]:
    """Every number in a CPD's JSON form, for a family that does not list its own.

    An entry of `rows` lends its `given`, `count` and `interval` to its numbers. Below a field, a
    key that is a parent, that parent's state or the node's state goes to its own column, and
    any other joins the name: `layers.2.bias`.
    """
    by_name = {parent.name: parent for parent in parents}

    def below(at: Parameter, key: str) -> Parameter:
        if at.parent is None and key in by_name:
            return at._replace(parent=key)
        if at.parent and at.parent not in at.given and key in by_name[at.parent].states:
            return at._replace(given={**at.given, at.parent: key})
        if at.state is None and key in variable.states:
            return at._replace(state=key)
        return at._replace(name=f"{at.name}.{key}")

    def numbers(part: Any, interval: Any, at: Parameter) -> Iterator[Parameter]:
        if isinstance(part, dict):
            for key, inner in part.items():
                yield from numbers(inner, interval and interval.get(key), below(at, key))
        elif isinstance(part, list | tuple):
            for number, inner in enumerate(part):
                place = at._replace(name=f"{at.name}.{number + 1}")
                yield from numbers(inner, interval and interval[number], place)
        elif isinstance(part, int | float) and not isinstance(part, bool):
            yield at._replace(value=float(part), interval=interval)

    def fields(part: Json) -> Iterator[Parameter]:
        for name, value in part.items():
            if name == "rows" and all(isinstance(row, dict) and "given" in row for row in value):
                for row in value:
                    yield from fields(row)
            elif name not in _NOT_PARAMETERS:
                at = Parameter(name, 0.0, part.get("given", {}), rows=part.get("count"))
                yield from numbers(value, (part.get("interval") or {}).get(name), at)

    return fields(document)
