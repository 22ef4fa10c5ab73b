"""Networks are written part by part: the same bytes as whole, in flat memory, at a stated cost."""

from dataclasses import replace

import numpy as np
import orjson
import pandas as pd
import pytest

import dagfit
from engine import parts
from engine.cost import afford
from engine.cpd.base import CPD
from engine.cpd.expansion import expanded
from engine.cpd.logistic import Logistic
from engine.cpd.table import Table
from engine.data import Layout
from engine.formats import lazy_document, stored
from engine.formats.document import network_document
from engine.formats.indented import indented_pieces
from engine.formats.lazy_document import lazy_network_document, writing_cost
from engine.formats.registry import read
from engine.formats.uncertainty import posterior_field
from engine.formats.usage import Usage
from engine.lazy_json import LazyArray, LazyObject, pieces
from engine.limits import MIB, Limits
from engine.network import Network
from engine.network_files import EXPORT_FORMATS, read_model, write_model
from engine.questions.diff import diff
from engine.questions.parameter_table import parameter_chunks
from engine.variables import Variable
from tests.engine.formats.large import watched, wide_bif
from tests.engine.formats.samples import exported, labelled_network

USAGE = Usage(["n/a"], "A")


@pytest.fixture(scope="module")
def fitted():
    """Every family, with counts, intervals and a posterior from incomplete rows."""
    rng = np.random.default_rng(0)
    rows = {name: rng.choice(["no", "yes"], 200) for name in "ABCDEF"}
    rows = pd.DataFrame(rows | {name: rng.normal(size=200) for name in "XY"})
    families = {"D": "logistic", "E": "neural", "F": "noisy_or"}
    graph = {
        "nodes": [{"name": name, "family": family} for name, family in families.items()],
        "edges": [[parent, child] for parent in "AB" for child in "CDEFX"] + [["Y", "X"]],
    }
    gaps = rows[["A", "B"]].mask(rng.random((200, 2)) < 0.2)
    models = [
        dagfit.fit(rows, "bayesian", graph=graph),
        dagfit.fit(gaps, "em", graph={"edges": [["A", "B"]]}, prior={"kind": "uniform"}),
    ]
    assert posterior_field(models[1].engine_model.network)
    return [model.engine_model for model in models]


@pytest.fixture(params=[1, 300, parts.PART_BYTES])
def any_part_size(request, monkeypatch):
    for module in parts, lazy_document:
        monkeypatch.setattr(module, "PART_BYTES", request.param)
    monkeypatch.setattr(stored, "_PIECE_BYTES", request.param)


@pytest.fixture
def networks(fitted):
    made = [labelled_network(np.random.default_rng(seed)) for seed in range(20)]
    return made + [model.network for model in fitted]


def test_a_document_in_parts_is_the_whole_one(networks, any_part_size):
    for network in networks:
        for cpds in True, False:
            text = b"".join(pieces(lazy_network_document(network, USAGE, cpds)))
            assert text == orjson.dumps(network_document(network, USAGE, cpds))


def test_an_exported_document_is_the_whole_one_indented(fitted, any_part_size):
    for model in fitted:
        whole = network_document(model.network) | posterior_field(model.network)
        expected = orjson.dumps(whole, option=orjson.OPT_INDENT_2)
        assert b"".join(write_model(model, "json").pieces) == expected


def test_empty_parts_are_indented_as_empty_values_are():
    lazy = LazyObject([{}, {"a": LazyArray([[], LazyObject([]), [[], "\n"]]), "b": LazyArray([])}])
    expected = orjson.dumps({"a": [{}, [], "\n"], "b": []}, option=orjson.OPT_INDENT_2)
    assert b"".join(indented_pieces(lazy)) == expected


def test_a_stored_network_reads_the_same_in_pieces(networks, any_part_size):
    trap = Variable('},{"name":"', ("},{", "name"))
    for network in [*networks, Network.of([Table(trap, (), np.array([[0.5, 0.5]]))])]:
        content = stored.dumps(network)
        assert content == orjson.dumps(orjson.loads(content))
        assert stored.dumps(stored.loads(content)) == content


def test_a_list_inside_a_node_is_not_taken_for_the_nodes(any_part_size):
    whole = {"format": 2, "nodes": [{"name": "a", "own": [{"name": "b"}, {"name": "c"}]}] * 9}
    assert stored._parsed(orjson.dumps(whole)) == whole


