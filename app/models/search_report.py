"""What a structure search adds to a version's `fit`."""

from pydantic import BaseModel

from app.http.shapes import optional


class EdgeConfidence(BaseModel):
    edge: tuple[str, str]
    p: float


class SearchReport(BaseModel):
    """Every field is left out for a version that no search made."""

    edge_confidence: list[EdgeConfidence] | None = optional()
