"""What a version says of its latent nodes: how many states were tried, and what each one means."""

from pydantic import BaseModel, Field

from engine.learn.class_count import Counted
from engine.network import Network
from engine.series.descriptions import state_profiles
from engine.shapes import Figure, optional


class ClassCount(BaseModel):
    states: dict[str, int] = Field(description="By latent node.")
    log_likelihood: Figure
    parameters: int
    bic: Figure = Field(description="The greatest wins.")
    collapsed: bool = Field(description="A class shrank onto a few equal values, so it lost.")
    chosen: bool


class TraitReport(BaseModel):
    column: str
    state: str | None = optional("A label's. The figures are then its probabilities, else means.")
    in_class: float
    overall: float
    divergence: float = Field(description="Kullback-Leibler, in nats.")


class ClassProfile(BaseModel):
    state: str
    share: float
    rows: float = Field(description="That share of the rows' weight.")
    traits: list[TraitReport] = Field(description="The columns that set it apart most.")


def class_counts(fitted: Counted) -> list[ClassCount]:
    sizes = {name: fitted.network.layout.by_name[name].size for name in fitted.tried[0].states}
    return [ClassCount(**own._asdict(), chosen=own.states == sizes) for own in fitted.tried]


def described_classes(
    network: Network, weight: float, most_bytes: int
) -> dict[str, list[ClassProfile]]:
    return {
        name: [
            ClassProfile(
                state=state,
                share=share,
                rows=share * weight,
                traits=[TraitReport(**trait._asdict()) for trait in traits],
            )
            for state, share, traits in profiles
        ]
        for name, profiles in state_profiles(network, most_bytes)
    }
