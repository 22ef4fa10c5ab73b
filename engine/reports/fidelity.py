"""How faithful a model's samples are to a table."""

from pydantic import BaseModel, Field

from engine.shapes import optional

PRIVACY = (
    "This is no privacy guarantee. Samples that copy no row can still reveal who is in the "
    "training data, and the model itself holds some of its values, such as each column's ends."
)


class Distance(BaseModel):
    distance: float = Field(description="From 0 to 1: total variation, or Kolmogorov's.")
    chance: float = Field(description="What a perfect model's would be, with so many rows.")


class ColumnFidelity(Distance):
    name: str
    outside: float = Field(description="Samples beyond the real range, or in an unseen state.")
    states: list[str] | None = optional()
    edges: list[float] | None = optional("Of a number's bins. The outer bins hold the tails too.")
    real: list[float] = Field(description="The share of each state or bin.")
    sampled: list[float]


class PairFidelity(Distance):
    """Each of the two is cut into at most six groups."""

    columns: tuple[str, str]
    real: float = Field(description="Their association, as Cramér's V.")
    sampled: float


class Distances(BaseModel):
    fifth_percentile: float
    median: float


class Nearness(BaseModel):
    copies: float = Field(description="The share of samples that equal a complete real row.")
    chance_copies: float = Field(description="The share of real rows that equal another.")
    sampled: Distances | None = Field(description="From a sample to its nearest real row.")
    real: Distances | None = Field(description="From a real row to its nearest other.")


class Fidelity(BaseModel):
    rows: int = Field(description="The real rows that were compared.")
    samples: int
    mean_column: Distance
    mean_pair: Distance | None
    columns: list[ColumnFidelity] = Field(description="The furthest beyond chance first.")
    pairs: list[PairFidelity] = Field(description="The furthest beyond chance, 200 at most.")
    nearness: Nearness
    privacy: str = PRIVACY
