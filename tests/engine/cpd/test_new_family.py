"""Families that are written and registered here work everywhere, with no edit elsewhere."""

import json
import pickle
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pytest
from pydantic import Field, ValidationError
from pytest import approx
from scipy import integrate, stats

import dagfit
from engine.cpd.base import CPD, Family, require_continuous
from engine.cpd.documents import (
    CpdDocument,
    KeyedRow,
    Label,
    Number,
    Positive,
    by_variable,
    givens,
    in_table_order,
)
from engine.cpd.forms import LinearGaussianForm
from engine.cpd.gaussian import Gaussian
from engine.cpd.gradient import GradientFamily, GradientOptions
from engine.cpd.options import FamilyOptions, NodeOptions, Prior
from engine.cpd.registry import FAMILIES, register, unregister
from engine.cpd.table import Table
from engine.data import Batch
from engine.errors import InvalidInput, Notice
from engine.formats import stored
from engine.formats.document import Graph, GraphDocument, network_document
from engine.formats.registry import WRITERS, read
from engine.formats.usage import PLAIN_USAGE
from engine.inference.analyses.leave_one_out import LeavingOut
from engine.inference.answers import Method, infer, infer_distributions
from engine.inference.exact.planning import Planner
from engine.inference.given_evidence import PosteriorSampler
from engine.inference.sampling import sample
from engine.kernels import counting
from engine.learn.complete import fit_complete
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.iterative.expectation import check_exact
from engine.learn.task import Task
from engine.learn.update import continuation
from engine.network import Network
from engine.questions.diff import diff
from engine.questions.parameter_table import parameter_table
from engine.steps import finish
from engine.variables import Variable, configurations
from tests.engine.cpd import test_contract as contract
from tests.engine.networks import BYTES, discrete, unfitted, with_gaps


def configuration_of(node, batch):
    return counting.locate(batch.codes, batch.layout.axes(node.discrete_parents))


def regressors(node, batch):
    numbers = (batch.column(parent.name) for parent in node.continuous_parents)
    return np.column_stack([np.ones(batch.rows), *numbers])


class LaplaceRow(KeyedRow):
    location: Number
    slopes: dict[Label, Number] = {}
    scale: Positive


class LaplaceDocument(CpdDocument):
    family: Literal["laplace"]
    rows: list[LaplaceRow]


class LaplaceOptions(GradientOptions):
    min_scale: Positive = Field(1e-3, description="the least `scale` to report.")


@dataclass(frozen=True, eq=False)
class Laplace(CPD):
    """Y | j, x ~ Laplace(weights[j] · (1, x), scale[j])."""

    family = "laplace"

    weights: np.ndarray
    scale: np.ndarray

    @property
    def parameter_count(self):
        return self.weights.size + self.scale.size

    def _given(self, batch):
        rows = configuration_of(self, batch)
        return (self.weights[rows] * regressors(self, batch)).sum(1), self.scale[rows]

    def add_log_density(self, batch, out):
        location, scale = self._given(batch)
        out -= np.abs(batch.column(self.name) - location) / scale + np.log(2 * scale)

    def sample(self, batch, rng):
        return rng.laplace(*self._given(batch))

    def document(self):
        names = [parent.name for parent in self.continuous_parents]
        keyed = givens(self.discrete_parents), self.weights.tolist(), self.scale.tolist()
        rows = []
        for given, (location, *slopes), scale in zip(*keyed, strict=True):
            named = dict(zip(names, slopes, strict=True))
            rows.append({"given": given, "location": location, "slopes": named, "scale": scale})
        return {"rows": rows}

    @classmethod
    def from_document(cls, node, document: LaplaceDocument, notices):
        rows = in_table_order(node.name, node.discrete_parents, document.rows)
        weights = [
            [row.location, *by_variable(node.continuous_parents, row.slopes, "`slopes`")]
            for row in rows
        ]
        return cls(
            node.variable, node.parents, np.array(weights), np.array([r.scale for r in rows])
        )


