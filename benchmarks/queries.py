"""One exact query at a time. The sides must agree on the probability of a target's first state."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks import harness
from benchmarks.comparison import Comparison, bif, duration
from benchmarks.harness import Bench
from engine.inference.answers import infer
from engine.limits import Limits
from engine.model import Model
from engine.network import Network
from engine.network_files import read_model
from engine.questions.evidence import evidence_row
from engine.questions.options import QueryOptions
from engine.questions.query import query

NETWORKS = ("alarm", "hepar2", "andes", "pathfinder", "pigs")
WIDE_NETWORKS = ("munin1",)
QUERIES, OBSERVATIONS = 20, 10
_REPEATS = 151
"""A second or more, as for a peer: a moment's noise must not decide the median."""

Question = tuple[str, dict[str, str]]
"""A target, and the evidence."""


def run(bench: Bench) -> Iterator[Comparison]:
    for name in NETWORKS:
        network = harness.network(name)
        work = f"{name}, {OBSERVATIONS} observations"
        yield from _compared(bench, name, _random_questions(network), work, _REPEATS)
    for name in WIDE_NETWORKS:
        network = harness.network(name)
        work = f"{name}, every leaf observed"
        yield from _compared(bench, name, [_root_given_leaves(network)], work, 3)


def _sampled_rows(network: Network, count: int) -> list[dict[str, str]]:
    drawn = harness.sampled(network, count)
    return [
        {v.name: v.states[code] for v, code in zip(drawn.variables, codes, strict=True)}
        for codes in drawn.codes.T.tolist()
    ]


def _random_questions(network: Network) -> list[Question]:
    rng, names, questions = np.random.default_rng(0), list(network.nodes), []
    for row in _sampled_rows(network, QUERIES):
        target, *seen = (names[at] for at in rng.permutation(len(names))[: 1 + OBSERVATIONS])
        questions.append((target, {name: row[name] for name in seen}))
    return questions


def _root_given_leaves(network: Network) -> Question:
    [row] = _sampled_rows(network, 1)
    return network.order[0], {name: row[name] for name in row if not network.children[name]}


def _compared(
    bench: Bench,
    name: str,
    questions: Sequence[Question],
    work: str,
    repeats: int,
) -> Iterator[Comparison]:
    """From labels to labels on both sides. A copy of a `Model` has no plans.

    It shares the network's numbering, as a peer's engine is built beforehand.
    """

    file = bif(bench.folder, name)
    imported, _ = read_model(file.read_bytes(), Limits())

    asked = [QueryOptions(targets=[t], evidence=seen, method="exact") for t, seen in questions]

    def answers(model: Model) -> list[float]:
        marginals = (own for each in asked for own in query(model, each)["marginals"].values())
        return [next(iter(by_state.values())) for by_state in marginals]

    rows = [(evidence_row(imported, seen, False)[0], [target]) for target, seen in questions]

    def coded_answers(model: Model) -> None:
        for row, targets in rows:
            infer(model.network, model.planner, row.take(slice(None)), targets)

    def seconds_each(ask: Callable[[Model], object], model: Model | None = None) -> float:
        total = harness.median_seconds(lambda: ask(model or replace(imported)), repeats)
        return total / len(questions)

    answer = answers(planned := replace(imported))
    repeated, coded = seconds_each(answers, planned), duration(seconds_each(coded_answers))
    title = f"The first query of a shape, {work} (engine; {coded} without coding its labels)"
    first = Comparison(title, seconds_each(answers), 1)
    (path := bench.folder / "questions.json").write_text(json.dumps(questions))
    for peer in "pyAgrum", "pgmpy":
        first.beside(peer, ["query", file, path], answer, cap=60)
    yield first
    yield replace(first, work=f"A repeated query, {work}", seconds=repeated, notes=["as above"])