def test_net_has_a_pair_of_brackets_around_the_states_of_each_parent():
    sizes = {"a": 2, "b": 1, "c": 3, "d": 2}
    parents = tuple(Variable(name, tuple("xyz"[:size])) for name, size in sizes.items())
    roots = [Table(own, (), np.full((1, own.size), 1 / own.size)) for own in parents]
    p = np.random.default_rng(0).dirichlet([1, 1], 12)
    text = exported(Network.of([*roots, Table(Variable("e", ("x", "y")), parents, p)]), "net").text

    def nested(rows):
        if rows.ndim == 1:
            return f"({' '.join(map(repr, rows.tolist()))})"
        return "(" + "\n    ".join(map(nested, rows)) + ")"

    assert f"data = {nested(p.reshape(*sizes.values(), 2))};" in text


def _lengths(model):
    """Each way to write it, as a function that gives how many bytes were written."""

    def document():

        afford(writing_cost(model.network), "")
        return sum(map(len, pieces(lazy_network_document(model.network, USAGE))))

    def tidy():
        return sum(len(orjson.dumps(chunk)) for chunk in parameter_chunks(model.network))

    def export(format):
        return lambda: sum(map(len, write_model(model, format).pieces))

    return {"document": document, "tidy": tidy} | {own: export(own) for own in EXPORT_FORMATS}


@pytest.mark.parametrize("form", ["document", "tidy", *EXPORT_FORMATS])
def test_long_labels_are_written_in_flat_memory_at_the_stated_size(form):
    model, _ = read_model(wide_bif(12, 1000, 1000).encode(), Limits())
    with watched() as watch:
        written = _lengths(model)[form]()
    assert watch.peak < 4 * MIB
    assert written > 45 * MIB or form not in ("document", "tidy", "json", "bif")
    assert watch.peak < 1.5 * watch.stated.memory
    assert written / 1.6 < watch.stated.answer < 1.5 * written + 100_000


@pytest.mark.parametrize("form", ["document", "xmlbif", "xdsl", "net", "uai"])
def test_many_rows_take_no_more_memory_than_fewer(form, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 2**14)
    peaks = []
    for parents in 11, 14:
        model, _ = read_model(wide_bif(parents, 2).encode(), Limits())
        with watched() as watch:
            _lengths(model)[form]()
        peaks.append(watch.peak)
    assert peaks[1] < 1.5 * peaks[0]


def test_the_stated_size_of_each_family_is_near_the_truth(fitted):
    for cpd in (cpd for model in fitted for cpd in model.network.cpds.values()):
        written = len(orjson.dumps(cpd.document()))
        assert written / 1.5 < cpd.document_size.text < 3 * written, cpd.family


def test_an_expanded_cpd_holds_its_densities(fitted, any_part_size):
    for name in "DEF":
        cpd = fitted[0].network.cpds[name]
        densities = np.exp(cpd.log_density(Layout(cpd.members).every_row()))
        np.testing.assert_allclose(expanded(cpd).ravel(), densities, 1e-14)


def test_a_cpd_of_many_states_is_expanded_in_the_room_of_its_table():
    variable = Variable("c", tuple(f"s{at}" for at in range(4000)))
    cpd = Logistic(variable, (), (np.zeros((1, 4000)),))
    with watched() as watch:
        [factor] = cpd.factors
    np.testing.assert_allclose(factor.p, 1 / 4000)
    assert watch.peak < MIB


def _shuffled(table, rng):
    """Other numbers, over the same labels in another order."""
    *parents, variable = (
        replace(own, states=tuple(map(str, rng.permutation(own.states))), cuts=())
        for own in table.members
    )
    parents = tuple(parents[at] for at in rng.permutation(len(parents)))
    return Table(variable, parents, rng.dirichlet(np.ones(variable.size), len(table.p)))


def test_tables_are_compared_as_their_labelled_parameters_are():
    rng = np.random.default_rng(0)
    for table in (cpd for _ in range(30) for cpd in labelled_network(rng).cpds.values()):
        other = _shuffled(table, rng)
        assert table.largest_difference(other) == CPD.largest_difference(table, other)


def test_a_diff_takes_little_more_than_its_tables():
    before = read(wide_bif(15, 1000)).network
    after = before.with_cpds({"c": before.cpds["c"].with_table(np.full((2**15, 2), 0.5))})
    with watched() as watch:
        [change] = diff(before, after).cpds
    assert change.largest_difference == pytest.approx(0.376543210987655)
    assert watch.peak < 6 * before.cpds["c"].p.nbytes
