"""Dynamic networks on simulated series, beside the specialist for each task."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import dagfit
from benchmarks import harness

STATES, STEPS = 8, 1_000_000
MOST_LAG, STUDIES = 3, 6


def hidden_markov(series):
    rng = np.random.default_rng(0)
    states = np.cumsum(rng.integers(STATES, size=STEPS) * (rng.random(STEPS) < 0.05)) % STATES
    rows = rng.normal(0, 2, (STATES, 4))[states] + rng.normal(size=(STEPS, 4))
    return pd.DataFrame(rows, columns=[*"wxyz"]).assign(id=np.arange(STEPS) // (STEPS // series))


def seconds_of_an_em_step(path):
    """Between the progress reports of one fit, so the start is left out, as the peer's is."""
    graph = {
        "nodes": [{"name": "s", "latent": True, "states": [*map(str, range(STATES))]}],
        "edges": [["s", name] for name in "wxyz"],
        "lagged_edges": [["s", "s", 1]],
    }
    times = {}
    how = {"graph": graph, "sequence": "id", "restarts": 1, "max_iterations": 8, "tolerance": 0}
    dagfit.fit(
        path, "em", progress=lambda own: times.setdefault(own.step, time.perf_counter()), **how
    )
    return (times[8] - times[1]) / 7


def baum_welch():
    rows, ours = [], []
    with TemporaryDirectory() as folder:
        for series in (1, 10_000):
            hidden_markov(series).to_parquet(path := Path(folder, "table.parquet"))
            seconds, peak = harness.run_capped([sys.executable, "-m", __spec__.name, path], 900)
            theirs = float(harness.isolated(harness.PEERS / "with_hmmlearn.py", path, STATES))
            ours.append((own := float(seconds), theirs / own, peak))
            rows.append(
                [
                    f"{series:,}",
                    f"{own:.3f} s",
                    f"{theirs:.3f} s",
                    f"{theirs / own:.1f}",
                    f"{peak / 1e9:.2f} GB",
                ]
            )
    harness.print_table(["series", "an EM step", "hmmlearn's", "ratio", "peak"], rows)
    return (
        all(ratio >= 3 and peak < 1e9 for _, ratio, peak in ours) and ours[1][0] < 1.1 * ours[0][0]
    )


def state_space(transition, design):
    def normal(**slopes):
        return {"family": "gaussian", "rows": [{"intercept": 0, "coefficients": slopes, "sd": 1}]}

    hidden, seen = (
        [f"{kind}{at}" for at in range(len(own))]
        for kind, own in (("h", transition), ("y", design))
    )
    past = [f"{name}[t-1]" for name in hidden]
    nodes = [
        {
            "name": name,
            "latent": True,
            "initial": normal(),
            "cpd": normal(**dict(zip(past, row, strict=True))),
        }
        for name, row in zip(hidden, transition, strict=True)
    ]
    nodes += [
        {"name": n, "cpd": normal(**dict(zip(hidden, row, strict=True)))}
        for n, row in zip(seen, design, strict=True)
    ]
    edges = [[parent, child] for parent in hidden for child in seen]
    lagged = [[parent, child, 1] for parent in hidden for child in hidden]
    return dagfit.load({"nodes": nodes, "edges": edges, "lagged_edges": lagged}), hidden, seen


def kalman_smoother():
    """From a DataFrame to a DataFrame, beside statsmodels' lowest level, from array to array."""
    rows, rng, met = [], np.random.default_rng(0), True
    for size, columns, missing in [(1, 1, 0), (4, 4, 0), (4, 4, 0.1), (12, 8, 0), (12, 8, 0.1)]:
        transition, design = (
            0.9 * np.linalg.qr(rng.normal(size=(size, size)))[0],
            rng.normal(size=(columns, size)),
        )
        model, hidden, seen = state_space(transition, design)
        table = model.sample(100_000)[seen].mask(rng.random((100_000, columns)) < missing)
        found = model.smooth(table, targets=hidden)[[f"mean({name})" for name in hidden]]
        ours = harness.median_seconds(lambda: model.smooth(table, targets=hidden), 3)  # noqa: B023
        with TemporaryDirectory() as folder:
            np.savez(Path(folder, "model.npz"), transition=transition, design=design, rows=table)
            theirs = float(
                harness.isolated(harness.PEERS / "with_statsmodels.py", "smooth", folder)
            )
            np.testing.assert_allclose(found, np.load(Path(folder, "means.npy")), atol=1e-6)
        rows.append(
            [
                size,
                columns,
                f"{missing:.0%}",
                f"{ours:.2f} s",
                f"{theirs:.2f} s",
                f"{theirs / ours:.1f}",
            ]
        )
        met &= ours <= theirs
    harness.print_table(
        ["hidden", "observed", "missing", "100,000 steps", "statsmodels", "ratio"], rows
    )
    return met


