"""What changed between two versions."""

from pydantic import BaseModel, Field

from app.models.loaded import Loaded
from engine.questions import diff as networks


class _Versions(BaseModel, validate_by_name=True):
    model: str
    from_: int = Field(validation_alias="from", serialization_alias="from")
    to: int


class Diff(networks.NetworkDiff, _Versions):
    pass


def diff(old: Loaded, new: Loaded) -> Diff:
    changes = networks.diff(old.network, new.network)
    return Diff(model=old.model, from_=old.version, to=new.version, **dict(changes))
