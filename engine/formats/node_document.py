"""A node's JSON form, whose options and `cpd` are those of the families registered right now."""

import copy
import operator
from functools import lru_cache, reduce
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    Tag,
    create_model,
    field_validator,
)
from pydantic_core import CoreSchema, core_schema

from engine.annotations import ANNOTATION_FIELDS, NodeAnnotation
from engine.cpd.base import AnyFamily
from engine.cpd.documents import CpdDocument, Json, Label, Number
from engine.cpd.options import INDICATOR_STATES, NodeOptions, SharedOptions
from engine.cpd.registry import FAMILIES, can_model, option_fields
from engine.errors import quoted, suggestion
from engine.formats.transform_document import TransformDocument
from engine.timing.times import CALENDAR_STATES
from engine.transforms.fitting import Kind
from engine.transforms.transform import Transform
from engine.variables import Variable


class NodeDocument(NodeAnnotation, SharedOptions):
    """The fields that every node has. `parsed_node` reads one with a family's fields too."""

    name: Label = Field(examples=["Flavor"])
    states: Annotated[list[Label], Field(min_length=1)] | Literal["auto"] | None = Field(
        None,
        description="Default: those of `cpd`, or else of the data. `auto`, on a latent node: as "
        "many classes as the rows support.",
    )
    ordered: bool = Field(False, description="Its `states` rise in the order given.")
    transform: Kind | TransformDocument | None = Field(
        None, description="For a number: one to learn, or a fitted one."
    )
    mass_of: Label | None = Field(
        None, description="This node tells whether that number is at one of its point masses."
    )
    family: str | None = None
    bins: list[Number] | None = Field(
        None, max_length=1000, description="Cut points. A bin holds its upper end: `(12, 30]`."
    )
    cpd: CpdDocument | None = None
    initial: CpdDocument | None = None

    @field_validator("family")
    @classmethod
    def _known(cls, family: str | None) -> str | None:
        if family is not None and family not in FAMILIES:
            raise ValueError(f"there is no family {quoted(family)}. {suggestion(family, FAMILIES)}")
        return family

    def __reduce__(self) -> tuple[Any, ...]:
        """Its class may have been made at run time, and then cannot be found by name."""
        return parsed_node, ({name: getattr(self, name) for name in self.model_fields_set},)

    @property
    def is_a_column(self) -> bool:
        return not (self.latent or self.missingness_of or self.mass_of or self.calendar)

    @property
    def stated_family(self) -> str | None:
        return self.family or (self.cpd.family if self.cpd else None)

    @property
    def stated_continuous(self) -> bool:
        """Whether its family makes it continuous. One that takes both kinds needs a `cpd`."""
        if self.stated_states or self.bins is not None:
            return False
        if self.stated_family is None or self.transform is not None:
            return self.transform is not None
        family = FAMILIES[self.stated_family]
        return can_model(family, False) and (self.cpd is not None or not can_model(family, True))

    @property
    def stated_options(self) -> NodeOptions:
        fields = type(self).model_fields
        return NodeOptions(
            **{
                name: value
                for name, value in vars(self).items()
                if name not in _NOT_OPTIONS and value != fields[name].default
            }
        )

    @property
    def annotation(self) -> NodeAnnotation | None:
        fields = self.model_fields_set & ANNOTATION_FIELDS
        return NodeAnnotation(**{name: getattr(self, name) for name in fields}) if fields else None

    @property
    def stated_states(self) -> tuple[str, ...]:
        if self.states == "auto":
            return ("class 1", "class 2")  # Until a fit has counted them.
        default: tuple[str, ...] = INDICATOR_STATES if self.missingness_of else ()
        default = CALENDAR_STATES[self.calendar] if self.calendar else default
        named = (cpd.states() for cpd in (self.cpd, self.initial) if cpd)
        return tuple(self.states or dict.fromkeys(chain(*named)) or default)

    @property
    def transform_to_learn(self) -> Kind | None:
        """A logarithm that comes with a `cpd` is stated, and nothing is added to it."""
        if isinstance(self.transform, TransformDocument) or (self.transform == "log" and self.cpd):
            return None
        return self.transform

    @property
    def stated_variable(self) -> Variable:
        if self.bins is None:
            transform = None
            if isinstance(self.transform, TransformDocument):
                transform = self.transform.transform()
            elif self.transform and not self.transform_to_learn:
                transform = Transform()
            states = self.stated_states
            return Variable(self.name, states, (), self.ordered, transform, self.mass_of)
        binned = Variable.of_bins(self.name, self.bins)
        # The keys of a CPD have no order, so only `states` can rename bins.
        return Variable(self.name, self.stated_states, binned.cuts) if self.states else binned


_NOT_OPTIONS = NodeDocument.model_fields.keys() - SharedOptions.model_fields.keys()


def parsed_node(entry: Json | NodeDocument) -> NodeDocument:
    return entry if isinstance(entry, NodeDocument) else _current_model().model_validate(entry)


def _current_model() -> type[NodeDocument]:
    return _model_for(tuple(FAMILIES.items()))


@lru_cache(maxsize=4)
def _model_for(families: tuple[tuple[str, type[AnyFamily]], ...]) -> type[NodeDocument]:
    fields: dict[str, Any] = {}
    for option, declared in option_fields().items():
        takers = ", ".join(name for name, family in families if option in family.own_options)
        field = copy.copy(declared)
        field.description = f"{takers}: {declared.description or 'an option.'}"
        fields[option] = field.annotation, field
    names = ", ".join(name for name, _ in families)
    about_family = f"One of {names}. Default: by the column's kind."
    choices: Json = {"x-choices": [name for name, _ in families]}
    fields["family"] = str | None, Field(None, description=about_family, json_schema_extra=choices)
    branches: list[Any] = [
        Annotated[family.cpd_type.document_type(), Tag(f"<{name}>")] for name, family in families
    ]
    by_family = Discriminator(
        _tag_of,
        custom_error_type="unknown_family",
        custom_error_message=f"a CPD is an object whose family is one of {names}",
    )
    any_cpd: Any = Annotated[reduce(operator.or_, branches), by_family]
    fields["cpd"] = any_cpd | None, None
    about_initial = "Its CPD at a series' first step, and until its lagged parents have values."
    fields["initial"] = any_cpd | None, Field(None, description=about_initial)
    return create_model("NodeDocument", __base__=NodeDocument, __doc__="", **fields)


def _tag_of(cpd: Any) -> str:
    named = cpd.get("family", "table") if isinstance(cpd, dict) else getattr(cpd, "family", "")
    return f"<{named}>"


class _OfRegisteredFamilies:
    """Defers a field's validation, serialisation and JSON schema to the current model."""

    def __get_pydantic_core_schema__(self, source: Any, _: GetCoreSchemaHandler) -> CoreSchema:
        by_own_class = core_schema.simple_ser_schema("any")
        return core_schema.no_info_plain_validator_function(parsed_node, serialization=by_own_class)

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        # Only a schema inside another is entered among the definitions and referred to.
        inside = core_schema.list_schema(_current_model().__pydantic_core_schema__)
        return handler(inside)["items"]


if TYPE_CHECKING:
    AnyNodeDocument = NodeDocument
else:
    # Not `NodeDocument`, which an OpenAPI document would then describe beside the current model.
    AnyNodeDocument = Annotated[Any, _OfRegisteredFamilies()]
