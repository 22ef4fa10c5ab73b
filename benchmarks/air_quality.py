"""`joint` on AirQualityUCI.csv as it is published: filling gaps and forecasting its last fifth."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import gmean

import dagfit
from benchmarks import harness
from tests.public_data import DATA

TIME, HOURS = ["Date", "Time"], 9357
TRAINING = HOURS * 4 // 5
GAP, BETWEEN_GAPS, BETWEEN_ORIGINS = 6, 53, 11
PEER = harness.PEERS / "with_statsmodels.py"


def rmse(found, truth):
    return np.sqrt(np.nanmean((np.asarray(found) - np.asarray(truth)) ** 2, 0))


def filling(model, table, names, folder):
    """Every column is removed for six hours at once, so only time can fill them."""
    gaps = (np.arange(HOURS) % BETWEEN_GAPS < GAP) & (np.arange(HOURS) >= TRAINING)
    gappy = table.copy()
    gappy.loc[gaps, names] = np.nan
    gappy[names].to_parquet(folder / "gappy.parquet")
    harness.isolated(PEER, "fill", folder)
    fills = (
        model.impute(gappy)[names],
        pd.read_parquet(folder / "filled.parquet"),
        gappy[names].interpolate(),
    )
    return [rmse(own[gaps], table.loc[gaps, names]) for own in fills]


def forecasting(model, table, names, folder):
    """By horizon: our RMSE, the autoregression's, the seasonal naive one's, and our coverage."""
    origins, state, done, ours = np.arange(TRAINING, HOURS - 24, BETWEEN_ORIGINS), None, 0, []
    for origin in origins:
        state, done = (
            model.filter(table[done:origin], targets=[], state=state).attrs["state"],
            origin,
        )
        results = model.forecast(steps=24, state=state, targets=names)["results"]
        ours.append(
            [[[own["moments"][n]["mean"], *own["intervals"][n]] for n in names] for own in results]
        )
    table[names].to_parquet(folder / "whole.parquet")
    np.save(folder / "origins.npy", origins)
    harness.isolated(PEER, "forecast", folder)
    values, theirs, found = table[names].to_numpy(), np.load(folder / "forecasts.npy"), []
    by_hour = table[names].groupby(np.arange(HOURS) % 24).ffill().to_numpy()
    for ahead in (0, 23):
        truth, (mean, low, high) = (
            values[origins + ahead],
            np.array(ours)[:, ahead].transpose(2, 0, 1),
        )
        covered = ((low <= truth) & (truth <= high)).sum(0) / (~np.isnan(truth)).sum(0)
        found += [
            *(rmse(own, truth) for own in (mean, theirs[:, ahead], by_hour[origins + ahead - 24])),
            covered,
        ]
    return found


def run():
    lines = (DATA / "tables" / "AirQualityUCI.csv").read_bytes().splitlines(keepends=True)
    began = time.perf_counter()
    model = dagfit.fit(
        dagfit.read(b"".join(lines[: TRAINING + 1]), missing="-200"), "joint", time=TIME
    )
    print(f"The fit took {time.perf_counter() - began:.0f} s.\n")
    table = dagfit.read(b"".join(lines), missing="-200").to_pandas()[:HOURS]
    table = table[[name for name in table if name in (*TIME, *model.nodes)]]
    names = [name for name in table if name not in TIME and table[name][TRAINING:].notna().any()]
    with TemporaryDirectory() as name:
        table[names][:TRAINING].to_parquet((folder := Path(name)) / "training.parquet")
        figures = np.array(
            [*filling(model, table, names, folder), *forecasting(model, table, names, folder)]
        )
    ours = figures[[0, 0, 0, 3, 3, 3, 3, 7, 7, 7, 7]]
    means = np.where(np.isin(np.arange(11), [6, 10]), figures.mean(1), gmean(figures / ours, 1))
    header = [
        "gaps",
        "Kalman",
        "a line",
        "1 hour",
        "VAR",
        "naive",
        "covered",
        "24 hours",
        "VAR",
        "naive",
        "covered",
    ]
    rows = [[name, *(f"{x:.3g}" for x in own)] for name, own in zip(names, figures.T, strict=True)]
    harness.print_table(["column", *header], [*rows, ["over ours", *(f"{x:.3f}" for x in means)]])
    return (means[[1, 4, 5, 8, 9]] > 1).all() and (abs(means[[6, 10]] - 0.9) <= 0.05).all()