@dataclass(frozen=True, eq=False)
class LaplaceFamily(GradientFamily):
    """θ holds each configuration's weights and then the logarithm of its scale."""

    cpd_type = Laplace
    options_type = LaplaceOptions

    @classmethod
    def check(cls, node, max_cells):
        require_continuous(node)

    def _each_row(self, intercept, slope, log_scale):
        row = [intercept, *[slope] * len(self.node.continuous_parents), log_scale]
        return np.tile(row, configurations(self.node.parents))

    @property
    def penalised_entries(self):
        return self._each_row(0.0, 1.0, 0.0)

    @property
    def bounds(self):
        least = self._each_row(-np.inf, -np.inf, np.log(self.options.min_scale))
        return least, self._each_row(np.inf, np.inf, 100.0)

    def vector(self, cpd):
        if cpd is None:
            return self._each_row(0.0, 0.0, 0.0)
        return np.column_stack([cpd.weights, np.log(cpd.scale)]).ravel()

    def cpd_at(self, theta):
        rows = theta.reshape(configurations(self.node.parents), -1)
        return Laplace(self.node.variable, self.node.parents, rows[:, :-1], np.exp(rows[:, -1]))

    def likelihood_and_gradient(self, theta, examples):
        cpd, batch = self.cpd_at(theta), examples.batch
        location, scale = cpd._given(batch)
        z, rows = (batch.column(cpd.name) - location) / scale, configuration_of(cpd, batch)
        slopes = [*(regressors(cpd, batch).T * np.sign(z) / scale), np.abs(z) - 1]
        sums = [np.bincount(rows, each * batch.row_weights, len(cpd.scale)) for each in slopes]
        return float(cpd.log_density(batch) @ batch.row_weights), np.transpose(sums).ravel()


@dataclass(frozen=True, eq=False)
class UnitNormal(CPD):
    """Y | x ~ Normal(slope · x, 1). It has no model of its document, and keeps its statistics."""

    family = "unit_normal"

    slope: float
    sums: tuple | None = None
    parameter_count = 1

    @cached_property
    def linear_gaussian(self):
        return LinearGaussianForm(np.array([[0.0, self.slope, 1.0]]))

    @property
    def statistics(self):
        return self.sums and np.array(self.sums)

    def add_log_density(self, batch, out):
        out += stats.norm.logpdf(batch.column(self.name), *self.mean_and_sd(batch))

    def sample(self, batch, rng):
        return rng.normal(*self.mean_and_sd(batch))

    def document(self):
        return {"slope": self.slope}

    @classmethod
    def from_document(cls, node, document, notices):
        return cls(node.variable, node.parents, document.slope)


@dataclass(frozen=True, eq=False)
class UnitNormalFamily(Family):
    """Its statistics are the sums of 1, x², xy and y²."""

    cpd_type = UnitNormal
    takes_prior = False

    @classmethod
    def check(cls, node, max_cells):
        require_continuous(node)

    def summarise(self, batch):
        batch = batch.take(batch.observed(self.node.member_names))
        x, y = map(batch.column, self.node.member_names)
        return np.array([np.ones(batch.rows), x * x, x * y, y * y]) @ batch.row_weights

    def estimate(self, statistics, start=None):
        sums = statistics if self.earlier is None else statistics + self.earlier
        slope = float(sums[2] / (sums[1] or 1.0))
        return UnitNormal(self.node.variable, self.node.parents, slope, tuple(sums))

    def log_likelihood(self, cpd, statistics):
        return float(statistics @ [np.log(2 * np.pi), cpd.slope**2, -2 * cpd.slope, 1]) / -2

    def log_prior(self, cpd, statistics):
        return 0.0

    def notices(self, cpd, statistics):
        return [] if statistics[0] else [Notice("unseen_configuration", "It has no rows.")]


@pytest.fixture(autouse=True)
def registered():
    register(LaplaceFamily)
    register(UnitNormalFamily)
    yield
    unregister("laplace")
    unregister("unit_normal")


A, X, Y, Z = discrete("a"), Variable("x"), Variable("y"), Variable("z")
P_A, LOCATIONS, SLOPES, SCALES = np.array([[0.3, 0.7], [-2.0, 3.0], [1.0, -0.5], [0.5, 1.5]])


def normal(variable, parents=(), mean=0.0, slopes=(), sd=1.0):
    return Gaussian(variable, parents, np.array([mean]), np.array([slopes]), np.array([sd]))


def network(with_child=True):
    """a → y ← x, and y → z."""
    laplace = Laplace(Y, (A, X), np.column_stack([LOCATIONS, SLOPES]), SCALES)
    child = [normal(Z, (Y,), 1.0, [2.0], 3.0)] if with_child else []
    return Network.of([Table(A, (), P_A[None]), normal(X), laplace, *child])


def joint(x, y):
    """(2,): p(a, x, y)."""
    return P_A * stats.norm.pdf(x) * stats.laplace.pdf(y, LOCATIONS + SLOPES * x, SCALES)


def rows_of(net, **columns):
    return Batch.of(net.layout.variables, {name: np.array(c) for name, c in columns.items()})


