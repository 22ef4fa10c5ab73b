"""What is particular to each format."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from engine.cpd.table import Table
from engine.formats.dialects import dot
from engine.formats.registry import read
from engine.formats.syntax import grammar
from engine.network import Network
from engine.variables import Variable
from tests.engine.formats.samples import LAWN, SAMPLES, by_label, codes, exported, refusal
from tests.engine.networks import discrete, random_cpd, random_network

BIF, XMLBIF, XDSL, NET, DNE, UAI, DSC = SAMPLES.values()


def test_javabayes_lists_the_child_slowest():
    text = """/* Quotes, and no commas. */ network "a garden" { property "by = me; 1999" ; }
    variable "the hose" { //2 values
        type discrete[2] { "off" "full on" }; property "position = (1,
        2)" ; }
    variable "Sky" { property unfinished = {1}
        type discrete[3] { "a, b" "}" /* } */ "c" }; }
    variable "Lawn" { type discrete[2] { "dry" "wet" }; }
    probability ( "the hose" ) { table 0.6 0.4 ; }
    probability ( "Sky" ) { default 0.5 0.3 0.2 ; }
    probability ( "Lawn" "the hose" "Sky" ) { //3 variable(s)
        table 0.9 0.8 0.7 0.4 0.25 0.05 // dry
              0.1 0.2 0.3 0.6 0.75 0.95 ; }"""
    lawn = read(text).network.cpds["Lawn"]
    assert [parent.states for parent in lawn.parents] == [("off", "full on"), ("a, b", "}", "c")]
    assert lawn.p.tolist() == LAWN


def test_a_default_fills_the_rows_that_are_not_given():
    text = BIF.replace("(off, clear)", "default").replace("(on, rain) 0.05, 0.95;", "")
    assert read(text).network.cpds["Lawn"].p.tolist() == [*LAWN[:5], LAWN[0]]


def test_bnlearn_quotes_neither_spaces_nor_brackets():
    text = BIF.replace("Sky", "M. Sky").replace("grey", "very grey").replace("rain", "(1_2]")
    lawn = read(text.replace("clear", ">=7.5/h")).network.cpds["Lawn"]
    assert lawn.parents[1] == Variable("M. Sky", (">=7.5/h", "very grey", "(1_2]"))
    assert lawn.p.tolist() == LAWN
    assert read(NET.replace("Sky", "M. Sky")).network.parents["Lawn"] == ("Hose", "M. Sky")
    refusal(NET + 'node Hose Sky { states = ("a"); }', "more than one way", at="(Lawn |")


@pytest.mark.parametrize(
    ("text", "old", "new", "words"),
    [
        (BIF, "(on, rain)", "(on, snow)", ["'snow'", "'Sky'"]),
        (BIF, "(on, rain)", "(on,  grey)", ["second row", "Sky = 'grey'"]),
        (BIF, "(on, rain)", "(on)", ["1 state for 2 parents"]),
        (BIF, "| Hose, Sky", "| Hose, Skye", ["Did you mean 'Sky'"]),
        (BIF, "[ 3 ]", "[ 4 ]", ["declares 4 states but lists 3"]),
        (BIF, "dry, wet", "dry, dry", ["'dry' more than once"]),
        (BIF, "0.6, 0.4;", "0,6 0,4;", ["decimals with a point"]),
        (NET, "(Sky |)", "(Sky | Lawn)", ["cycle"]),
        (NET, "(0.6 0.4);", "(0.6 0.4); data = (1 0);", ["twice"]),
        (NET, "discrete node Sky", "decision Sky", ["decision nodes ('Sky')"]),
        (NET, "node Lawn", "utility Lawn", ["utility nodes ('Lawn')"]),
        (NET, "data = (0.6 0.4)", "model_data = (if (a == 1, 0, 1))", ["equation nodes ('Hose')"]),
        (NET, "node Lawn", "instance Pump : P (x = y);\nnode Lawn", ["instance nodes ('Pump')"]),
        (DNE, "NATURE", "DECISION", ["decision nodes ('Hose')"]),
        (DNE, "probs = (0.6, 0.4)", 'equation = "p(Hose) = 1"', ["equation nodes ('Hose')"]),
        (DNE, "0.6, 0.4", "0.6, @undef", ["'@undef'", "'Hose'"]),
        (XMLBIF, '"nature"', '"utility"', ["utility nodes ('Hose')"]),
        (XMLBIF, 'VERSION="0.3"', 'VERSION="0.2"', ["0.3"]),
        (XMLBIF, "<!ELEMENT", '<!ENTITY a "aa"> <!ELEMENT', ["entity"]),
        (XMLBIF, "<!ELEMENT", '<!ENTITY a SYSTEM "absent.txt"> <!ELEMENT', ["entity"]),
        (XDSL, "</nodes>", '<equation id="E"/></nodes>', ["equation nodes ('E')"]),
        (XDSL, "</nodes>", "</nodes><dynamic/>", ["dynamic network"]),
        (UAI, "BAYES", "MARKOV", ["Markov network"]),
        (UAI, "3 0 1 2", "3 0 7 2", ["'7' is not declared"]),
        (UAI, "0.95\n", "0.95\n2 0.5 0.5", ["after its last table"]),
        (NET, "(80 40)", "(" * 5000, ["nests"]),
        (XDSL, "<nodes>", "<a>" * 5000, ["nests"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_line(text, old, new, words):
    where = None if "cycle" in words else new.strip().rpartition("\n2 ")[2]
    refusal(text.replace(old, new), *words, at=where)


def test_a_short_file_cannot_ask_for_vast_tables(monkeypatch):
    def children(count, parents):
        names = [f"p{at}" for at in range(parents)]
        families = names + [f"c{at} | {', '.join(names)}" for at in range(count)]
        return "".join(
            f"variable {family.split()[0]} {{ type discrete [2] {{a, b}}; }}\n"
            f"probability ({family}) {{ default 0.5 0.5; }}\n"
            for family in families
        )

    assert refusal(children(1, 40), "'c0'", "40 parents") == "table_too_large"
    assert refusal(children(3, 15), "'c1'", cells=2**16) == "table_too_large"
    monkeypatch.setattr(grammar, "MOST_PARTS", 10)
    assert {refusal(text) for text in SAMPLES.values()} == {"file_too_large"}


def test_an_outside_doctype_is_not_fetched(tmp_path):
    (outside := tmp_path / "bif.dtd").write_text('<!ENTITY name "Hose">')
    lines = XMLBIF.splitlines()
    text = "\n".join([f'<!DOCTYPE BIF SYSTEM "{outside}">', *lines[2:]])
    assert read(text).network.cpds["Lawn"].p.tolist() == LAWN
    refusal(text.replace("<FOR>Hose", "<FOR>&name;"), "entity", at="&name;")


def with_node(node):
    return XDSL.replace("</nodes>", f"{node}</nodes>")


def test_a_deterministic_node():
    node = """<deterministic id="Go"><state id="yes"/><state id="no"/><parents>Hose Sky</parents>
        <resultingstates>yes yes no yes no no</resultingstates></deterministic>"""
    assert read(with_node(node)).network.cpds["Go"].p[:, 0].tolist() == [1, 1, 0, 1, 0, 0]
    dne = "node Go { states = (yes, no); parents = (Sky); functable = (no, #0, no); };\nnode Lawn"
    assert read(DNE.replace("node Lawn", dne)).network.cpds["Go"].p[:, 0].tolist() == [0, 1, 0]


def test_noisy_max_takes_the_strongest_proposal():
    hose = {"on": [0.2, 0.5, 0.3], "off": [0, 0, 1]}
    sky = {"grey": [0.1, 0.3, 0.6], "rain": [0.7, 0.2, 0.1], "clear": [0, 0, 1]}
    leak = [0.01, 0.04, 0.95]
    parameters = " ".join(str(p) for row in (*hose.values(), *sky.values(), leak) for p in row)
    node = f"""<noisymax id="Mud"><state id="deep"/><state id="some"/><state id="none"/>
        <parents>Hose Sky</parents><strengths>1 0 1 2 0</strengths>
        <parameters>{parameters}</parameters></noisymax>"""
    found = by_label(read(with_node(node)).network)
    for h, s, (level, state) in itertools.product(hose, sky, enumerate(["deep", "some", "none"])):
        proposals = (each for each in itertools.product(range(3), repeat=3) if min(each) == level)
        expected = sum(hose[h][a] * sky[s][b] * leak[c] for a, b, c in proposals)
        assert found["Mud", h, s, state] == approx(expected)
    refusal(with_node(node.replace("1 2 0<", "1 1 0<")), "'Sky'", at="<strengths>")
    refusal(with_node(node.replace("0.04", "0.4")), "'Mud'", at="<parameters>")


@pytest.mark.parametrize("off", [0, 1])
def test_a_wide_noisy_or_stays_compact_in_xdsl(off):
    rng = np.random.default_rng(0)
    causes = [random_cpd("table", discrete(f"c{at}", 2 + at % 2), [], rng) for at in range(40)]
    variables = [cause.variable for cause in causes]
    first = random_cpd("noisy_or", discrete("first"), variables, rng)
    first = replace(first, off=(*first.off[:-1], off))
    second = random_cpd("noisy_or", discrete("second"), [*variables, first.variable], rng)
    below = random_cpd("table", discrete("below"), [variables[1], first.variable], rng)
    network = Network.of([*causes, first, second, below])
    back = read(exported(network, "xdsl").text).network
    assert back.cpds["second"].family == "noisy_or"
    rows, same_rows = network.layout.blank(200), back.layout.blank(200)
    for name, node in network.nodes.items():
        states = (rng.random(200) < (0.05 if name[0] == "c" else 0.5)).astype(int)
        rows.column(name)[:] = states
        turned = back.nodes[name].variable.states != node.variable.states
        same_rows.column(name)[:] = 1 - states if turned else states
    for name, cpd in network.cpds.items():
        assert back.cpds[name].log_density(same_rows) == approx(cpd.log_density(rows))


def test_hugin_s_typed_nodes_and_experience():
    text = """class Typed { inputs = ();
    node Age { states = ("" "" ""); subtype = interval; state_values = (-infinity 12 30 infinity); }
    node Die { states = ("" ""); subtype = number; state_values = (1 2.5); }
    node Flag { states = ("" ""); subtype = boolean; }
    potential (Age) { data = (0.2 0.3 0.5); }
    potential (Die) { data = (0.5 0.5); }
    potential (Flag | Die) { data = ((0.25 0.75) (0.5 0.5)); experience = (8 0); }
    }"""
    network = read(text).network
    age, die, flag = (node.variable for node in network.nodes.values())
    assert age.states == ("[-inf, 12)", "[12, 30)", "[30, inf)")
    assert np.searchsorted(age.cuts, [11.999999999, 12, 29.9, 30]).tolist() == [0, 1, 1, 2]
    assert (die.states, flag.states) == (("1", "2.5"), ("false", "true"))
    for each in network, read(exported(network, "net").text).network:
        assert each.cpds["Flag"].alpha.tolist() == [[2, 6], [0, 0]]
    assert "counts_dropped" not in codes(exported(network, "net"))
    assert "counts_dropped" in codes(exported(network, "bif"))


def test_hugin_s_continuous_nodes():
    text = f"""{NET} continuous node X {{ }} continuous node Y {{ }}
    potential (X) {{ data = normal (-1.5e1, 4); }}
    potential (Y | Hose X) {{ data = (normal (2 + -0.5 * X, 9) normal (X - 1, 0.25)); }}"""
    refusal(text.replace("data = normal (-1.5e1, 4)", "data = (normal (1, 0))"), "variance")
    refusal(text.replace("X - 1", "X * X"), "linear", at="X * X")
    x, y = (read(text).network.cpds[name] for name in "XY")
    assert (x.intercept.tolist(), x.sd.tolist()) == ([-15], [2])
    assert (y.intercept.tolist(), y.coefficients.tolist()) == ([2, -1], [[-0.5], [1]])
    assert y.sd.tolist() == [3, 0.5]
    for seed in range(5):
        network = random_network(np.random.default_rng(seed), 3, gaussians=4)
        back = read(exported(network, "net").text).network
        for name in (variable.name for variable in network.layout.continuous):
            assert back.cpds[name].parameters == approx(network.cpds[name].parameters, rel=1e-15)


def test_netica_s_levels_classes_and_notes():
    imported = read("""bnet n {
    define node Coin { states = (heads, tails); probs = (0.5, 0.5); };
    node Bent (Coin) { probs = (0.75, 0.25); numcases = 4; };
    node Heat { discrete = FALSE; states = (cold, hot); levels = (0, 20, INFINITY);
        parents = (Bent); functable = (20, 19.5); equation = "Heat (Bent) = ..."; };
    node Count { levels = (1, 2); probs = (1, 0); };
    node TITLE1 { kind = CONSTANT; discrete = FALSE; };
    };""")
    bent, heat, count = imported.network.cpds.values()
    assert (bent.variable.states, bent.alpha.tolist()) == (("heads", "tails"), [[3, 1]])
    assert (heat.variable.cuts, heat.p.tolist()) == ((math.nextafter(20, 0),), [[0, 1], [1, 0]])
    assert count.variable.states == ("1", "2")
    assert codes(imported) == {"nodes_ignored", "equation_ignored", "intervals_widened"}


def test_a_uai_file_from_pyagrum_is_flagged():
    assert codes(read(UAI.replace("3 0 1 2", "3 0 1 2   # Lawn"))) == {"uai_order"}


def test_an_edited_export_restores_only_what_still_fits():
    age = Variable.of_bins("my age", [12, 30])
    text = exported(Network.of([Table(age, (), np.array([[0.2, 0.3, 0.5]]))]), "bif").text
    assert "{ minus_inf_12, s_12_30, s_30_inf }" in text
    imported = read(text.replace("{ minus_inf_12, s_12_30,", "{ s_12_30, child,"))
    variable = imported.network.nodes["my age"].variable
    assert variable == Variable("my age", ("(12, 30]", "child", "(30, inf)"))
    assert codes(imported) == {"notes_outdated"}
    refusal(text.replace("%22format%22:1", "%22format%22:2"), "later dagfit", at="property dagfit")


def test_text_stays_text_in_dot():
    names = ['a"]; b [URL="x', "c\\", "\\N", "<b>&lt;", "d\ne", "\x01"]
    parents = {name: names[:1] if at == 1 else [] for at, name in enumerate(names)}
    text = dot.drawing(parents, '"', arrows={(names[0], names[1]): {"tooltip": '"', "weight": 2}})
    shown = [r"a\"]; b [URL=\"x", r"c\\", r"\\N", "<b>&amp;lt;", r"d\ne", "&#92;&#92;u0001"]
    assert text.splitlines() == [
        r'digraph "\"" {',
        "  node [shape=ellipse];",
        *(f'  "{name}" [label="{name}"];' for name in shown),
        rf'  "{shown[0]}" -> "{shown[1]}" [tooltip="\"", weight="2"];',
        "}",
    ]


def test_an_xdsl_file_from_pyagrum_is_flagged():
    text = exported(read(SAMPLES["xdsl"]).network, "xdsl").text
    assert codes(read(text)) == codes(read(SAMPLES["xdsl"]))
    assert "xdsl_order" in codes(read(text.replace('app="dagfit"', 'app="aGrUM 3.3.1"')))
