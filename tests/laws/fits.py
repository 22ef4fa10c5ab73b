"""Every way of fitting that the registries offer, on one small table, and how fits are compared.

A new method, family, search or classifier appears here by being registered. A law's case either
holds, or is refused with a code that `REFUSED` lists.
"""

import warnings
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

import dagfit
from engine.classifiers.recipe import Algorithm
from engine.cpd.base import Node
from engine.cpd.registry import FAMILIES
from engine.errors import InvalidInput
from engine.specs.registry import SPECS
from engine.structure.search import ALGORITHMS
from engine.variables import Variable

LABELS = {"a": ["no", "yes"], "b": ["none", "some", "very"], "c": ["no", "yes"]}
NUMBERS = ["x", "y"]
_VARIABLES = {name: Variable(name, tuple(states)) for name, states in LABELS.items()}
_VARIABLES |= {name: Variable(name) for name in NUMBERS}


def table(rows=70, missing=0.0, seed=0):
    """a → b, a → x, then c and y from all three. n: whole weights, some of them zero."""
    rng = np.random.default_rng(seed)
    a = rng.random(rows) < 0.45
    b = rng.binomial(2, np.where(a, 0.7, 0.3))
    x = rng.normal(size=rows) + 1.5 * a
    c = rng.random(rows) < 1 / (1 + np.exp(1.5 - b - x / 2))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "x": x, "y": x - b + rng.normal(size=rows)})
    for name, states in LABELS.items():
        frame[name] = np.array(states, object)[frame[name].astype(int)]
    frame = frame.mask(rng.random(frame.shape) < missing)
    return frame.assign(n=rng.choice(4, rows, p=[0.05, 0.5, 0.3, 0.15]))


def copies(frame):
    return frame.loc[frame.index.repeat(frame["n"])].drop(columns="n")


def graph_with(family):
    """The family on a label or else on a number, with as many kinds of parent as it takes."""
    for name, parents in [("c", "abx"), ("c", "ab"), ("y", "abx"), ("y", "x"), ("y", "")]:
        node = Node(_VARIABLES[name], tuple(_VARIABLES[parent] for parent in parents), family)
        try:
            FAMILIES[family].check(node, 10**6)
        except InvalidInput:
            continue
        nodes = [{"name": each} | ({"family": family} if each == name else {}) for each in "abcxy"]
        return {"nodes": nodes, "edges": [["a", "b"], ["a", "x"], *([p, name] for p in parents)]}
    raise AssertionError(f"The table has no column for the family {family}.")


class Way(NamedTuple):
    method: str
    fields: dict

    def fit(self, frame, **more):
        """An update's base is fitted on every second row."""
        fields = self.fields | more | ({"weights": "n"} if "n" in frame else {})
        with warnings.catch_warnings(action="ignore", category=dagfit.DagfitWarning):
            if self.method != "update":
                return dagfit.fit(frame, self.method, **fields)
            graph, later = fields.pop("graph"), frame.index % 2 == 1
            unvalidated = {name: value for name, value in fields.items() if name != "validate"}
            base = dagfit.fit(frame[~later], "bayesian", graph=graph, **unvalidated)
            return base.update(frame[later], **fields)


_SHORT = {
    "mcmc": {"samples": 40, "chains": 2, "effort": 0.1},
    "anneal": {"effort": 0.1},
}


def _ways():
    latent = {
        "nodes": [{"name": "h", "states": ["1", "2"], "latent": True}],
        "edges": [["h", name] for name in "abcxy"],
    }
    plain, automatic = graph_with("gaussian"), {"kind": "uniform", "alpha": "auto"}
    for method, spec in SPECS.items():
        required = {name for name, field in spec.model_fields.items() if field.is_required()}
        if "graph" in required or method == "update":
            for family in FAMILIES:
                yield f"{method}-{family}", Way(method, {"graph": graph_with(family)})
        else:
            target = "y" if method == "regressor" else "c"
            yield method, Way(method, {"target": target} if "target" in required else {})
    for algorithm in ALGORITHMS:
        fields = {"algorithm": algorithm, **_SHORT.get(algorithm, {})}
        yield f"structure-{algorithm}", Way("structure", fields)
    for algorithm in get_args(Algorithm):
        yield f"classifier-{algorithm}", Way("classifier", {"algorithm": algorithm, "target": "c"})
    yield "em-latent", Way("em", {"graph": latent, "restarts": 3, "max_iterations": 30})
    yield "sgd-latent", Way("sgd", {"graph": latent, "batch_size": 32})
    counted = latent | {"nodes": [{"name": "h", "states": "auto", "latent": True}]}
    yield "em-counted", Way("em", {"graph": counted, "restarts": 2, "max_iterations": 30})
    yield "structure-transformed", Way("structure", {"transform": "auto"})
    for name, own in {
        "quantile": {"transform": "quantile"},
        "additive labels": {"additive_labels": ["a", "b"]},
        "additive number": {"family": "additive", "transform": "auto"},
    }.items():
        yield (
            name,
            Way("bayesian", {"graph": plain | {"nodes": [{"name": "c"}, {"name": "y"} | own]}}),
        )
    yield "automatic prior", Way("bayesian", {"graph": plain, "prior": automatic})
    yield "drop", Way("mle", {"graph": plain, "missing": "drop"})
    for method in ("quantile", "width", "mdl"):
        bins = {"method": method, "target": "c"}
        yield (
            f"bins-{method}",
            Way("bayesian", {"graph": plain | {"nodes": [{"name": "c"}]}, "discretize": bins}),
        )


WAYS = dict(_ways())
REFUSED = {"cannot_update", "no_exact_method"}


def or_refused(fit, *arguments, **fields):
    try:
        return fit(*arguments, **fields)
    except InvalidInput as error:
        if error.code not in REFUSED:
            raise
        return error.code


def codes(model):
    return {warning["code"] for warning in model.warnings}
