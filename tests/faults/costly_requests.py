"""For every route, requests that are as costly as their `size` says, and the things they ask of."""

import gzip
import json
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from tests.app.examples import network, node
from tests.app.service import AS_CSV, ok
from tests.real_tables.tables import fitted
from tests.series.models import random_model

V = "/api/v1/models/{name}/versions/{ref}"
YES_NO = ["yes", "no"]


class Recipe(NamedTuple):
    """make: from a size to a `Sent`. largest: a size at the route's limits, or past them."""

    method: str
    route: str
    make: Callable
    largest: int = 1


class Sent(NamedTuple):
    """names: the values of the route's path parameters. body: bytes, or a JSON document."""

    names: dict
    body: object = b""
    query: str = ""
    headers: dict | None = None


def grid(side, generator):
    """Its largest clique has about `side` nodes."""
    nodes = []
    for row, column in product(range(side), repeat=2):
        above, left = [f"g{row - 1}_{column}"] * (row > 0), [f"g{row}_{column - 1}"] * (column > 0)
        givens = list(product(YES_NO, repeat=len(above + left)))
        chances = generator.uniform(0.1, 0.9, len(givens))
        rows = [(*given, p, 1 - p) for given, p in zip(givens, chances, strict=True)]
        nodes.append(node(f"g{row}_{column}", YES_NO, above + left, rows))
    return network(*nodes)


def many_classes(states):
    labels = [f"class number {number}" for number in range(states)]
    sign = [
        (label, (at + 1) / (states + 1), 1 - (at + 1) / (states + 1))
        for at, label in enumerate(labels)
    ]
    return network(
        node("Class", labels, rows=[[1 / states] * states]), node("g0_0", YES_NO, ["Class"], sign)
    )


def large_tables(children, parents=16, name_length=100):
    """A small BIF file: each child has one `default` row for all configurations."""
    roots = [f"p{number}".ljust(name_length, "x") for number in range(parents)]
    leaves = [f"c{number}" for number in range(children)]
    lines = ["network large { }"]
    lines += [
        f"variable {name} {{ type discrete [ 2 ] {{ yes, no }}; }}" for name in roots + leaves
    ]
    lines += [f"probability ( {name} ) {{ table 0.5, 0.5; }}" for name in roots]
    lines += [
        f"probability ( {name} | {', '.join(roots)} ) {{ default 0.3, 0.7; }}" for name in leaves
    ]
    return "\n".join(lines).encode()