def laws():
    for name, law in vars(contract).items():
        if name.startswith("test_"):
            marks = [m for m in getattr(law, "pytestmark", ()) if m.name == "parametrize"]
            cases = [{mark.args[0]: value} for mark in marks for value in mark.args[1]]
            yield from (pytest.param(law, case, id=name[5:]) for case in cases or [{}])


@pytest.mark.parametrize(("law", "arguments"), list(laws()))
def test_it_keeps_the_laws_of_every_family(law, arguments, monkeypatch):
    def make(variable, parents, rng):
        rows = configurations(parents)
        return Laplace(variable, parents, rng.normal(size=(rows, 2)), rng.uniform(0.5, 1.5, rows))

    case = contract.Case(Y, (contract.A, contract.X, contract.B), make)
    monkeypatch.setitem(contract.CASES, "laplace", case)
    law("laplace", **arguments)


def test_it_is_exact_where_it_is_observed_or_not_needed():
    net, nan = network(), np.nan
    rows = rows_of(net, a=[-1, 1, -1], x=[0.5, 0.5, 0.5], y=[0.2, 0.2, nan])
    found = infer(net, Planner(net, BYTES), rows, ["a"], method=Method("exact"))
    both = joint(0.5, 0.2)
    assert np.exp(found.log_evidence) == approx([both.sum(), both[1], stats.norm.pdf(0.5)])
    assert approx(np.array([both / both.sum(), [0, 1], P_A])) == found.posteriors["a"].T


def test_an_observed_value_is_its_own_posterior_and_its_child_is_exact():
    net = network()
    rows = rows_of(net, x=[0.5, 0.5], y=[0.2, np.nan])
    found = infer(net, Planner(net, BYTES), rows, ["y", "z"])
    assert list(found.sampled) == [1]
    assert found.posteriors["y"][:, 0] == approx([0.2, 0])
    assert found.posteriors["z"][:, 0] == approx([1.4, 3])


def test_it_is_sampled_where_it_is_missing_and_says_so():
    net = network()
    row, planner = rows_of(net, x=[0.5], z=[2.0]), Planner(net, BYTES)
    found = infer_distributions(net, planner, row, ["y"], method=Method(samples=100_000))
    assert found.sampled
    assert "laplace node 'y'" in found.reason

    def mass(end):
        def density(y):
            return joint(0.5, y).sum() * stats.norm.pdf(2.0, 1 + 2 * y, 3)

        return integrate.quad(density, -30, end, points=[-1.5], limit=200)[0]

    assert found.log_evidence[0] == approx(np.log(mass(30)), abs=0.01)
    expected = [mass(end) / mass(30) for end in (-1, 0, 2)]
    assert found.distributions["y"].cdf([-1, 0, 2])[:, 0] == approx(expected, abs=0.01)
    with pytest.raises(InvalidInput) as refusal:
        infer(net, planner, row, ["a"], method=Method("exact"))
    assert (refusal.value.code, refusal.value.node) == ("no_exact_method", "y")


def test_it_is_sampled_where_a_continuous_parent_is_missing():
    net = network()
    found = infer(net, Planner(net, BYTES), rows_of(net, y=[0.2]), ["a"])
    both = integrate.quad_vec(lambda x: joint(x, 0.2), -9, 9)[0]
    error = found.sampled[0].posteriors["a"][0]
    assert found.posteriors["a"][:, 0] == approx(both / both.sum(), abs=4 * error)


def test_rows_are_drawn_exactly_given_it():
    net = network()
    sampler = PosteriorSampler(net, Planner(net, BYTES), rows_of(net, x=[0.5], y=[0.2]), Method())
    both = joint(0.5, 0.2)
    assert sampler.resampled is None
    assert sampler.draw(20_000).column("a").mean() == approx(both[1] / both.sum(), abs=0.015)


def test_its_cells_can_be_left_out():
    net = network(with_child=False)
    rows, planner = rows_of(net, a=[1], x=[0.5], y=[9.0]), Planner(net, BYTES)
    leaving = LeavingOut(net, planner, Method())
    found = leaving.surprises(rows, infer(net, planner, rows).log_evidence, np.array([True]))
    assert not leaving.sampled
    assert found.expected[found.positions["y"]] == approx([2.75], abs=1e-6)


