"""An author's layout, display names and comments, through import, storage and export."""

import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from engine.annotations import Annotations, NodeAnnotation, stated
from engine.errors import InvalidInput
from engine.formats import stored
from engine.formats.document import Graph, GraphDocument, network_document
from engine.formats.draft import FileLimits
from engine.formats.registry import READERS, WRITERS, read
from tests.engine.formats.peer import needs_pyagrum, pyagrum, saved
from tests.engine.formats.samples import AWKWARD, SAMPLES, codes, exported, labelled_network
from tests.public_data import DATA

BOTH_WAYS = [name for name in READERS if name in WRITERS]
GENIE = (
    SAMPLES["xdsl"]
    .replace('id="on"', 'id="on" label="Full on"')
    .replace(
        "</nodes>",
        """</nodes><extensions><genie version="1.0" app="GeNIe" name="My garden">
<comment>Drawn in May.\\nA variable probability.</comment>
<node id="Hose"><name>Garden hose</name><position>10 20 81 50</position>
  <comment>Größe &lt;b&gt;</comment><state id="off"><comment>Or kinked</comment></state></node>
<node id="Sky"><name>Sky</name><position>200 20 280 60</position></node>
<node id="Lawn"><name>Lawn at noon</name><position>100 160 180 200</position></node>
<textbox><caption>North</caption><position>300 0 400 40</position></textbox>
</genie></extensions>""",
    )
)
HOSE = {"title": "Garden hose", "comment": "Größe <b>", "position": [45, 35], "box_size": [71, 30]}
HOSE |= {"state_titles": {"on": "Full on"}, "state_comments": {"off": "Or kinked"}}


def through(network, *formats):
    for format in formats:
        network = read(exported(network, format).text).network
    return network


def test_genie_s_drawing_is_read():
    annotations = read(GENIE).network.annotations
    assert stated(annotations.of("Hose")) == HOSE
    assert stated(annotations.of("Sky")) == {"position": [240, 40], "box_size": [80, 40]}
    assert stated(annotations.network) == {
        "title": "My garden",
        "comment": "Drawn in May.\nA variable probability.",
        "text_boxes": [{"text": "North", "position": [350, 20], "box_size": [100, 40]}],
    }


def test_the_nodes_of_a_submodel_are_drawn_below_the_others():
    text = GENIE.replace('<node id="Sky">', '<submodel id="s"><node id="Sky">')
    imported = read(text.replace('<node id="Lawn">', '</submodel><node id="Lawn">'))
    assert imported.network.annotations.of("Sky").position == (240, 280)
    assert codes(imported) == {"submodels_flattened"}


def test_netica_s_drawing_is_read():
    hose = """title = "Garden hose"; comment = "Größe \\
        <b>"; statetitles = (, "Full on"); statecomments = ("Or kinked", );
        visual V1 { center = (45, 35); size = (71, 30); link 1 { path = ((1, 2), (3, 4)); }; };"""
    note = 'node N { kind = CONSTANT; title = "North"; visual V1 { center = (1, 2); }; };'
    text = SAMPLES["dne"].replace("kind = NATURE;", hose)
    annotations = read(
        text.replace("node Sky", f'title = "Mine"; {note} node Sky')
    ).network.annotations
    assert stated(annotations.of("Hose")) == HOSE
    boxes = [{"text": "North", "position": [1, 2]}]
    assert stated(annotations.network) == {"title": "Mine", "text_boxes": boxes}
    in_genie = through(read(text).network.annotated(annotations), "xdsl")
    assert in_genie.annotations.network == annotations.network


def test_hugin_s_y_axis_points_up():
    text = SAMPLES["net"].replace(
        "node Hose {", 'node Hose { position = (5 300); HR_Desc = "a\\nb";'
    )
    network = read(text.replace("node Lawn {", "node Lawn { position = (7 20);")).network
    hose, lawn = map(network.annotations.of, ("Hose", "Lawn"))
    assert (hose.title, hose.comment) == ('50% "open"', "a\nb")
    assert (hose.position, lawn.position, lawn.box_size) == ((5, 20), (7, 300), (80, 40))
    written = exported(read(GENIE).network, "net").text
    assert re.findall(r"position = \((.*)\)", written) == ["45 180", "240 175", "140 35"]


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ('"position = (1, -2)" ', (1, -2)),
        ("position = (1.4, 2.6)", (1, 3)),
        ("position = (1e999, 2)", None),
        ("position = None", None),
    ],
)
def test_a_position_in_bif_is_read_or_passed_over(text, position):
    network = read(SAMPLES["bif"].replace("on }; }", f"on }}; property {text}; }}")).network
    assert network.annotations.of("Hose").position == position


