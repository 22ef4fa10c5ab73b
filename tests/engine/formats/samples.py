"""One network in every format, random networks with awkward labels, and ways to compare them."""

import itertools

import numpy as np
import pytest

from engine.cpd.table import Table
from engine.data import Layout
from engine.errors import InvalidInput
from engine.formats import registry
from engine.formats.draft import FileLimits
from engine.formats.usage import Usage
from engine.labels import canonical
from engine.network import Network
from engine.variables import Variable, configurations

# No two rows are alike and the parents differ in size, so any other order is a different table.
LAWN = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.4, 0.6], [0.25, 0.75], [0.05, 0.95]]
SAMPLES = {
    "bif": """network garden {
}
variable Hose { type discrete [ 2 ] { off, on }; }
variable Sky { type discrete [ 3 ] { clear, grey, rain }; }
variable Lawn { type discrete [ 2 ] { dry, wet }; }
probability ( Hose ) { table 0.6, 0.4; }
probability ( Sky ) { table 0.5, 0.3, 0.2; }
probability ( Lawn | Hose, Sky ) {
  (off, clear) 0.9, 0.1;
  (on, clear) 0.4, 0.6;
  (off, grey) 0.8, 0.2;
  (on, grey) 0.25, 0.75;
  (off, rain) 0.7, 0.3;
  (on, rain) 0.05, 0.95;
}
""",
    "xmlbif": """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF (NETWORK)*> <!ATTLIST BIF VERSION CDATA #REQUIRED> ]>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE TYPE="nature"><NAME>Hose</NAME><OUTCOME>off</OUTCOME><OUTCOME>on</OUTCOME></VARIABLE>
<VARIABLE><NAME>Sky</NAME>
  <OUTCOME>clear</OUTCOME><OUTCOME>grey</OUTCOME><OUTCOME>rain</OUTCOME></VARIABLE>
<VARIABLE><NAME>Lawn</NAME><OUTCOME>dry</OUTCOME><OUTCOME>wet</OUTCOME></VARIABLE>
<DEFINITION><FOR>Hose</FOR><TABLE>0.6 0.4</TABLE></DEFINITION>
<DEFINITION><FOR>Sky</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>Lawn</FOR><GIVEN>Hose</GIVEN><GIVEN>Sky</GIVEN><TABLE>
  0.9 0.1 0.8 0.2 0.7 0.3 <!-- the hose
  is on -->
  0.4 0.6 0.25 0.75 0.05 0.95
</TABLE></DEFINITION>
</NETWORK></BIF>
""",
    "xdsl": """<?xml version="1.0"?>
<smile version="1.0" id="garden"><nodes>
<cpt id="Hose"><state id="off"/><state id="on"/><probabilities>0.6 0.4</probabilities></cpt>
<cpt id="Sky"><state id="clear"/><state id="grey"/><state id="rain"/>
  <probabilities>0.5 0.3 0.2</probabilities></cpt>
<cpt id="Lawn"><state id="dry"/><state id="wet"/><parents>Hose Sky</parents>
  <probabilities>0.9 0.1 0.8 0.2 0.7 0.3
  0.4 0.6 0.25 0.75 0.05 0.95</probabilities></cpt>
</nodes></smile>
""",
    "net": """% A garden
net { node_size = (80 40); }
node Hose { label = "50% \\"open\\""; states = ("off" "on"); }
discrete node Sky { states = ("clear" "grey" "rain"); }
node Lawn { states = (dry wet); }
potential (Hose) { data = (0.6 0.4); }
potential (Sky |) { data = (0.5 0.3 0.2); }
potential (Lawn | Hose Sky) {
  data = (((0.9 0.1) (0.8 0.2) (0.7 0.3)) % Hose=off (1)
          ((0.4 0.6) (0.25 0.75) (0.05 0.95)));
}
""",
    "dne": """// ~->[DNET-1]->~
bnet garden {
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; };
node Hose { kind = NATURE; states = (off, on); parents = (); probs = (0.6, 0.4); };
node Sky { states = (clear, grey, rain); probs = (0.5, 0.3, 0.2); comment = "a; \\
  b"; };
node Lawn { states = (dry, wet); parents = (Hose, Sky);
  probs = (((0.9, 0.1), (0.8, 0.2), (0.7, 0.3)), // off 1
           ((0.4, 0.6), (0.25, 0.75), (0.05, 0.95))); // on ;
  };
};
""",
    "uai": """BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2
2 0.6 0.4
3 0.5 0.3 0.2
12
0.9 0.1 0.8 0.2 0.7 0.3
0.4 0.6 0.25 0.75 0.05 0.95
""",
    "dsc": """belief network "unknown"
node Hose { type : discrete [ 2 ] = { "off", "on" }; }
node Sky { type : discrete [ 3 ] = { "clear", "grey", "rain" }; }
node Lawn { type : discrete [ 2 ] = { "dry", "wet" }; }
probability ( Hose ) { 0.6, 0.4; }
probability ( Sky ) { 0.5, 0.3, 0.2; }
probability ( Lawn | Hose, Sky ) {
  (0, 0) : 0.9, 0.1;
  (1, 0) : 0.4, 0.6;
  (0, 1) : 0.8, 0.2;
  (1, 1) : 0.25, 0.75;
  (0, 2) : 0.7, 0.3;
  (1, 2) : 0.05, 0.95;
}
""",
}

