"""Random dynamic networks as documents, and the same networks unrolled, by plain enumeration."""

import itertools

import numpy as np
from scipy.special import logsumexp

UMBRELLAS = {
    "nodes": [
        {
            "name": "Rain",
            "states": ["yes", "no"],
            "latent": True,
            "initial": {"rows": [{"given": {}, "p": {"yes": 0.5, "no": 0.5}}]},
            "cpd": {
                "parents": ["Rain[t-1]"],
                "rows": [
                    {"given": {"Rain[t-1]": "yes"}, "p": {"yes": 0.7, "no": 0.3}},
                    {"given": {"Rain[t-1]": "no"}, "p": {"yes": 0.3, "no": 0.7}},
                ],
            },
        },
        {
            "name": "Umbrella",
            "states": ["yes", "no"],
            "cpd": {
                "rows": [
                    {"given": {"Rain": "yes"}, "p": {"yes": 0.9, "no": 0.1}},
                    {"given": {"Rain": "no"}, "p": {"yes": 0.2, "no": 0.8}},
                ]
            },
        },
    ],
    "edges": [["Rain", "Umbrella"]],
    "lagged_edges": [["Rain", "Rain", 1]],
}
SEEN = [{"Umbrella": cell} for cell in ["yes", "yes", "no", "yes", "yes"]]


def normal(intercept, sd, **slopes):
    """A slope named `x_1` is on `x[t-1]`."""
    named = {name.replace("_", "[t-") + "]" * ("_" in name): b for name, b in slopes.items()}
    return {
        "family": "gaussian",
        "rows": [{"intercept": intercept, "coefficients": named, "sd": sd}],
    }


def local_level(step_sd, noise_sd, start_sd=1e7**0.5):
    level = {"name": "level", "latent": True, "initial": normal(0, start_sd)}
    return {
        "nodes": [
            level | {"cpd": normal(0, step_sd, level_1=1)},
            {"name": "flow", "cpd": normal(0, noise_sd, level=1)},
        ],
        "edges": [["level", "flow"]],
        "lagged_edges": [["level", "level", 1]],
    }


def _name(parent, lag):
    return f"{parent}[t-{lag}]" if lag else parent


def random_model(seed, labels, numbers, switching=True, most_lag=2):
    """Labels `a`, `b`, … and numbers `x`, `y`, …. switching: numbers may have lagged numbers."""
    rng = np.random.default_rng(seed)
    states = {name: [*"012"][: rng.integers(2, 4)] for name in "abcd"[:labels]}
    names, graph = [*states, *"xyzw"[:numbers]], {"nodes": [], "edges": [], "lagged_edges": []}

    def cpd(name, parents):
        keys = [_name(*own) for own in parents if own[0] in states]
        choices = [states[parent] for parent, _ in parents if parent in states]
        rows = [{"given": dict(zip(keys, own, strict=True))} for own in itertools.product(*choices)]
        for row in rows:
            if name in states:
                p = rng.dirichlet(np.ones(len(states[name])))
                row["p"] = dict(zip(states[name], p.tolist(), strict=True))
            else:
                slopes = {
                    _name(*own): rng.normal(0, 0.6) for own in parents if own[0] not in states
                }
                row |= {
                    "intercept": rng.normal(),
                    "coefficients": slopes,
                    "sd": rng.uniform(0.5, 1.5),
                }
        return {"family": "table" if name in states else "gaussian", "rows": rows}

    for at, name in enumerate(names):
        parents = [(other, 0) for other in names[:at] if rng.random() < 0.5]
        for other, lag in itertools.product(names, range(1, most_lag + 1)):
            allowed = other in states or (name not in states and switching)
            if allowed and rng.random() < (0.6 if other == name else 0.25) / lag:
                parents.append((other, lag))
        node = {"name": name, "cpd": cpd(name, parents)}
        if any(lag for _, lag in parents) or rng.random() < 0.3:
            node["initial"] = cpd(name, [own for own in parents if not own[1]])
        graph["nodes"].append(node | ({"states": states[name]} if name in states else {}))
        graph["edges"] += [[parent, name] for parent, lag in parents if not lag]
        graph["lagged_edges"] += [[parent, name, lag] for parent, lag in parents if lag]
    return graph | {"timing": {}}


