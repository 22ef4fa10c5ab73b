"""Models, their versions, and what is reported about them."""

import unicodedata
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from app.db.pages import Listing, NamedListing
from app.db.search import Sought, Storable
from engine.errors import Notice
from engine.formats.document import GraphDocument
from engine.reports.report import Fit, Lineage, Metrics, Served
from engine.shapes import Body, Whole, optional


def _checked_name(name: str) -> str:
    allowed = name.isascii() and name.replace(".", "").replace("_", "").replace("-", "").isalnum()
    if not (allowed and name[0].isalpha() and len(name) <= 64):
        raise ValueError("should be 1 to 64 letters, digits, `.`, `_` and `-`, a letter first")
    return name


Name = Annotated[
    str,
    AfterValidator(_checked_name),
    Field(json_schema_extra={"pattern": "^[A-Za-z][A-Za-z0-9._-]{0,63}$"}, examples=["candy"]),
]


def _as_reference(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("should be a version's number, an alias or `latest`")
    return value


Reference = Annotated[
    Any,
    AfterValidator(_as_reference),
    Field(json_schema_extra={"type": ["integer", "string"]}, examples=[1, "latest"]),
]
"""A version's number, an alias or `latest`."""


class VersionReference(Body):
    model: Name
    version: Reference = "latest"


MOST_TAGS = 32


def _on_one_line(tag: str) -> str:
    if not tag.strip() or any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in tag):
        raise ValueError("should be text on one line, and not only spaces")
    return tag.strip()


Tag = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_on_one_line)]


class Notes(BaseModel):
    """What people say of a model or a version."""

    description: str | None = Field(None, examples=["Fitted on the spring's bags."])
    tags: list[str] = Field([], examples=[["reviewed"]])


class NotesChange(Body):
    """What is left out stays as it is. Null clears it."""

    description: Annotated[str, Field(max_length=4000), Storable] | None = Field(
        None, examples=["Fitted on the spring's bags."]
    )
    tags: Annotated[list[Tag], Field(max_length=MOST_TAGS)] | None = Field(
        None, description="In place of those that it has.", examples=[["reviewed"]]
    )


class _Tagged(BaseModel):
    tag: list[Tag] = Field(
        [], max_length=MOST_TAGS, description="Exactly this tag. Repeat it to require several."
    )


class ModelFilter(_Tagged, NamedListing):
    q: Sought | None = Field(
        None, description="Text in the name, the description or a tag, in any case."
    )


class VersionFilter(_Tagged, Listing):
    q: Sought | None = Field(None, description="Text in the description or a tag, in any case.")


class VersionSummary(Notes, Served):
    created_at: datetime
    aliases: list[str]
    method: str
    metrics: Metrics


class Version(Notes, Served):
    """Only its `description` and `tags` ever change."""

    created_at: datetime
    target: str | None = optional("What `classify` predicts unless it is told otherwise.")
    network: GraphDocument
    metrics: Metrics
    fit: Fit
    lineage: Lineage
    warnings: list[Notice]


class ModelSummary(Notes):
    name: str = Field(examples=["candy"])
    latest: int = Field(examples=[3])
    versions: int = Field(description="How many there are.", examples=[3])
    aliases: dict[str, int] = Field(examples=[{"production": 2}])
    created_at: datetime
    newest: VersionSummary = Field(description="The version `latest`, in brief.")


class AliasTarget(Body):
    version: Whole = Field(ge=1, lt=2**62, examples=[3])
    expected: Annotated[int, Field(strict=True, ge=1, lt=2**62)] | None = Field(
        None,
        description="The version that the alias must point to now, or null if it must not exist. "
        "Otherwise the answer is a 409. If left out, nothing is checked.",
        examples=[2],
    )


class Alias(Served):
    alias: str = Field(examples=["production"])


class KeyHolder(BaseModel):
    id: str = Field(description="The API key's id.", examples=["4c1f0a9be2d7"])
    name: str | None = Field(examples=["releases"])


class AliasChange(BaseModel):
    action: Literal["set", "move", "delete", "found"] = Field(
        description="`found`: it pointed there when the store began to keep a history."
    )
    version: int | None = Field(description="Where it pointed afterwards.", examples=[3])
    previous: int | None = Field(description="Where it pointed before.", examples=[2])
    at: datetime
    by: KeyHolder | None = Field(description="Null without keys, and for `found`.")


class HistoryListing(Listing):
    order: Literal["oldest", "newest"] = Field("newest", description="Which come first.")


class NodeCpd(Served, extra="allow"):
    """The node's `cpd`, whose other fields depend on its family, as in a network."""

    node: str = Field(examples=["Wrapper"])
    states: list[str] | None = Field(examples=[["red", "green"]])
    family: str = Field(examples=["table"])
    parents: list[str] = Field(examples=[["Flavor"]])


class EdgeInfluence(BaseModel):
    edge: tuple[str, str] = Field(examples=[["Flavor", "Wrapper"]])
    influence: float = Field(
        description="The mean total variation distance by which the child's distribution moves "
        "when the parent's value is drawn afresh: from 0 to 1. It is sampled, with a standard "
        "error below 0.01.",
        examples=[0.24],
    )


class Influences(Served):
    edges: list[EdgeInfluence] = Field(description="The strongest first.")
