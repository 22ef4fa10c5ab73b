"""How often 95% intervals cover the truth, in simulation.

`python -m benchmarks.coverage [REPLICATES [CASE ...]]` prints the first table of docs/intervals.md.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import dagfit

Rng = np.random.Generator
Json = dict[str, Any]

KEY = ["node", "given", "parameter", "state", "parent"]
_UNIFORM = {"kind": "uniform"}


def _table(name: str, parents: list[str], yes: list[float]) -> Json:
    givens = (dict(zip(parents, states, strict=True)) for states in _states(len(parents)))
    rows = [{"given": g, "p": {"n": 1 - p, "y": p}} for g, p in zip(givens, yes, strict=True)]
    return {"name": name, "states": ["n", "y"], "cpd": {"family": "table", "rows": rows}}


def _states(parents: int) -> list[list[str]]:
    return [["ny"[at] for at in places] for places in np.ndindex((2,) * parents)]


def _gaussian(name: str, *rows: tuple[Json, float, Json, float]) -> Json:
    fields = "given", "intercept", "coefficients", "sd"
    named = [dict(zip(fields, row, strict=True)) for row in rows]
    return {"name": name, "cpd": {"family": "gaussian", "rows": named}}


CHAIN: Json = {
    "nodes": [
        _table("A", [], [0.4]),
        _table("B", ["A"], [0.2, 0.7]),
        _table("C", ["B"], [0.3, 0.9]),
    ],
    "edges": [["A", "B"], ["B", "C"]],
}
LATENT: Json = {
    "nodes": [
        _table("H", [], [0.4]),
        *(_table(name, ["H"], [0.15 + at / 20, 0.8]) for at, name in enumerate("ABC")),
    ],
    "edges": [["H", name] for name in "ABC"],
}
LINEAR: Json = {
    "nodes": [
        _gaussian("A", ({}, 1, {}, 2)),
        _gaussian("B", ({}, -1, {"A": 0.5}, 1)),
        _gaussian("C", ({}, 0, {"B": 2}, 1.5)),
    ],
    "edges": [["A", "B"], ["B", "C"]],
}
MIXED: Json = {
    "nodes": [
        _table("A", [], [0.4]),
        _gaussian("B", ({"A": "n"}, 0, {}, 1), ({"A": "y"}, 3, {}, 2)),
        _gaussian("C", ({"A": "n"}, 0, {"B": 1}, 0.5), ({"A": "y"}, 1, {"B": -1}, 5)),
    ],
    "edges": [["A", "B"], ["A", "C"], ["B", "C"]],
}


def _groups(count: int) -> Json:
    rng, states = np.random.default_rng(0), [f"g{at}" for at in range(count)]
    uniform = {"family": "table", "rows": [{"p": dict.fromkeys(states, 1 / count)}]}
    rows = (({"A": g}, rng.normal(), {"B": rng.normal(1, 0.5)}, 1.0) for g in states)
    nodes = [{"name": "A", "states": states, "cpd": uniform}, _gaussian("B", ({}, 0, {}, 1))]
    return {"nodes": [*nodes, _gaussian("C", *rows)], "edges": [["A", "C"], ["B", "C"]]}


def blanked(frame: pd.DataFrame, rng: Rng, **shares: float) -> pd.DataFrame:
    gaps = {name: rng.random(len(frame)) < shares.get(name, 0) for name in frame}
    return frame.mask(pd.DataFrame(gaps, frame.index))


def _gaps(**shares: float) -> Callable[[pd.DataFrame, Rng], pd.DataFrame]:
    return lambda frame, rng: blanked(frame, rng, **shares)


def _where_c_is_high(frame: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    hidden = rng.random(len(frame)) < np.where(frame["C"] > 0, 0.9, 0.2)
    return frame.assign(B=frame["B"].mask(hidden))


@dataclass(frozen=True)
class Case:
    """then: the fields of an update on as many rows again, with `later` gaps."""

    title: str
    truth: Json
    rows: int
    gaps: Callable[[pd.DataFrame, Rng], pd.DataFrame]
    method: str = "em"
    fields: Json = field(default_factory=dict)
    then: Json | None = None
    evidence: Json = field(default_factory=dict)

    def fitted(self, frame: pd.DataFrame, rng: Rng) -> dagfit.Model:
        edges, fields = self.truth["edges"], dict(self.fields)
        nodes = [{k: v for k, v in node.items() if k != "cpd"} for node in self.truth["nodes"]]
        if self.truth is LATENT:
            # From the truth, so that the hidden states keep their names.
            nodes = [node | {"latent": node["name"] == "H"} for node in self.truth["nodes"]]
        if self.method == "structure":
            fields |= {"required": edges, "max_parents": 1, "tiers": [["A"], ["B"], ["C"]]}
        else:
            fields["graph"] = {"nodes": nodes, "edges": edges}
        if "weights" in fields:
            frame = frame.assign(w=rng.lognormal(0, 0.7, len(frame)))
        model = dagfit.fit(
            self.gaps(frame[: self.rows], rng), self.method, progress=False, **fields
        )
        if self.then is None:
            return model
        return model.update(self.gaps(frame[self.rows :], rng), progress=False, **self.then)


_ALL = _gaps(A=0.4, B=0.4, C=0.4)
_SAMPLED = {"weights": "w", "weight_kind": "sampling"}
CASES = {
    "child": Case(
        "Tables, 90% of a leaf missing", CHAIN, 1000, _gaps(C=0.9), fields={"prior": _UNIFORM}
    ),
    "parent": Case("Tables, 90% of the middle node missing", CHAIN, 1000, _gaps(B=0.9)),
    "small": Case("Tables, 40% of all cells missing", CHAIN, 100, _ALL, evidence={"A": "y"}),
    "latent": Case(
        "A latent class with three signs", LATENT, 1000, lambda f, _: f.drop(columns="H")
    ),
    "linear": Case("Gaussians, 40% of all cells missing", LINEAR, 200, _ALL, evidence={"A": 3}),
    "few": Case("Gaussians, 40% of all cells missing", LINEAR, 40, _ALL, evidence={"A": 3}),
    "at_random": Case("Gaussians, missing by their child's value", LINEAR, 500, _where_c_is_high),
    "mixed": Case("Gaussians under a table, 40% missing", MIXED, 400, _ALL),
    "search": Case("Tables, 40% missing", CHAIN, 300, _ALL, "structure"),
    "linear_search": Case("Gaussians, 40% missing", LINEAR, 300, _ALL, "structure"),
    "sgd": Case("Tables, 40% missing", CHAIN, 500, _ALL, "sgd"),
    "weights": Case("Tables, 40% missing, sampling weights", CHAIN, 500, _ALL, fields=_SAMPLED),
    "update": Case("Tables, 80% of the middle node missing", CHAIN, 500, _gaps(B=0.8), then={}),
    "linear_update": Case("Gaussians, 40% missing", LINEAR, 200, _ALL, then={}),
    "decay": Case("The same, with a `decay` of 0.5", LINEAR, 200, _ALL, then={"decay": 0.5}),
    "thin": Case("100 regressions on complete rows", _groups(100), 300, _gaps(), "bayesian"),
}


class Coverage(NamedTuple):
    """Shares of intervals: of the parameters' and the answers' that cover, of all that hold."""

    parameters: float
    answers: float
    holding: float


def coverage(case: Case, replicates: int, draws: int = 200) -> Coverage:
    """The answer is `C`'s: a probability, or a mean and an sd."""
    truth, rng = dagfit.load(case.truth), np.random.default_rng(1)
    true_values = truth.parameters().set_index(KEY)["value"]
    true_answer = _answer(truth.query(["C"], evidence=case.evidence))
    rows = case.rows * (1 if case.then is None else 2)
    parameters, answers, holding = [], [], []
    for seed in range(replicates):
        with warnings.catch_warnings(action="ignore", category=dagfit.DagfitWarning):
            model = case.fitted(truth.sample(rows, seed=seed), rng)
            asked = model.query(["C"], evidence=case.evidence, intervals={"draws": draws})
        table = model.parameters().set_index(KEY)
        table["truth"] = true_values
        parameters += table.dropna(subset="truth").eval("low <= truth <= high").tolist()
        holding += table.eval("low <= value <= high").tolist()
        for name, (low, high) in asked["intervals"]["C"].items():
            answers.append(low <= true_answer[name] <= high)
            holding.append(low <= _answer(asked)[name] <= high)
    return Coverage(*(float(np.mean(each)) for each in (parameters, answers, holding)))


def _answer(asked: Json) -> dict[str, float]:
    return (asked["marginals"] | asked["moments"])["C"]


def main() -> None:
    replicates, *names = sys.argv[1:] or ["400"]
    print("| case | rows | method | parameters | answers |\n|---|---|---|---|---|")
    for case in (CASES[name] for name in names or CASES):
        found = coverage(case, int(replicates))
        assert found.holding == 1, case.title
        method = f"`{case.method}`" + ("" if case.then is None else ", `update`")
        figures = f"{found.parameters:.1%} | {found.answers:.1%}"
        print(f"| {case.title} | {case.rows:,} | {method} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
