"""A small network for each family in the registry, and rows with every kind of gap."""

import warnings
from functools import cache

import dagfit
from engine.cpd.registry import FAMILIES
from engine.limits import Limits
from tests.laws.fits import graph_with, table

WAYS_TO_ANSWER = {
    "auto": (Limits(), {}),
    "forced": (Limits(), {"method": "likelihood_weighting"}),
    "too wide": (Limits(max_inference_bytes=16), {}),
}
CASES = [(family, way) for family in FAMILIES for way in WAYS_TO_ANSWER]


@cache
def _document(family):
    return dagfit.fit(table(200).drop(columns="n"), "bayesian", graph=graph_with(family)).network


@cache
def model_and_options(family, way):
    limits, options = WAYS_TO_ANSWER[way]
    with warnings.catch_warnings(action="ignore", category=dagfit.DagfitWarning):
        return dagfit.load(_document(family), limits=limits), options | {"samples": 500}


def rows_with_gaps(count):
    """The first is complete, and the second lacks a number that other nodes depend on."""
    whole, gappy = (
        [row.dropna().to_dict() for _, row in table(n, missing, 1).drop(columns="n").iterrows()]
        for n, missing in ((2, 0.0), (count - 2, 0.45))
    )
    return [whole[0], without(whole[1], "x"), *gappy]


def without(row, name):
    return {key: value for key, value in row.items() if key != name}