def table_with_gaps(columns, rows, generator):
    """Its rows repeat after a few thousand."""
    cells = generator.choice(
        [*YES_NO, ""], (distinct := min(rows, 4096), len(columns)), p=[0.4, 0.4, 0.2]
    )
    block = "".join(",".join(row) + "\n" for row in cells).encode()
    return (",".join(columns) + "\n").encode() + block * (rows // distinct)


def repeated(item, times):
    """A JSON array, made without making its items."""
    return b"[" + ((json.dumps(item).encode() + b",") * times)[:-1] + b"]"


def with_field(document, name, text):
    return b'{"%s":%s,%s' % (name.encode(), text, json.dumps(document).encode()[1:])


class Subjects:
    """What is stored before the requests begin."""

    def __init__(self, api, generator):
        self.generator = generator
        self.columns = [f"g{row}_{column}" for row in (0, 7, 15) for column in range(0, 16, 3)]
        self.long = api.upload(table_with_gaps(self.columns, 2**20, generator))
        self.wide = api.upload(table_with_gaps([f"w{at}" for at in range(5000)], 200, generator))
        api.imported(grid(16, generator), "exact")
        api.imported(grid(30, generator), "tangled")
        api.imported(many_classes(5000), "classes")
        for children in (6, 7):
            ok(api.post("/models/large/versions?cpds=false", content=large_tables(children)), 201)
        api.imported(fitted("regressor").network, "regressor")
        api.imported(random_model(1, 3, 3), "series")
        self.graph = ok(api.post("/graphs", json=chain(10_000)), 201)["id"]
        edges = {"edges": [[self.columns[0], name] for name in self.columns[1:]]}
        self.flips = flips = api.upload(table_with_gaps(self.columns, 100, generator))
        self.job = ok(api.submit(flips, "bayesian", wait=100, model="bayesian", graph=edges), 202)[
            "id"
        ]


def chain(length):
    return {"edges": [[f"w{at}", f"w{at + 1}"] for at in range(length - 1)]}


def of(model):
    return {"name": model, "ref": "latest"}


def questions(s):
    seen, target = dict.fromkeys(s.columns[1:], "yes"), s.columns[0]
    drawn = {"method": "likelihood_weighting", "samples": 10**6}

    def asks(route, model, body, largest=1, headers=None):
        return Recipe(
            "POST", f"{V}/{route}", lambda n: Sent(of(model), body(n), "", headers), largest
        )

    def on_rows(row, **options):
        return lambda n: with_field({"seed": 0, **options}, "rows", repeated(row, n))

    def on_dataset(**options):
        return lambda _: {"dataset": s.long, **options}

    def hypotheses(n):
        models = [{"model": "tangled", "version": 1}] * n
        return {"hypotheses": models, "rows": [seen] * 20, "samples": 10_000}

    retitled = {"op": "describe", "title": "x"}
    stars, far = {target: "yes"}, {"treatment": "g3_3", "outcome": "g29_29"}
    return [
        asks("likelihood", "exact", on_rows(seen), 2**20),
        asks("likelihood", "bayesian", on_dataset(), headers=AS_CSV),
        asks("classify", "classes", on_rows(stars, target="Class"), 2**20),
        asks("classify", "classes", on_dataset(target="Class"), headers=AS_CSV),
        asks("classify", "bayesian", on_rows(seen, target=target, explain=True), 2**20),
        asks("predict", "regressor", on_rows({"age": 40}, quantiles=[0.1, 0.2, 0.3]), 2**20),
        asks("drift", "bayesian", lambda _: {"dataset": s.long, "reference": s.long}, 1),
        asks("fidelity", "bayesian", lambda n: {"dataset": s.long, "n": max(n, 100)}, 100_000),
        asks("impute", "regressor", on_rows({}, draws=1000), 2**20),
        asks("impute", "tangled", on_rows(seen), 2**20),
        asks("impute", "bayesian", on_rows({}), 2**26),
        asks("anomalies", "exact", on_rows(seen, cells=100), 2**20),
        asks("anomalies", "bayesian", on_dataset(), headers=AS_CSV),
        asks("filter", "series", on_rows({"x": 1}), 2**20),
        asks("smooth", "series", on_rows({"a": "0"}, level=0.9), 2**20),
        asks("decode", "series", on_rows({"y": 1}), 2**20),
        asks("forecast", "series", lambda n: {"rows": [{}], "steps": n}, 10**6, AS_CSV),
        asks("evaluate", "tangled", on_rows(seen, target=target), 2**20),
        asks("evaluate", "bayesian", on_dataset(target=target)),
        asks("query", "bayesian", lambda n: drawn | {"intervals": {"draws": n}}, 20_000),
        asks("query", "tangled", lambda n: {"evidence": seen, "samples": n}, 10**7),
        asks("query", "exact", lambda n: {"targets": s.columns[:n], "joint": True}, 18),
        asks("identify", "tangled", lambda _: far),
        asks("effect", "tangled", lambda n: far | {"draws": max(n, 20)}, 20_000),
        asks(
            "counterfactual",
            "bayesian",
            lambda n: {"evidence": seen, "do": stars, "samples": max(n, 100)},
            10**7,
        ),
        asks("check-graph", "bayesian", on_rows(seen), 2**20),
        asks("mpe", "exact", lambda _: {"evidence": seen}),
        asks("information", "tangled", lambda n: {"target": target, "samples": n}, 10**7),
        asks("sensitivity", "large", lambda n: {"target": "c0", "state": "no", "limit": n}, 10_000),
        asks(
            "d-separation",
            "tangled",
            lambda _: {"x": ["g0_1"], "y": ["g29_29"], "given": s.columns},
        ),
        asks("sample", "tangled", lambda n: {"n": n}, 10**6),
        asks("sample", "tangled", lambda n: {"n": n}, 10**9, AS_CSV),
        Recipe(
            "POST",
            f"{V}/edit",
            lambda n: Sent(of("tangled"), {"changes": [retitled] * n}, "cpds=false"),
            1000,
        ),
        Recipe("POST", "/api/v1/compare", lambda n: Sent({}, hypotheses(n)), 1000),
    ]


def inference_protocol(s):
    def infer(n):
        column = {"name": s.columns[0], "shape": [n], "datatype": "BYTES"}
        inputs = b"[" + with_field(column, "data", repeated("yes", n)) + b"]"
        body = with_field({"parameters": {"target": "Class"}}, "inputs", inputs)
        return Sent(of("classes"), gzip.compress(body, 1), "", {"Content-Encoding": "gzip"})

    models = ["/v2/models/{name}", "/v2/models/{name}/versions/{ref}"]
    return [Recipe("POST", f"{route}/infer", infer, 2**22) for route in models]


def storing(s):
    def upload(columns):
        names = [f"w{at}" for at in range(columns)]
        return lambda n: Sent({}, gzip.compress(table_with_gaps(names, n, s.generator), 1))

    def job(n):
        return Sent({}, {"model": "fitted", "method": "mle", "dataset": s.wide, "graph": chain(n)})

    def imported(n):
        return Sent({"name": "imported"}, large_tables(n, 17, 3000), "cpds=false")

    def padded(document, names):
        return lambda n: Sent(names, json.dumps(document).ljust(n).encode())

    again = {"model": "fitted", "dataset": s.flips}
    alias = {"name": "large", "alias": "live"}
    return [
        Recipe("POST", "/api/v1/datasets", upload(20), 2**21),
        Recipe("POST", "/api/v1/datasets", upload(20_000), 2**8),
        Recipe("POST", "/api/v1/datasets/{id}/reread", padded({}, {"id": s.flips}), 2**20),
        Recipe("PATCH", "/api/v1/datasets/{id}", padded({"name": "wide"}, {"id": s.wide}), 2**20),
        Recipe("PATCH", "/api/v1/models/{name}", padded({"tags": ["big"]}, of("large")), 2**20),
        Recipe("PATCH", V, padded({"tags": ["big"]}, of("large")), 2**20),
        Recipe("POST", "/api/v1/graphs", lambda n: Sent({}, chain(n)), 40_000),
        Recipe("POST", "/api/v1/jobs", job, 5000),
        # Past its body, a refit is a job like the one above.
        Recipe("POST", f"{V}/refit", padded(again, of("bayesian")), 2**20),
        Recipe("POST", "/api/v1/models/{name}/versions", imported, 64),
        Recipe("POST", "/api/v1/session", padded({"key": "none"}, {}), 2**20),
        Recipe(
            "PUT", "/api/v1/models/{name}/aliases/{alias}", padded({"version": 1}, alias), 2**20
        ),
    ]


def without_a_body(s, method, route):
    """Of the largest thing of its kind. What is deleted is not there, or was made meanwhile."""
    kind = route.removeprefix("/api/v1/").partition("/")[0]
    id = {"datasets": s.wide, "graphs": s.graph, "jobs": s.job}.get(kind)
    names = of("large") | {"id": id, "node": "c0", "alias": "live", "table": "customers"}
    if method == "DELETE":
        names |= of("imported") | {"id": "0" * 32}
    queries = {"export": ["format=json", "format=bif", "format=xdsl"], "diff": ["from=1"]}
    queries |= {"cpds": ["format=json", "format=csv"]}
    lists = "datasets", "graphs", "jobs", "models", "versions", "rows"
    queries |= {name: ["limit=1000"] for name in lists}
    return [
        Recipe(method, route, lambda _, query=query: Sent(names, b"", query))
        for query in queries.get(route.rpartition("/")[2], [""])
    ]


def recipes(api, generator):
    """A route that takes a body and has no recipe here fails the test."""
    subjects = Subjects(api, generator)
    found = [*questions(subjects), *inference_protocol(subjects), *storing(subjects)]
    written = {(recipe.method, recipe.route) for recipe in found}
    for route, operations in api.openapi["paths"].items():
        for method, operation in operations.items():
            if "requestBody" in operation:
                assert (method.upper(), route) in written
            else:
                found += without_a_body(subjects, method.upper(), route)
    return found
