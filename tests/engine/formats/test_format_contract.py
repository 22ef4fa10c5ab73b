"""What holds for every format in the registry."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from engine.cpd.options import NodeOptions
from engine.cpd.table import Table
from engine.errors import InvalidInput
from engine.formats import stored
from engine.formats.registry import READERS, WRITERS, read
from engine.network import Network
from engine.variables import Variable
from tests.engine.formats.samples import (
    LAWN,
    SAMPLES,
    by_label,
    codes,
    exported,
    labelled_network,
    refusal,
)
from tests.engine.networks import discrete, random_cpd, random_network

every_reader = pytest.mark.parametrize("format", READERS)
both_ways = pytest.mark.parametrize("format", [name for name in READERS if name in WRITERS])


@every_reader
def test_the_sample_is_recognised_and_read(format):
    text = SAMPLES[format]
    assert [name for name, reader in READERS.items() if reader.sign.match(text)] == [format]
    for variant in text, f"\n \n{text}\n\n", text.strip(), text.replace("0.4", "4E-01"):
        imported = read(variant)
        hose, sky, lawn = imported.network.cpds.values()
        assert (hose.p.tolist(), sky.p.tolist()) == ([[0.6, 0.4]], [[0.5, 0.3, 0.2]])
        assert (lawn.parent_names, lawn.p.tolist()) == ((hose.name, sky.name), LAWN)
        assert sky.variable.states == (("clear", "grey", "rain"), ("0", "1", "2"))[format == "uai"]
        assert imported.notices == []


@every_reader
def test_a_row_that_misses_one_by_rounding_is_normalised(format):
    imported = read(SAMPLES[format].replace("0.75", "0.749"))
    assert [*imported.network.cpds.values()][2].p[4] == approx([0.25 / 0.999, 0.749 / 0.999])
    assert codes(imported) == {"rows_normalised"}


@every_reader
@pytest.mark.parametrize("wrong", ["0.65", "-0.75", "0.7.5", "nan", "1e999", "0_75", "7x"])
def test_a_wrong_number_is_refused_with_node_and_line(format, wrong):
    text = SAMPLES[format].replace("0.75", wrong)
    refusal(text, "'2'" if format == "uai" else "'Lawn'", at=wrong)


@every_reader
def test_limits(format):
    assert refusal(SAMPLES[format], "12 cells", cells=11) == "table_too_large"
    assert refusal(SAMPLES[format], "3 states", states=2) == "too_many_states"
    assert refusal(SAMPLES[format], "3 nodes", nodes=2) == "too_many_nodes"


@every_reader
def test_a_file_cut_short_is_refused(format):
    text = SAMPLES[format].rstrip()
    for length in range(1, len(text)):
        refusal(text[:length])


@every_reader
def test_damage_gives_a_valid_network_or_a_line(format):
    rng, refused = random.Random(0), 0
    texts = [SAMPLES[format]]
    if format in WRITERS:
        texts.append(exported(labelled_network(np.random.default_rng(3)), format).text)
    for _ in range(400):
        text = damaged(rng.choice(texts), rng)
        try:
            network = read(text).network
        except InvalidInput as error:
            refused += 1
            assert int(re.match(r"At line (\d+): ", error.message)[1]) <= text.count("\n") + 1
        else:
            for cpd in stored.loads(stored.dumps(network)).cpds.values():
                assert cpd.p.min() >= 0 and cpd.p.sum(1) == approx(1)
    assert refused > 200


_JUNK = [*"(){}<>;,|=\"'%#/\\&-.0\n\0é", "/*", "//", "9" * 30, "1e999", '""', "()", "<a/>"]


def damaged(text, rng):
    parts = re.findall(rng.choice([r"(?s:.)", r"[\w.]+|\W", r".*\n"]), text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, other = rng.randrange(len(parts)), rng.choice(rng.choice([parts, _JUNK]))
        parts[at] = rng.choice(["", other, parts[at] + other, parts[at] * 2])
    return "".join(parts)


def assert_round_trip(network, format):
    imported = read(exported(network, format, ["n/a", '"-"']).text)
    assert imported.network.nodes.keys() == network.nodes.keys()
    for name, cpd in network.cpds.items():
        back = imported.network.cpds[name]
        assert back.members == cpd.members
        assert back.p.tolist() == cpd.p.tolist()
    assert (imported.usage.missing, imported.notices) == (["n/a", '"-"'], [])


@both_ways
def test_awkward_labels_and_bins_come_back_to_the_bit(format):
    for seed in range(40):
        assert_round_trip(labelled_network(np.random.default_rng(seed)), format)


_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)


@settings(max_examples=30)
@given(st.lists(_TEXT.map(str.strip).filter(bool), min_size=4, max_size=8), st.integers(0, 999))
def test_any_text_comes_back(labels, seed):
    network = labelled_network(np.random.default_rng(seed), labels)
    for format in READERS.keys() & WRITERS.keys():
        assert_round_trip(network, format)


@both_ways
def test_a_change_of_spelling_is_reported_in_the_file_too(format):
    variable = Variable("a\nb", ("x\ty", "z"))
    result = exported(Network.of([Table(variable, (), np.array([[0.5, 0.5]]))]), format)
    assert codes(result) == {"names_changed"}
    assert r"The node 'a\nb' is written" in result.text
    assert r"the state 'x\ty' is written" in result.text


@both_ways
def test_compact_cpds_are_expanded_with_a_warning(format):
    for seed in range(6):
        network = random_network(np.random.default_rng(seed), compact=True)
        result = exported(network, format)
        assert by_label(read(result.text).network) == approx(by_label(network), abs=1e-12)
        expanded = [notice for notice in result.notices if notice.code == "cpd_expanded"]
        assert len(expanded) == sum(cpd.family != "table" for cpd in network.cpds.values())


@both_ways
def test_what_cannot_be_a_table_is_refused(format):
    rng = np.random.default_rng(0)
    causes = [random_cpd("table", discrete(f"c{at}"), [], rng) for at in range(40)]
    wide = random_cpd("logistic", discrete("y"), [cause.variable for cause in causes], rng)
    with pytest.raises(InvalidInput, match=r"logistic CPD of 'y'.*40 parents"):
        exported(Network.of([*causes, wide]), format)
    number = random_cpd("gaussian", Variable("x"), [], rng)
    mixed = random_cpd("logistic", discrete("y"), [number.variable], rng)
    with pytest.raises(InvalidInput, match="'x' is continuous"):
        exported(Network.of([number, mixed]), format)


@both_ways
def test_options_come_back_and_lost_counts_are_reported(format):
    p = np.array([[0.25, 0.75]])
    hidden, shown = Network.of(
        [
            Table(Variable("a b", ("x", "y")), (), p, counts=4 * p),
            Table(Variable("r", ("observed", "missing")), (), p),
        ]
    ).nodes.values()
    hidden = replace(hidden, options=NodeOptions(fixed=True))
    shown = replace(shown, options=NodeOptions(missingness_of="a b"))
    result = exported(Network([hidden, shown]), format)
    assert codes(result) >= {"kept_as_property", "counts_dropped"}
    back = read(result.text).network.nodes
    assert (back["a b"].options, back["r"].options) == (hidden.options, shown.options)