def random_rows(graph, steps, seed, missing=0.4, most_hidden_labels=7, always=()):
    rng, rows, hidden = np.random.default_rng(seed), [], 0
    for _ in range(steps):
        rows.append(row := {})
        for node in graph["nodes"]:
            value = str(rng.choice(node["states"])) if "states" in node else rng.normal()
            gap = rng.random() < missing and node["name"] not in always
            gap &= "states" not in node or hidden < most_hidden_labels
            hidden += gap and "states" in node
            row[node["name"]] = None if gap else value
    return rows


class Unrolled:
    """Every path of the hidden labels, each with one dense normal over all the numbers."""

    def __init__(self, graph, rows):
        self._nodes, self._rows = {node["name"]: node for node in graph["nodes"]}, rows
        self._lags = {
            n: max([1] + [e[2] for e in graph["lagged_edges"] if e[1] == n]) for n in self._nodes
        }
        cells = [(t, name) for t in range(len(rows)) for name in self._nodes]
        self.numbers = [cell for cell in cells if "states" not in self._nodes[cell[1]]]
        labels = [cell for cell in cells if cell not in self.numbers]
        choices = ([v] if (v := rows[t].get(n)) else self._nodes[n]["states"] for t, n in labels)
        self.paths = [dict(zip(labels, own, strict=True)) for own in itertools.product(*choices)]
        logs, self.means, self.covariances = map(
            np.array, zip(*map(self._of_path, self.paths), strict=True)
        )
        self.log_likelihood = logsumexp(logs)
        self.weights = np.exp(logs - self.log_likelihood)

    @staticmethod
    def cell(t, parent):
        name, _, lag = parent.partition("[t-")
        return t - int(lag[:-1] or 0), name

    def row(self, path, t, name):
        node = self._nodes[name]
        cpd = node["initial"] if "initial" in node and t < self._lags[name] else node["cpd"]
        fits = (
            r
            for r in cpd["rows"]
            if all(path[self.cell(t, p)] == s for p, s in r.get("given", {}).items())
        )
        return next(fits)

    def _of_path(self, path):
        log = sum(np.log(self.row(path, *cell)["p"][state]) for cell, state in path.items())
        size = len(self.numbers)
        slopes, (intercepts, sds) = np.zeros((size, size)), np.zeros((2, size))
        for at, (t, name) in enumerate(self.numbers):
            row = self.row(path, t, name)
            intercepts[at], sds[at] = row["intercept"], row["sd"]
            for parent, slope in row["coefficients"].items():
                slopes[at, self.numbers.index(self.cell(t, parent))] = slope
        total = np.linalg.inv(np.eye(size) - slopes)
        mean, covariance = total @ intercepts, (total * sds**2) @ total.T
        values = np.array([self._rows[t].get(name) for t, name in self.numbers], float)
        seen = ~np.isnan(values)
        own, gap = covariance[np.ix_(seen, seen)], (values - mean)[seen]
        log -= (gap @ np.linalg.solve(own, gap) + np.linalg.slogdet(2 * np.pi * own)[1]) / 2
        gain = np.linalg.solve(own, covariance[seen]).T
        return log, mean + gain @ gap, covariance - gain @ covariance[seen]

    def marginal(self, t, name):
        """Probabilities, or a mean and an sd."""
        if states := self._nodes[name].get("states"):
            return {s: self.weights @ [path[t, name] == s for path in self.paths] for s in states}
        at = self.numbers.index((t, name))
        mean = self.weights @ self.means[:, at]
        variance = self.weights @ (self.covariances[:, at, at] + (self.means[:, at] - mean) ** 2)
        return {"mean": mean, "sd": max(variance, 0) ** 0.5}


def figures(result):
    return result["marginals"] | result["moments"]


def leaves(value, path=()):
    """A document as one flat mapping, which `approx` can compare."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, own in items for k, v in leaves(own, (*path, key)).items()}
