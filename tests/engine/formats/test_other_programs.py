"""The variants that other programs write: DSC, JavaBayes's older XML, and unfinished tables."""

import pytest

from engine.formats.registry import read
from tests.engine.formats.samples import LAWN, SAMPLES, by_label, codes, refusal
from tests.public_data import DATA

DSC, DNE, NET = SAMPLES["dsc"], SAMPLES["dne"], SAMPLES["net"]
OLDER_XML = """<?XML VERSION="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF><NETWORK><NAME>garden</NAME>
<VARIABLE><NAME>Hose</NAME><TYPE>discrete</TYPE><VALUE>off</VALUE><VALUE>on</VALUE>
  <PROPERTY>position = (218, 195)</PROPERTY></VARIABLE>
<VARIABLE><NAME>Sky</NAME><VALUE>clear</VALUE><VALUE>grey</VALUE><VALUE>rain</VALUE></VARIABLE>
<VARIABLE><NAME>Lawn</NAME><VALUE>dry</VALUE><VALUE>wet</VALUE></VARIABLE>
<PROBABILITY><FOR>Hose</FOR><TABLE>0.6 0.4</TABLE></PROBABILITY>
<PROBABILITY><FOR>Sky</FOR><TABLE>0.5 0.3 0.2</TABLE></PROBABILITY>
<PROBABILITY><FOR>Lawn</FOR><GIVEN>Hose</GIVEN><GIVEN>Sky</GIVEN>
  <TABLE>0.9 0.8 0.7 0.4 0.25 0.05 0.1 0.2 0.3 0.6 0.75 0.95</TABLE>
</PROBABILITY>
</NETWORK></BIF>
"""


def lawn(text):
    return read(text).network.cpds["Lawn"].p.tolist()


def with_lawn_rows(rows):
    return DSC[: DSC.index("  (0, 0)")] + rows + "}"


def test_older_xml_lists_the_child_slowest():
    imported = read(OLDER_XML)
    assert (lawn(OLDER_XML), imported.notices) == (LAWN, [])
    assert imported.network.annotations.of("Hose").position == (218, 195)
    assert lawn(OLDER_XML.replace("<BIF>", '<BIF VERSION="0.2">')) == LAWN


def test_older_xml_gives_rows_by_entry_and_default():
    entry = "<ENTRY><VALUE>on</VALUE><VALUE>grey</VALUE><TABLE>0.25 0.75</TABLE></ENTRY>"
    rows = entry + "<DEFAULT><TABLE>0.9 0.1</TABLE></DEFAULT>"
    table = OLDER_XML.splitlines()[10]
    assert lawn(OLDER_XML.replace(table, rows)) == [*[LAWN[0]] * 4, LAWN[4], LAWN[0]]
    refusal(OLDER_XML.replace(table, entry), "incomplete", "Hose = 'off'")
    refusal(OLDER_XML.replace(table, table + entry), "other rows too", at=entry)


def test_xml_whose_order_of_cells_is_in_doubt_is_refused():
    refusal(OLDER_XML.replace("<BIF>", '<BIF VERSION="0.3">'), "order of its tables")
    refusal(OLDER_XML.replace("PROBABILITY", "DEFINITION"), "order of its tables")
    refusal(OLDER_XML.replace("discrete", "continuous"), "continuous nodes ('Hose')")


def test_microsoft_s_dsc_has_more_blocks_and_statements():
    imported = read("""trouble network "Garden / lawn"
    service { name: "Gardener"; cost: fix = 4.00; }
    node M. Sky { name: "The \\"sky\\""; type: discrete[3] = { "a, b", "}", "c; //" };
        position: (18294, 10390); label: fixobs; cost: fix = 1.0, observe = 2.0; // function: max;
    }
    node Lawn { type: discrete[2] = { "", "" }; }
    probability(M. Sky) { }
    probability(Lawn | M. Sky) { default: 0.9, 0.1; (2): 0.2 /* dry */ , 0.8
    ; (1): 0, 0; }
    partitions { node Lawn { level 0 parent Sky, level 1 state 0 } }""")
    sky, lawn = imported.network.cpds.values()
    assert (sky.name, sky.variable.states) == ("M. Sky", ("a, b", "}", "c; //"))
    assert (lawn.variable.states, sky.p.tolist()) == (("state0", "state1"), [[1 / 3] * 3])
    assert lawn.p.tolist() == [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]
    assert codes(imported) == {"table_missing", "rows_missing"}
    annotations = imported.network.annotations
    assert (annotations.network.title, annotations.of("M. Sky").title) == (
        "Garden / lawn",
        'The "sky"',
    )