def discrete_filter(steps=1000):
    rng, states = np.random.default_rng(0), [*"0123"]
    start, moves, *tables = (rng.dirichlet(np.ones(4), size) for size in (None, 4, 4, 4, 4))

    def table(parent, p):
        rows = zip(states, p.tolist(), strict=True)
        return {
            "rows": [
                {"given": {parent: s}, "p": dict(zip(states, own, strict=True))} for s, own in rows
            ]
        }

    initial = {"rows": [{"p": dict(zip(states, start, strict=True))}]}
    nodes = [{"name": "s", "latent": True, "initial": initial, "cpd": table("s[t-1]", moves)}]
    nodes += [{"name": name, "cpd": table("s", p)} for name, p in zip("abc", tables, strict=True)]
    model = dagfit.load(
        {"nodes": nodes, "edges": [["s", n] for n in "abc"], "lagged_edges": [["s", "s", 1]]}
    )
    cells = model.sample(steps)[[*"abc"]].astype(int)
    last = model.filter(cells, targets=["s"]).iloc[-1, :4]
    belief = start
    for step, row in enumerate(cells.to_numpy()):
        belief = belief @ moves if step else belief
        belief = belief * np.prod([p[:, cell] for p, cell in zip(tables, row, strict=True)], 0)
        belief = belief / belief.sum()
    np.testing.assert_allclose(last.astype(float), belief, atol=1e-12)
    ours = harness.median_seconds(lambda: model.filter(cells, targets=["s"]))
    given = {"start": start, "moves": moves, "emissions": dict(zip("abc", tables, strict=True))}
    with TemporaryDirectory() as folder:
        (path := Path(folder, "given.json")).write_text(
            json.dumps(given | {"cells": cells.to_dict("list")}, default=np.ndarray.tolist)
        )
        theirs = json.loads(harness.isolated(harness.PEERS / "with_pgmpy_dynamic.py", path))
    ratio, gap = theirs["seconds"] / ours, abs(last - theirs["last"]).max()
    row = [
        f"{steps:,}",
        f"{ours * 1e3:.1f} ms",
        f"{theirs['seconds']:.2f} s",
        f"{ratio:,.0f}",
        f"{gap:.0e}",
    ]
    harness.print_table(["steps filtered", "dagfit", "pgmpy", "ratio", "largest difference"], [row])
    return ratio >= 100


def linear_series(rng, size, steps):
    """Each variable has its own past, and there are 1.5 other edges for each, 30% within a step."""
    while True:
        slopes = np.zeros((MOST_LAG + 1, size, size))
        slopes[1] = np.diag(rng.uniform(0.2, 0.9, size))
        for _ in range(size * 3 // 2):
            lag, pair = (
                rng.integers(1, MOST_LAG + 1) * (rng.random() > 0.3),
                rng.choice(size, 2, replace=False),
            )
            slopes[lag, *(pair if lag else sorted(pair))] = rng.uniform(0.1, 0.5) * rng.choice(
                [-1, 1]
            )
        rows, within = (
            rng.normal(size=(steps + 200, size)) * rng.uniform(0.5, 2, size),
            np.linalg.inv(np.eye(size) - slopes[0]),
        )
        for t in range(MOST_LAG, len(rows)):
            rows[t] = (
                rows[t] + sum(rows[t - lag] @ slopes[lag] for lag in range(1, MOST_LAG + 1))
            ) @ within
        if abs(rows).max() < 100:
            order = rng.permutation(size)
            edges = np.argwhere(slopes[:, order][:, :, order])
            return rows[200:, order], {(int(a), int(b), int(lag)) for lag, a, b in edges if lag}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def lagged_edges():
    rows, met = [], True
    dagfit.fit(pd.DataFrame(linear_series(np.random.default_rng(1), 4, 200)[0]), time=True)
    for size, steps in [(5, 500), (10, 1000), (20, 2000)]:
        rng, ours = np.random.default_rng(size), []
        tables, truths = zip(
            *(linear_series(rng, size, steps) for _ in range(STUDIES)), strict=True
        )
        for table, true in zip(tables, truths, strict=True):
            began = time.perf_counter()
            found = dagfit.fit(
                pd.DataFrame(table), "structure", time=True, max_lag=MOST_LAG
            ).lagged_edges
            ours.append(
                [
                    f1({(int(a), int(b), lag) for a, b, lag in found}, true),
                    time.perf_counter() - began,
                ]
            )
        with TemporaryDirectory() as folder:
            np.save(path := Path(folder, "series.npy"), tables)
            runs = json.loads(harness.isolated(harness.PEERS / "with_tigramite.py", path, MOST_LAG))
        theirs = [
            [f1({*map(tuple, own["edges"])}, truths[at // 2]), own["seconds"]]
            for at, own in enumerate(runs)
        ]
        (score, seconds), levels = np.mean(ours, 0), np.reshape(theirs, (-1, 2, 2)).mean(0)
        ratio = levels[:, 1].min() / seconds
        rows.append(
            [
                size,
                f"{steps:,}",
                *(f"{x:.3f}" for x in (score, *levels[:, 0])),
                f"{seconds:.3f} s",
                f"{ratio:.0f}",
            ]
        )
        met &= score >= levels[:, 0].max() and ratio >= 10
    header = ["variables", "steps", "F1", "PCMCI+ at 0.01", "at 0.001", "a fit", "times as fast"]
    harness.print_table(header, rows)
    return met


if __name__ == "__main__":
    print(seconds_of_an_em_step(sys.argv[1]))
