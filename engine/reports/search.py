"""What a structure search adds to a version's `fit`."""

from typing import Self

from pydantic import BaseModel, Field

from engine.graph.dag import edges
from engine.graph.pag import ARROW, Mark
from engine.shapes import optional
from engine.structure.discover import Discovery
from engine.structure.options import Edge, GraphPosterior, MarkedEdge, SearchOptions
from engine.structure.scores import PENALISED


class EdgeStrength(BaseModel):
    edge: Edge = Field(examples=[["A", "B"]])
    score: float = Field(description="What the graph's score loses without this edge.")


class EdgeProbability(BaseModel):
    edge: Edge = Field(examples=[["A", "B"]])
    p: float = Field(description="The share of the graphs with this edge, this way round.")


class EdgeConfidence(BaseModel):
    """One pair of nodes, written the way round that it more often is."""

    edge: Edge = Field(examples=[["A", "B"]])
    p: float = Field(description="The share of the graphs that join the pair.", examples=[0.97])
    direction: float = Field(description="The share of those that have it this way round.")


class AveragedGraph(BaseModel):
    """A graph document, which another job can take as its `graph`."""

    nodes: list[dict[str, str]] = Field(examples=[[{"name": "A"}, {"name": "B"}]])
    edges: list[Edge]
    lagged_edges: list[tuple[str, str, int]] | None = optional()


class GraphSample(BaseModel):
    """Graphs drawn from their posterior."""

    chains: int
    samples: int = Field(description="From each chain.")
    r_hat: float = Field(description="The largest split R̂, of the score or of an edge.")
    standard_error: float = Field(description="The largest, of an edge's probability.")
    converged: bool
    edges: list[EdgeProbability] = Field(description="The most probable first.")
    graphs: list[list[Edge]] = Field(description="The edges of a few draws, evenly spaced.")

    @classmethod
    def of(cls, posterior: GraphPosterior) -> Self:
        ranked = sorted(posterior.edges.items(), key=lambda item: (-item[1], item[0]))
        return cls(**vars(posterior) | {"edges": [{"edge": e, "p": p} for e, p in ranked]})


class PagEdge(BaseModel):
    edge: Edge = Field(examples=[["A", "B"]])
    marks: tuple[Mark, Mark] = Field(
        description="At each end. An `arrow` is at a node that is no cause of the other, a "
        "`tail` at one that is, and a `circle` at one that may be."
    )

    @property
    def marked(self) -> MarkedEdge:
        return MarkedEdge(*self.edge, *self.marks)


class SearchReport(BaseModel):
    """Every field is left out for a version that no search made."""

    algorithm: str | None = optional()
    score: str | None = optional(
        "The score that `metrics.score`, `trace` and `edge_strength` are in. For `bge` the last "
        "two are in `bge_standardised`, which the search maximises."
    )
    penalty: float | None = optional("The factor on that score's penalty, unless it is 1.")
    unoriented: list[Edge] | None = optional(
        "The edges that some equivalent graph has the other way round."
    )
    edge_strength: list[EdgeStrength] | None = optional("The strongest first.")
    edge_confidence: list[EdgeConfidence] | None = optional(
        "From `bootstrap`, or else from mcmc's samples. The surest first."
    )
    replicates: int | None = optional("Those of `bootstrap` that were finished.")
    averaged_graph: AveragedGraph | None = optional()
    posterior: GraphSample | None = optional()
    pag: list[PagEdge] | None = optional("fci's partial ancestral graph.")


def search_report(discovery: Discovery, options: SearchOptions) -> SearchReport:
    report = SearchReport(
        algorithm=options.algorithm,
        score=options.score,
        penalty=options.penalty if options.penalty != 1 and options.score in PENALISED else None,
        unoriented=list(discovery.unoriented),
        edge_strength=[EdgeStrength(edge=e, score=s) for e, s in discovery.strengths.items()],
        replicates=discovery.replicates or None,
    )
    if discovery.confidence is not None:
        report.edge_confidence = [EdgeConfidence(**c._asdict()) for c in discovery.confidence]
    if discovery.averaged is not None:
        known, pairs = discovery.searched.batch.layout.by_name, sorted(edges(discovery.averaged))
        linked = {parent for parent, _ in pairs}
        kept = (n for n in discovery.found.parents if n in linked or n not in options.roots)
        report.averaged_graph = AveragedGraph(
            nodes=[{"name": name} for name in kept if not known[name].lag],
            edges=[edge for edge in pairs if not known[edge[0]].lag],
            lagged_edges=[(known[p].node, c, known[p].lag) for p, c in pairs if known[p].lag]
            or None,
        )
    if discovery.found.posterior is not None:
        report.posterior = GraphSample.of(discovery.found.posterior)
    if (pag := discovery.found.pag) is not None:
        report.pag = [PagEdge(edge=(a, b), marks=(at_a, at_b)) for a, b, at_a, at_b in pag]
        certain = {(own.a, own.b) for own in pag if own.at_b == ARROW and own.at_a != ARROW}
        report.unoriented = sorted({*edges(discovery.found.parents)} - certain)
    return report