@pytest.mark.parametrize("format", BOTH_WAYS)
def test_what_other_programs_will_not_find_is_named_in_a_warning(format):
    network = read(GENIE).network
    result = exported(network, format)
    draft = READERS[format].read(result.text, FileLimits())
    hose, about = stated(draft.annotations.get("Hose", NodeAnnotation())), stated(draft.about)
    lost = {field for field in HOSE if hose.get(field) != HOSE[field]}
    lost |= {f for f, value in stated(network.annotations.network).items() if about.get(f) != value}
    assert lost <= {notice.option for notice in result.notices if notice.code == "kept_as_property"}
    if format != "uai":
        assert not lost & {"position"} and hose["title"] == "Garden hose"
    if format == "xdsl":
        assert (lost, result.notices, draft.notes) == (set(), [], None)


def test_annotations_come_back_through_any_two_formats():
    network = read(GENIE).network
    for formats in itertools.product(BOTH_WAYS, repeat=2):
        assert through(network, *formats).annotations == network.annotations, formats


@pytest.mark.parametrize("format", BOTH_WAYS)
def test_a_network_without_annotations_gains_none(format):
    for seed in range(5):
        network = labelled_network(np.random.default_rng(seed))
        assert through(network, format).annotations == Annotations()


def awkwardly_annotated(seed):
    rng = np.random.default_rng(seed)
    network = labelled_network(rng, least_states=2)
    pieces = [*AWKWARD, "\\n", "\\\n", " ", "\n", "probability", "\x85"]

    def text():
        return "".join(pieces[at] for at in rng.integers(len(pieces), size=4))

    def annotation(states):
        texts = {field: {states[-1]: text()} for field in ("state_titles", "state_comments")}
        place = {
            "position": rng.integers([-99, 0], 999).tolist(),
            "box_size": rng.integers(9, 99, 2).tolist(),
        }
        return {"title": text(), "comment": text(), **place, **texts}

    box = {"text": text(), "position": (1, 2), "box_size": (3, 4)}
    nodes = {name: annotation(node.variable.states) for name, node in network.nodes.items()}
    about = {"title": text(), "comment": text(), "text_boxes": [box]}
    return network.annotated(Annotations(network=about, nodes=nodes))


@pytest.mark.parametrize("format", BOTH_WAYS)
def test_any_text_comes_back_and_changes_no_table(format):
    for seed in range(15):
        network = awkwardly_annotated(seed)
        back = through(network, format)
        assert back.annotations == network.annotations
        assert all(
            back.cpds[name].p.tolist() == cpd.p.tolist() for name, cpd in network.cpds.items()
        )


def test_they_are_stored_and_are_in_the_document():
    network = awkwardly_annotated(0)
    assert stored.loads(stored.dumps(network)).annotations == network.annotations
    graph = Graph(GraphDocument.model_validate(network_document(network)))
    assert graph.network(10**6, []).annotations == network.annotations


def test_a_title_of_no_state_is_refused():
    node = {"name": "A", "states": ["yes", "no"], "state_titles": {"yse": "Yes"}}
    with pytest.raises(InvalidInput, match=r"'yse'.*'yes'"):
        Graph(GraphDocument(nodes=[node]))


def test_an_edit_in_another_program_wins_over_the_notes():
    network = read(SAMPLES["net"]).network
    text = exported(network, "net").text
    assert read(text).network.annotations.of("Hose").title == '50% "open"'
    assert read(text.replace("50% 'open'", "Tap")).network.annotations.of("Hose").title == "Tap"


def test_dot_shows_them_and_names_what_it_drops():
    result = exported(read(GENIE).network, "dot")
    assert '"Hose" [label="Garden hose", tooltip="Größe <b>", pos="45,180"];' in result.text
    assert 'graph [label="My garden"' in result.text
    assert {"text_boxes", "state_titles"} <= {notice.option for notice in result.notices}


@needs_pyagrum
def test_annotated_exports_load_in_pyagrum(tmp_path):
    networks = [awkwardly_annotated(seed) for seed in range(15)]
    files = {
        saved(tmp_path, seed, format, exported(network, format).text): len(network.nodes)
        for seed, network in enumerate(networks)
        for format in ("bif", "xmlbif", "net", "xdsl")
    }
    assert [len(nodes) for nodes in pyagrum("marginals", files)] == list(files.values())


@pytest.mark.public_data
def test_genie_s_own_file_is_written_as_it_was_drawn():
    def drawing(text):
        genie = ElementTree.fromstring(text).find("extensions/genie")
        tags = "name", "position", "comment", "caption"
        things = genie.findall("node") + genie.findall("textbox")
        own = {
            e.get("id"): [e.findtext(tag, "").removesuffix("\\n") for tag in tags] for e in things
        }
        return own, genie.get("name"), genie.findtext("comment").removesuffix("\\n")

    text = (DATA / "networks" / "genie-Credit.xdsl").read_text("latin-1")
    assert drawing(exported(read(text).network, "xdsl").text) == drawing(text)


def test_samiam_s_drawing_is_moved_onto_the_canvas():
    text = SAMPLES["net"].replace("node Hose {", "node Hose { position = (5 -20);")
    network = read(text.replace("node Lawn {", "node Lawn { position = (7 -300);")).network
    assert [network.annotations.of(n).position for n in ("Hose", "Lawn")] == [(5, 65), (7, 345)]