def test_em_finds_its_hidden_parent():
    net, rng = network(with_child=False), np.random.default_rng(0)
    rows = with_gaps(sample(net, 3000, rng), 0, rng, absent=["a"])
    rows.column("y")[:300] = np.nan
    nodes = unfitted(net)
    nodes[0] = replace(nodes[0], options=NodeOptions(latent=True))
    task = Task(nodes)
    check_exact(task, rows.incomplete, rows)
    fitted = finish(fit_em(task, [rows], EmOptions(60, restarts=2)))
    cpd = fitted.network.cpds["y"]
    order = cpd.weights[:, 0].argsort()
    assert cpd.weights[order] == approx(net.cpds["y"].weights, abs=0.15)
    assert cpd.scale[order] == approx(SCALES, abs=0.15)


@pytest.mark.parametrize("missing", ["x", "y"])
def test_em_is_refused_where_it_has_no_exact_step(missing):
    net = network()
    with pytest.raises(InvalidInput, match="`sgd`") as refusal:
        check_exact(Task(unfitted(net)), frozenset({missing}), net.layout.blank(0))
    assert (refusal.value.code, refusal.value.node) == ("no_exact_method", "y")


def test_a_prior_shrinks_its_slopes_and_an_update_is_refused():
    net = network()
    rows = sample(net, 40, np.random.default_rng(0))
    plain, shrunk = (
        finish(fit_complete(Task(unfitted(net), prior), [rows])).network
        for prior in (None, Prior("uniform", 1.0))
    )
    sizes = [np.abs(each.cpds["y"].weights[:, 1]).sum() for each in (plain, shrunk)]
    assert sizes[1] < sizes[0]
    with pytest.raises(InvalidInput, match="keeps no summary") as refusal:
        continuation(plain, net.layout.by_name, None, 1.0, 10**6)
    assert (refusal.value.code, refusal.value.node) == ("cannot_update", "y")


def graph_with(**entry):
    return GraphDocument.model_validate({"nodes": [{"name": "y", "family": "laplace", **entry}]})


def test_its_option_is_read_used_and_stored():
    document = pickle.loads(pickle.dumps(graph_with(min_scale=4.0)))
    assert document.model_dump(exclude_unset=True)["nodes"][0]["min_scale"] == 4
    graph = Graph(document)
    nodes = list(graph.nodes(graph.stated_variables, 10**6, []))
    fitted = finish(fit_complete(Task(nodes), [Batch.of([Y], {"y": np.arange(3.0)})])).network
    again = stored.loads(stored.dumps(fitted))
    assert again.cpds["y"].scale == approx([4])
    assert network_document(again)["nodes"][0]["min_scale"] == 4


def test_options_are_checked():
    for entry in ({"min_scale": -1.0}, {"min_scales": 1.0}):
        with pytest.raises(ValidationError) as error:
            graph_with(**entry)
        assert error.value.errors()[0]["loc"] == ("nodes", 0, *entry)
    for entry in ({"min_sd": 1.0}, {"min_scale": 1.0, "family": "gaussian"}):
        with pytest.raises(InvalidInput, match="takes no") as refusal:
            list(Graph(graph_with(**entry)).nodes({"y": Y}, 10**6, []))
        assert (refusal.value.node, refusal.value.option) == ("y", next(iter(entry)))


def test_the_bounds_in_its_document_hold_for_a_network():
    with pytest.raises(InvalidInput, match="scale") as refusal:
        Network.of([Laplace(Y, (), np.zeros((1, 1)), np.zeros(1))])
    assert (refusal.value.code, refusal.value.node) == ("invalid_cpd", "y")


def test_the_schema_describes_it_only_while_it_is_registered():
    content = stored.dumps(network())
    described = GraphDocument.model_json_schema()["$defs"]
    assert {"LaplaceDocument", "TableDocument"} <= described.keys()
    assert "laplace" in described["NodeDocument"]["properties"]["family"]["x-choices"]
    unregister("laplace")
    try:
        assert "laplace" not in json.dumps(GraphDocument.model_json_schema()).lower()
        with pytest.raises(ValidationError, match="no family 'laplace'"):
            graph_with()
        with pytest.raises(InvalidInput, match="not registered"):
            stored.loads(content)
    finally:
        register(LaplaceFamily)


def test_it_appears_in_the_parameter_table():
    rows = [row for row in parameter_table(network()).to_pylist() if row["family"] == "laplace"]
    assert [(r["given"], r["parameter"], r["parent"], r["value"]) for r in rows[3:]] == [
        ('{"a":"yes"}', "location", None, 3.0),
        ('{"a":"yes"}', "slopes", "x", -0.5),
        ('{"a":"yes"}', "scale", None, 1.5),
    ]


def test_a_diff_tells_it_from_a_gaussian():
    before = Network.of([Laplace(Y, (), np.zeros((1, 1)), np.ones(1))])
    assert [change.change for change in diff(before, Network.of([normal(Y)])).cpds] == ["family"]