AWKWARD = [
    *["(12, 30]", "(-inf, 12]", "[12, 30)", "<=5", ">5", "-1", "1", "01", "1.5", "1e3", "1e", "+"],
    *["a b", "a  b", "a_b", "a-b", "A_b", "a_b_2", "s", "s_1", "n", "é", "e", "日本", "中国", "🙂"],
    *['"', "'", 'say "no"', "\\", "a\\", "\\N", "a\nb", "a\r\nb", "a\tb", "\x01", "a\u2028b"],
    *["%", "%20", "#", "//", "/*", "*/", "--", "-->", "]]>", "<b>", "&amp;", "&", "\ufffe"],
    *[";", ",", "|", "{", "}", "(", ")", "=", "?", "NA", "None", "true", "dagfit = x"],
    *["table", "default", "property", "variable", "node", "net", "data", "potential", "BAYES"],
]


def labelled_network(rng, labels=AWKWARD, least_states=1):
    """Up to six nodes, not listed with parents first."""
    labels = list({canonical(label): label for label in labels}.values())

    def some(count):
        return tuple(labels[at] for at in rng.permutation(len(labels))[:count])

    cpds = []
    for name in some(rng.integers(1, 7)):
        variable = Variable(name, some(rng.integers(least_states, 5)))
        if rng.random() < 0.2:
            variable = Variable.of_bins(name, np.sort(rng.normal(0, 20, 2)))
        parents = tuple(cpds[at].variable for at in rng.permutation(len(cpds))[: rng.integers(4)])
        p = rng.dirichlet(np.full(variable.size, 0.3), configurations(parents))
        cpds.append(Table(variable, parents, p))
    return Network.of(cpds[at] for at in rng.permutation(len(cpds)))


def by_label(network):
    """Every probability by node, parents' labels and label, whatever the family and order."""
    found = {}
    for name, cpd in network.cpds.items():
        p = np.exp(cpd.log_density(Layout(cpd.members).every_row()))
        labels = itertools.product(*(member.states for member in cpd.members))
        found |= {(name, *cell): value for cell, value in zip(labels, p.tolist(), strict=True)}
    return found


def exported(network, format, missing=(), max_cells=10**6):
    return registry.WRITERS[format](network, "model-1.a", Usage(missing), max_cells)


def codes(result):
    return {notice.code for notice in result.notices}


def line_with(text, part):
    return text[: text.index(part)].count("\n") + 1


def refusal(text, *words, at=None, **limits):
    """The code. The message must hold `words`, and name the line that holds `at`."""
    with pytest.raises(InvalidInput) as raised:
        registry.read(text, FileLimits(**limits))
    message = raised.value.message
    assert message.startswith(f"At line {line_with(text, at)}:" if at else "At line "), message
    assert [word for word in words if word not in message] == [], message
    return raised.value.code
