"""An approximate answer is within its stated error of the exact one, or says not to trust it."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logsumexp

from engine.inference.analyses.reference_rows import ReferenceRows
from engine.inference.answers import Method, infer
from engine.inference.sampling import sample
from engine.questions.registry import QUESTIONS
from engine.variables import Variable
from tests.engine.inference.plain_inference import planned, table
from tests.engine.inference.small_networks import model_of
from tests.engine.networks import BYTES, discrete, random_network, with_gaps
from tests.laws.questions import CASES, model_and_options
from tests.question_kinds import ABOUT_CAUSES, ABOUT_SERIES

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

_MOST_ERRORS = 4.5
_GRID = np.linspace(-15, 15, 601)


def summed_over_every_gap(network, evidence):
    """ln p(evidence), P(a) and the mean of x, from the CPDs' densities on a grid of x."""
    states = network.layout.every_row()
    rows = states.take(np.arange(states.rows).repeat(len(_GRID)))
    rows.column("x")[:], rows.column("y")[:] = np.tile(_GRID, states.rows), evidence["y"]
    logs = sum(cpd.log_density(rows) for cpd in network.cpds.values())
    logs[rows.column("c") != network.layout.by_name["c"].states.index(evidence["c"])] = -np.inf
    p = np.exp(logs - logsumexp(logs))
    log_evidence = logsumexp(logs) + np.log(_GRID[1] - _GRID[0])
    return log_evidence, p @ (rows.column("a") == 0), p @ rows.column("x")


@pytest.mark.parametrize("evidence", [{"c": "yes", "y": 0.5}, {"c": "no", "y": 9.0}])
@pytest.mark.parametrize(("family", "way"), CASES)
def test_every_family_is_within_its_errors_of_a_plain_integral(family, way, evidence):
    model, options = model_and_options(family, way)
    network = model.engine_model.network
    answer = model.query(["a", "x"], evidence, quantiles=[], density=False, **options)

    def figures(of):
        return (
            of["log_evidence"],
            next(iter(of["marginals"]["a"].values())),
            of["moments"]["x"]["mean"],
        )

    errors = figures(answer["standard_error"]) if answer["method"] != "exact" else (0, 0, 0)
    gaps = np.subtract(figures(answer), summed_over_every_gap(network, evidence))
    assert answer.get("effective_sample_size", 100) >= 100
    assert (abs(gaps) <= _MOST_ERRORS * np.array(errors) + 1e-9).all()


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(("kind", "most_bytes"), [("likelihood_weighting", BYTES), ("auto", 8)])
def test_evidence_that_a_network_all_but_rules_out(kind, most_bytes, seed):
    rng = np.random.default_rng(seed)
    mild = random_network(rng, 12, 3, compact=True, zeros=True)
    row, powers = with_gaps(sample(mild, 1, rng), 0.65, rng), {}
    row.values[:] *= 3
    for name, cpd in ((name, cpd) for name, cpd in mild.cpds.items() if cpd.table):
        powers[name] = cpd.with_table(cpd.p**8 / (cpd.p**8).sum(1, keepdims=True))
    network, names = mild.with_cpds(powers), list(mild.nodes)
    soft = {"d2": rng.random(network.layout.by_name["d2"].size) ** 8} if seed % 2 else {}
    exact = infer(*planned(network), row, names, soft)
    found = infer(*planned(network, most_bytes), row, names, soft, Method(kind, 1000, seed))
    precision = found.sampled[0]
    assert precision.effective_sample_size >= 100
    assert found.log_evidence == approx(
        exact.log_evidence, abs=_MOST_ERRORS * precision.log_evidence
    )
    for name, errors in precision.posteriors.items():
        gaps = abs(found.posteriors[name] - exact.posteriors[name])[: len(errors), 0]
        assert (gaps <= _MOST_ERRORS * errors + 1e-12).all()


def a_needle():
    """Evidence that pins down the parity of every three neighbours, which no one cell reveals."""
    bits = [Variable(f"b{at}", ("0", "1")) for at in range(24)]
    odd = [[[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]][cell.bit_count() % 2] for cell in range(8)]
    rng = np.random.default_rng(0)
    checks = [
        table(discrete(f"p{at}"), [bits[each] for each in rng.permutation(24)[:3]], *odd)
        for at in range(24)
    ]
    roots = [table(bit, (), [0.5, 0.5]) for bit in bits]
    model = model_of([*roots, *checks], max_inference_bytes=16)
    return model, {check.name: "no" for check in checks}


def can_be_sampled():
    """`fidelity` draws without evidence, which is always exact, and `drift` infers nothing."""
    asked = (name for name, own in QUESTIONS.items() if "samples" in own.options.model_fields)
    return [
        name for name in asked if name not in ("fidelity", "drift", *ABOUT_SERIES, *ABOUT_CAUSES)
    ]


@pytest.mark.parametrize("route", can_be_sampled())
def test_an_answer_from_a_few_draws_says_so(route, monkeypatch):
    # Each row that anomalies are compared with would be sampled too, which takes seconds.
    monkeypatch.setattr(ReferenceRows, "_affordable", lambda *_: 4)
    model, evidence = a_needle()
    offered = {"evidence": evidence, "target": "b0", "candidates": ["b1"], "n": 3, "cells": 0}
    known = QUESTIONS[route].options.model_fields
    fields = {name: value for name, value in offered.items() if name in known}
    fields |= {"rows": [evidence]} if QUESTIONS[route].takes_rows else {}
    answer = model.ask(route, samples=100, **fields)
    assert answer["method"] == "likelihood_weighting"
    assert "few_effective_samples" in {warning["code"] for warning in answer["warnings"]}


def test_a_table_of_answers_says_so_in_the_row(tmp_path):
    model, evidence = a_needle()
    model.save_csv("likelihood", [evidence], tmp_path / "answer.csv", samples=100)
    assert "effective sample size" in pd.read_csv(tmp_path / "answer.csv")["warnings"][0]
