"""No small file takes much memory to read, or to store, unless that cost was stated first."""

import gzip

import orjson
import pytest

from engine.errors import Refusal
from engine.formats import stored
from engine.limits import MIB, Limits
from engine.network_files import read_model
from tests.engine.formats.large import watched, wide_bif

LONG = "x" * 100_000
COIN = (
    "<NETWORK><NAME>n</NAME><VARIABLE><NAME>a</NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME>"
    "</VARIABLE><DEFINITION><FOR>a</FOR><TABLE>0.5 0.5</TABLE></DEFINITION></NETWORK>"
)


def each(template, count):
    return "".join(template.replace("#", str(at)) for at in range(count))


def dne(shared, count):
    return f"bnet n {{ define node C {{ {shared} }}; {each('node n# (C) {};', count)} }};"


def default_rows():
    family = ", ".join(f"p{at}" for at in range(17))
    child = "variable c# { type discrete [2] {a, b}; }\n"
    return wide_bif(17, 1) + each(child + f"probability (c# | {family}) {{ default 1 0; }}", 500)


def noisy_max():
    root = '<cpt id="p#"><state id="a"/><state id="b"/><probabilities>1 0</probabilities></cpt>'
    gate = (
        '<noisymax id="c#"><state id="a"/><state id="b"/><state id="c"/>'
        f"<parents>{each('p# ', 17)}</parents><parameters>{'0 0 1 ' * 35}</parameters></noisymax>"
    )
    return f"<smile><nodes>{each(root, 17)}{each(gate, 500)}</nodes></smile>"


def normals_under_long_names():
    names = [f"p{at}{LONG}" for at in range(10)]
    nodes = "".join(f'node {n} {{ states = ("a" "b"); }} potential ({n}) {{}}' for n in names)
    table = f"potential (c | {' '.join(names)}) {{ data = ({'normal(0, 1) ' * 2**10}); }}"
    return f"net {{}} continuous node c {{}} {nodes} {table}"


def a_long_name_in_the_notes():
    notes = f"%7B%22format%22:1,%22nodes%22:%7B%22p%22:%7B%22name%22:%22{LONG * 5}%22%7D%7D%7D"
    child = "variable c# { type discrete [1] {a}; } probability (c# | p) { default 1; }\n"
    root = "variable p { type discrete [1] {a}; } probability (p) { table 1; }"
    return f'network n {{ property dagfit = "{notes}"; }} {root} {each(child, 1000)}'


def scores_left_out():
    bins = list(range(998))
    cpd = {"family": "logistic", "scores": {}}
    nodes = [{"name": f"n{at}", "bins": bins, "cpd": cpd} for at in range(60)]
    edges = [["n0", node["name"]] for node in nodes[1:]]
    return orjson.dumps({"nodes": nodes, "edges": edges}).decode()


REFUSED = {
    "default rows": (default_rows, "table_too_large"),
    "noisy nodes": (noisy_max, "table_too_large"),
    "numbered states": (
        lambda: f"bnet n {{ {each('node n# { numstates = 10000; };', 5000)} }};",
        "table_too_large",
    ),
    "inherited statements": (lambda: dne(each("f# = 1;", 5000), 5000), "file_too_large"),
    "inherited parents": (lambda: dne(f"parents = ({'p,' * 50_000});", 5000), "file_too_large"),
    "entities": (
        lambda: f'<!DOCTYPE BIF [<!ENTITY a "{LONG}">]><BIF>{"&a;" * 10_000}</BIF>',
        "bad_network_file",
    ),
    "declared attributes": (
        lambda: f"""<!DOCTYPE BIF [<!ATTLIST b {each("a# CDATA 'x' ", 5000)}>]><BIF/>""",
        "file_too_large",
    ),
    "nesting": (lambda: "<BIF>" + "<b>" * 100_000, "bad_network_file"),
    "rows of normals": (normals_under_long_names, "too_costly"),
    "a renamed parent": (a_long_name_in_the_notes, "too_costly"),
    "scores left out": (scores_left_out, "too_costly"),
    "many statements": (lambda: "net {}" + "a=1;" * 900_000, "too_costly"),
    "states of a padded file": (
        lambda: f"BAYES 500 {'10000 ' * 500} #{LONG * 50}",
        "too_costly",
    ),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_file_that_multiplies_is_refused_before_it_does(kind):
    make, code = REFUSED[kind]
    content, limits = (
        make().encode(),
        Limits(max_table_cells=10**5 if "numbered" in kind else 10**6),
    )
    with watched(most_memory=200 * MIB) as watch, pytest.raises(Refusal) as raised:
        stored.dumps(read_model(content, limits)[0].network)
    assert raised.value.code == code
    assert len(raised.value.message) < 1000
    assert watch.peak < 50 * MIB


def test_a_file_that_unpacks_to_too_much_is_never_held():
    content = gzip.compress(bytes(65 * MIB), 1)
    with watched() as watch, pytest.raises(Refusal, match="max_json_bytes"):
        read_model(content, Limits(max_json_bytes=64 * MIB))
    assert watch.peak < 8 * MIB


def test_a_long_namespace_is_not_copied_into_each_name():
    marked = "<n:b n:a#='1'/>"
    content = f"<BIF xmlns:n='{LONG}' xmlns='{LONG}'>{each(marked, 2000)}{COIN}</BIF>".encode()
    with watched() as watch:
        model, _ = read_model(content, Limits())
    assert list(model.network.nodes) == ["a"]
    assert watch.peak < 8 * MIB


def test_an_entity_of_an_outside_doctype_is_not_passed_over():
    content = f'<!DOCTYPE BIF SYSTEM "bif.dtd"><BIF>{COIN.replace(">x<", ">&x;x<")}</BIF>'
    with pytest.raises(Refusal, match="undefined entity"):
        read_model(content.encode(), Limits())


def test_a_message_about_a_row_cuts_long_names_short():
    with pytest.raises(Refusal, match="sums to") as raised:
        read_model(wide_bif(3, 100_000).replace("0.1234", "0.9234").encode(), Limits())
    assert len(raised.value.message) < 1000