@pytest.mark.parametrize("format", sorted(WRITERS.keys() - {"dot"}))
def test_formats_that_cannot_hold_it_refuse_it(format):
    net = Network.of([Laplace(Y, (), np.zeros((1, 1)), np.ones(1))])
    with pytest.raises(InvalidInput, match="cannot hold the laplace node 'y'") as refusal:
        WRITERS[format](net, "title", PLAIN_USAGE, 10**6)
    assert (refusal.value.code, refusal.value.node) == ("cannot_export", "y")


def test_a_name_or_an_option_cannot_mean_two_things():
    class Options(FamilyOptions):
        l2: str = "much"

    class Rival(LaplaceFamily):
        options_type = Options

    with pytest.raises(ValueError, match="already named 'laplace'"):
        register(Rival)
    Rival.cpd_type = type("Other", (Laplace,), {"family": "other"})
    with pytest.raises(ValueError, match="'l2'"):
        register(Rival)
    assert "other" not in FAMILIES


def test_a_family_may_name_its_options_and_be_put_in_the_registry_by_hand(monkeypatch):
    class ByHand(LaplaceFamily):
        own_options = frozenset({"l2", "hidden"})

    monkeypatch.setitem(FAMILIES, "laplace", ByHand)
    graph = Graph(graph_with(hidden=[3]))
    [node] = graph.nodes(graph.stated_variables, 10**6, [])
    assert (node.options.hidden, node.options.l2) == ([3], None)


def linear(slope=2.0):
    return Network.of([normal(X, mean=1.0), UnitNormal(Y, (X,), slope)])


def test_a_linear_gaussian_form_makes_missing_numbers_exact():
    net = linear()
    found = infer(net, Planner(net, BYTES), rows_of(net, y=[7.0]), ["x"], method=Method("exact"))
    assert found.posteriors["x"][:, 0] == approx([(1 + 2 * 7) / 5, 5**-0.5])
    again = read(WRITERS["net"](net, "title", PLAIN_USAGE, 10**6).text).network
    assert again.cpds["y"].linear_gaussian.parameters.tolist() == [[0, 2, 1]]
    assert stored.loads(stored.dumps(net)).cpds["y"].slope == 2


def test_em_gives_a_linear_gaussian_form_its_expected_statistics():
    net, rng = linear(), np.random.default_rng(0)
    rows = with_gaps(sample(net, 300, rng), 0.4, rng)
    fitted = finish(fit_em(Task(unfitted(net)), [rows])).network

    def log_likelihood(step):
        moved = fitted.with_cpds({"y": UnitNormal(Y, (X,), fitted.cpds["y"].slope + step)})
        return infer(moved, Planner(moved, BYTES), rows).log_evidence.sum()

    assert log_likelihood(0) > max(log_likelihood(-1e-3), log_likelihood(1e-3))


def test_statistics_make_an_update_and_an_unused_prior_is_reported():
    net = linear()
    first, second = sample(net, 200, np.random.default_rng(0)).chunks(100)
    base = finish(fit_complete(Task(unfitted(net), Prior("uniform", 1.0)), [first]))
    assert [(notice.code, notice.node) for notice in base.notices] == [("prior_not_used", "y")]
    task = continuation(base.network, net.layout.by_name, None, 1.0, 10**6)
    updated = finish(fit_complete(task, [second])).network
    at_once = finish(fit_complete(Task(unfitted(net)), [first, second])).network
    assert updated.cpds["y"].slope == approx(at_once.cpds["y"].slope, rel=1e-12)


def test_it_goes_from_a_table_to_an_answer_through_the_package():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    graph = {"nodes": [{"name": "y", "family": "laplace"}], "edges": [["x", "y"]]}
    frame = pd.DataFrame({"x": x, "y": rng.laplace(1 + 2 * x, 0.5)})
    model = dagfit.fit(frame, "mle", graph=graph)
    with pytest.warns(dagfit.DagfitWarning, match="Likelihood weighting"):
        answer = model.query(["y"], {"x": 1.0}, quantiles=[0.1, 0.5], samples=50_000)
    expected = stats.laplace.ppf([0.1, 0.5], 3, 0.5)
    assert list(answer["quantiles"]["y"].values()) == approx(expected, abs=0.04)
    assert model.sample(20_000, {"x": 1.0})["y"].std() == approx(0.5 * 2**0.5, abs=0.03)
    assert set(model.parameters().query("node == 'y'").parameter) == {"location", "slopes", "scale"}
