"""Every family, by the name that documents give it. `register` adds one, at any time."""

import sys
from functools import cache
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from engine.annotations import ANNOTATION_FIELDS
from engine.cpd.additive.family import AdditiveFamily
from engine.cpd.base import AnyFamily, Node
from engine.cpd.gaussian import GaussianFamily
from engine.cpd.logistic import LogisticFamily
from engine.cpd.neural import NeuralFamily
from engine.cpd.noisy_or import NoisyOrFamily
from engine.cpd.options import FAMILY_OPTION_DEFAULTS, SHARED_OPTIONS
from engine.cpd.table import TableFamily
from engine.errors import InvalidInput, quoted, suggestion
from engine.variables import Variable

F = TypeVar("F", bound=type[AnyFamily])

FAMILIES: dict[str, type[AnyFamily]] = {}
DEFAULT_FAMILIES = "table", "gaussian"

_NODE_FIELDS = SHARED_OPTIONS | ANNOTATION_FIELDS
_NODE_FIELDS |= {"name", "states", "family", "bins", "cpd", "parents", "table"}
_NODE_FIELDS |= {"ordered", "transform", "mass_of", "initial"}


def register(family: F) -> F:
    """Make a family known to fits, documents and stores under the `family` of its `cpd_type`.

    It holds for this process. It returns the family, so it can decorate the class.
    """
    name = family.cpd_type.family
    if FAMILIES.get(name, family) is not family:
        raise ValueError(f"A family is already named {name!r}. Unregister it first.")
    fields, known = family.options_type.model_fields, option_fields()
    for option, field in fields.items():
        if option in _NODE_FIELDS or _meaning(known.get(option, field)) != _meaning(field):
            raise ValueError(f"The option {option!r} of {name!r} means something else on a node.")
        if field.is_required():
            raise ValueError(f"The option {option!r} of {name!r} needs a default.")
    FAMILIES[name] = family
    FAMILY_OPTION_DEFAULTS.update({option: _default(field) for option, field in fields.items()})
    return family


def unregister(name: str) -> None:
    del FAMILIES[name]
    for option in FAMILY_OPTION_DEFAULTS.keys() - option_fields():
        del FAMILY_OPTION_DEFAULTS[option]


def option_fields() -> dict[str, FieldInfo]:
    """Every family's options. Families that share a name share its type and its default."""
    models = (family.options_type for family in FAMILIES.values())
    return {name: field for model in models for name, field in model.model_fields.items()}


def _default(field: FieldInfo) -> Any:
    return field.get_default(call_default_factory=True)


def _meaning(field: FieldInfo) -> tuple[Any, ...]:
    return field.annotation, field.metadata, _default(field)


def family_of(node: Node) -> type[AnyFamily]:
    if node.family not in FAMILIES:
        raise InvalidInput(
            "unknown_family",
            f"{quoted(node.name)} has the family {quoted(node.family)}, which is not registered. "
            + suggestion(node.family, FAMILIES),
            node=node.name,
            option="family",
        )
    return FAMILIES[node.family].for_node(node)


def default_family(variable: Variable) -> str:
    """The family of a node that names none, and of every node that a search finds."""
    of_labels, of_numbers = DEFAULT_FAMILIES
    return of_labels if variable.discrete else of_numbers


@cache
def can_model(family: type[AnyFamily], discrete: bool) -> bool:
    """Whether the family takes a discrete node, or a continuous one, by its own `check`."""
    variable = Variable("node", ("no", "yes") if discrete else ())
    try:
        family.check(Node(variable, (), family.cpd_type.family), sys.maxsize)
    except InvalidInput:
        return False
    return True


for _built_in in (
    TableFamily,
    GaussianFamily,
    LogisticFamily,
    NoisyOrFamily,
    NeuralFamily,
    AdditiveFamily,
):
    register(_built_in)