def test_genie_s_dsc_numbers_every_row_with_zeros():
    text = with_lawn_rows("".join(f"(0, 0, 0) : {dry}, {wet};" for dry, wet in LAWN))
    assert (lawn(text), codes(read(text))) == (LAWN, {"dsc_order"})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("(1, 2)", "(1, 3)", ["'Sky'", "from 0 to 2"]),
        ("(1, 2)", "(1,  1)", ["second row", "Sky = 'grey'"]),
        ("(1, 2)", "(1)", ["1 state for 2 parents"]),
        ("(1, 2)", "(on, rain)", ["'on'", "whole number"]),
        ("[ 3 ]", "[ 4 ]", ["declares 4 states but lists 3"]),
        ("discrete [ 3 ]", "continuous", ["continuous nodes ('Sky')"]),
        ("(1, 2) : 0.05, 0.95", "function : max", ["`function: max` nodes ('Lawn')"]),
    ],
)
def test_a_fault_in_dsc_is_named_with_its_line(old, new, words):
    refusal(DSC.replace(old, new), *words, at=new)


def netica(fields):
    """The node Go, whose parent has three states, and the codes of the warnings."""
    imported = read(DNE.replace("node Lawn", f"node Go {{ {fields} }};\nnode Lawn"))
    return imported.network.cpds["Go"], codes(imported)


@pytest.mark.parametrize(
    ("table", "yes", "warnings"),
    [
        ("probs = ((@imposs, 1), (0.2, 0.8), (1, @imposs));", [0, 0.2, 1], []),
        ("probs = ((#1), (0.2, 0.8), (#0));", [0, 0.2, 1], []),
        ("probs = (#1, // clear\n 0.2, 0.8, #0);", [0, 0.2, 1], []),
        ("probs = (@imposs, @imposs, 0.2, 0.8, *, *);", [0.5, 0.2, 0.5], ["rows_missing"]),
        ("probs = ((@imposs), (0.2, 0.8), (@undef));", [0.5, 0.2, 0.5], ["rows_missing"]),
        ("functable = (no, @imposs, #0);", [0, 0.5, 1], ["rows_missing"]),
        ("", [0.5] * 3, ["table_missing"]),
        ("probs = ();", [0.5] * 3, ["table_missing"]),
    ],
)
def test_netica_s_marks_and_tables_that_were_never_filled_in(table, yes, warnings):
    go, found = netica(f"states = (yes, no); parents = (Sky); {table}")
    assert (go.p.tolist(), found) == ([[p, 1 - p] for p in yes], set(warnings))


@pytest.mark.parametrize("row", ["#2", "0.6, #1", "@imposs, 0.4", "*, 1", "#0, #1"])
def test_a_mark_that_gives_no_distribution_is_refused(row):
    refusal(DNE.replace("0.6, 0.4", row), "'Hose'", at=row)


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ('statetitles = ("Early", , "Late");', ("Early", "state1", "Late")),
        ('statetitles = (, , "Late");', ("state0", "state1", "Late")),
        ('statetitles = ("Early", "", );', ("Early", "state1", "state2")),
        ('statetitles = ("Early", "On time", "Late", );', ("Early", "On time", "Late")),
        ('statetitles = ("Early"); numstates = 3;', ("Early", "state1", "state2")),
        ('statetitles = ("Off", "On", "Off");', ("state0", "state1", "state2")),
        ('statetitles = ("Early", , "Late"); levels = (1, 2, 4);', ("Early", "2", "Late")),
        ('statetitles = ("Early", , "Late"); states = (a, b, c, );', ("a", "b", "c")),
        (
            'statetitles = ("Early", , "Late"); discrete = FALSE; levels = (0, 1, 2, 3);',
            ("Early", "[1, 2)", "Late"),
        ),
    ],
)
def test_a_gap_in_netica_s_titles_keeps_its_place(fields, states):
    go, _ = netica(f"{fields} probs = (0.2, 0.3, 0.5);")
    assert (go.variable.states, go.p.tolist()) == (states, [[0.2, 0.3, 0.5]])


def test_netica_s_classes_cannot_multiply_a_long_text():
    nodes = "".join(f"node n{at} (Long) {{}};" for at in range(200))
    text = f'bnet n {{ define node Long {{ states = (a); comment = "{"x" * 10**5}"; }}; {nodes} }};'
    assert refusal(text, "inherit") == "file_too_large"


@pytest.mark.parametrize(
    ("data", "code"), [("", "table_missing"), ("data = (1 1);", "rows_missing")]
)
def test_hugin_s_unfilled_tables_are_uniform(data, code):
    imported = read(NET.replace("data = (0.6 0.4);", data))
    assert (imported.network.cpds["Hose"].p.tolist(), codes(imported)) == ([[0.5, 0.5]], {code})


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "same"),
    [
        ("bnlearn-asia.dsc", "bnlearn-asia.net"),
        ("javabayes-dog-problem.xml", "javabayes-dog-problem.bif"),
    ],
)
def test_a_public_file_equals_its_twin_in_another_format(name, same):
    (path,) = DATA.glob(f"*/{name}")
    twin = read((DATA / "networks" / same).read_text()).network
    assert by_label(read(path.read_text()).network) == by_label(twin)
