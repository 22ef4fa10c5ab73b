"""Filling a store with one of everything, and reading all of it back through the API."""

import numpy as np

from tests.app.examples import A_TO_B, AB, CANDIES, STUDENT, TWO_BAGS
from tests.app.service import ok


def _measurements(gaps=False):
    rng = np.random.default_rng(0)
    x, cause = rng.normal(size=80), rng.random(80) < 0.5
    kinds = np.array(["röd", "grön", "青"])[np.digitize(x + rng.normal(size=80), [-0.5, 0.5])]
    sign = x + rng.normal(size=80) > 0
    effect = rng.random(80) < np.where(cause, 0.8, 0.1)
    y = 2 * x + cause + rng.normal(size=80)
    columns = {"X": x.round(3), "Y": y.round(3), "Kind": kinds}
    flags = {"Cause": cause, "Sign": sign, "Effect": effect}
    columns |= {name: np.where(flag, "yes", "no") for name, flag in flags.items()}
    if gaps:
        columns = {
            n: np.where(rng.random(80) < 0.1, "?", c.astype(str)) for n, c in columns.items()
        }
        columns |= {"Share": rng.random(80).round(3), "Done": np.resize(["none", "Cause"], 80)}
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


FAMILIES = {
    "table": ("Effect", ["Cause"]),
    "noisy_or": ("Effect", ["Cause", "Sign"]),
    "gaussian": ("Y", ["X", "Cause"]),
    "logistic": ("Kind", ["X"]),
    "neural": ("Sign", ["X", "Y"]),
    "additive": ("Y", ["X", "Kind"]),
}


def fill(api):
    pairs, candies = api.upload(AB + "?,x\n", name="pairs ✓"), api.upload(CANDIES)
    measured = api.upload(_measurements())
    graph = ok(api.post("/graphs", json=A_TO_B), 201)["id"]
    for family, (child, parents) in FAMILIES.items():
        nodes, edges = [{"name": child, "family": family}], [[p, child] for p in parents]
        api.fit(measured, "mle", model=family, graph={"nodes": nodes, "edges": edges})
    api.fit(pairs, "bayesian", model="pairs", graph=graph)
    api.fit(pairs, "update", model="pairs")
    api.delete(api.fit(pairs, "mle", model="pairs", graph=graph).path)
    ok(api.put("/models/pairs/aliases/production", json={"version": 1}))
    api.fit(candies, "em", model="bags", graph=TWO_BAGS, max_iterations=5)
    api.fit(candies, "sgd", model="bags", graph=TWO_BAGS, epochs=1)
    api.fit(candies, "structure", model="searched", validate={"folds": 2})
    api.fit(measured, "classifier", model="classifier", target="Kind", discretize={"bins": 3})
    api.imported(STUDENT, "imported")
    gaps = api.upload(_measurements(gaps=True))
    rows = {"weights": "Share", "weight_kind": "sampling", "interventions": {"column": "Done"}}
    titled = {"name": "Y", "title": "Yield", "comment": "In tonnes", "position": [10, 20]}
    edges = [["X", "Y"], ["Cause", "Y"], ["Cause", "Effect"]]
    api.fit(gaps, "em", model="gaps", graph={"nodes": [titled], "edges": edges}, **rows)
    api.fit(gaps, "update", model="gaps")
    api.fit(gaps, "structure", model="gaps", **rows)
    api.fit(gaps, "joint", model="joint", exclude=["Done"])
    api.fit(measured, "regressor", model="regressor", target="Y", validate={"holdout": 0.3})
    api.fit(measured, "update", model="regressor")
    api.fit(measured, "structure", model="transformed", transform="quantile")
    hidden = {"nodes": [{"name": "Hidden", "states": ["1", "2"], "latent": True}]}
    edges = [["Hidden", "Cause"], ["Hidden", "Effect"], ["Cause", "Sign"], ["Sign", "Effect"]]
    api.fit(measured, "em", model="causes", graph=hidden | {"edges": edges}, max_iterations=3)
    api.fit(measured, "structure", model="causes", algorithm="fci")
    days = np.datetime64("2024-01-01") + np.arange(80)
    header, *lines = _measurements().splitlines()
    dated = api.upload("\n".join([f"Day,{header}", *map("{},{}".format, days, lines)]))
    chain = {"nodes": [{"name": "Regime", "states": ["1", "2"], "latent": True}]}
    chain |= {"edges": [["Regime", "X"], ["weekday", "Cause"]]}
    chain |= {"lagged_edges": [["Regime", "Regime", 1], ["X", "Y", 2]]}
    api.fit(dated, "em", model="series", graph=chain, time="Day", max_iterations=3, restarts=1)
    api.fit(dated, "structure", model="series", time="Day")
    _fill_registry(api, measured)


def _fill_registry(api, measured):
    ok(api.patch("/models/pairs", json={"description": "Två par", "tags": ["demo", "青"]}))
    ok(api.patch("/models/pairs/versions/1", json={"description": "First", "tags": ["reviewed"]}))
    for version in 1, 2:
        ok(api.put("/models/pairs/aliases/staging", json={"version": version}))
    api.delete("/models/pairs/aliases/staging").raise_for_status()
    api.imported(STUDENT, "deleted")
    ok(api.put("/models/deleted/aliases/production", json={"version": 1}))
    api.delete("/models/deleted", params={"force": True}).raise_for_status()
    again = ok(api.post(f"/datasets/{measured}/reread", json={"missing": ["青"]}), 201)["id"]
    ok(api.patch(f"/datasets/{again}", json={"name": "Mätt", "kinds": {"Sign": "ignored"}}))
    api.fit(again, "structure", model="corrected")


def contents(api):
    """By route."""
    found = {}

    def read(path):
        found[path] = ok(api.get(path))
        return found[path]

    read("/graphs"), read("/jobs?state=succeeded")
    for dataset in read("/datasets")["items"]:
        read(f"/datasets/{dataset['id']}/rows?limit=10")
    read("/models?q=TVÅ&tag=demo"), read("/datasets?q=PAIRS")
    for name, alias in ("pairs", "production"), ("pairs", "staging"), ("deleted", "production"):
        if api.head(path := f"/models/{name}/aliases/{alias}/history").is_success:
            read(path)
    for model in read("/models")["items"]:
        for version in read(f"/models/{model['name']}/versions")["items"]:
            path = f"/models/{model['name']}/versions/{version['version']}"
            read(path)
            if dataset := found[path]["lineage"].get("dataset"):
                answer = ok(api.post(f"{path}/likelihood", json={"dataset": dataset}))
                found[f"{path}/likelihood"] = answer["total"]
    return found
