"""XMLBIF 0.3, as Weka, JavaBayes, pyAgrum and pgmpy write it, and JavaBayes's older XML.

A TABLE lists the child's state fastest, and then the last GIVEN's. The older form has VALUE for
OUTCOME and PROBABILITY for DEFINITION. Its tables are BIF's: the child's state is slowest, and
ENTRY and DEFAULT give rows.
"""

import re
from collections.abc import Iterator
from functools import partial
from xml.sax.saxutils import escape

from engine.cpd.base import Node
from engine.errors import quoted
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    Unsupported,
    refuse_unsupported,
)
from engine.formats.notes import KEY, assigned
from engine.formats.syntax.markup import XML_OPENING, XML_SAFE, Element, root, xml_opening
from engine.formats.syntax.numbers import listed_rows, written_table
from engine.formats.syntax.properties import (
    network_annotation,
    node_annotation,
    node_properties,
    text_properties,
)
from engine.formats.syntax.rows import KeyedRows, child_slowest, row_of_labels
from engine.formats.writing.annotating import AnnotationSupport
from engine.formats.writing.outgoing import Dialect, Line, Outgoing, writer
from engine.formats.writing.spelling import Spelling

SIGN = re.compile(XML_OPENING + r"(?i:bif)\b")

_CHANCE = ("", "nature", "chance", "discrete")


def read(text: str, limits: FileLimits) -> Draft:
    draft, top = Draft(limits), root(text)
    network, unsupported = top.one("network"), []
    older = _is_older(top, network)
    for variable in network.every("variable"):
        name = variable.one("name").text
        kinds = [variable.attributes.get("type", ""), *(e.text for e in variable.every("type"))]
        if others := [kind.lower() for kind in kinds if kind.lower() not in _CHANCE]:
            unsupported.append(Unsupported(others[0][:20], name, variable.line))
        states = [state.text for state in variable.every("value" if older else "outcome")]
        draft.declarations.append(Declaration(name, states, variable.line))
        draft.annotations[name] = node_annotation(e.text for e in variable.every("property"))
    refuse_unsupported(unsupported)
    for definition in network.every("definition") + network.every("probability"):
        name, parents = definition.one("for").text, [e.text for e in definition.every("given")]
        rows = partial(_older_rows if older else _rows, definition)
        draft.definitions.append(Definition(name, parents, definition.line, rows))
    draft.about = network_annotation(each.text for each in network.every("property"))
    for each in network.every("property"):
        draft.notes = assigned(each.text, each.line) or draft.notes
    return draft


def _is_older(top: Element, network: Element) -> bool:
    """Whether the file is JavaBayes's older XML. A mixture is refused, as table orders differ."""
    version = top.attributes.get("version", "").strip()
    tags = {child.tag for variable in network.every("variable") for child in variable.children}
    if "outcome" in tags or "value" not in tags:
        if version in ("", "0.3"):
            return False
        raise FileFault(top.line, f"This is XMLBIF {quoted(version)}. Save it as version 0.3.")
    if version == "0.3" or network.every("definition"):
        message = "The file has the older <VALUE> in XMLBIF 0.3, so the order of its tables is "
        raise FileFault(top.line, message + "unknown. Version 0.3 lists states as <OUTCOME>.")
    return True


def _rows(definition: Element, node: Node) -> DraftRows:
    table = definition.one("table")
    return listed_rows([table.content], table.line, node)


def _older_rows(probability: Element, node: Node) -> DraftRows:
    entries = probability.every("entry")
    if table := probability.optional("table"):
        if entries:
            message = f"{quoted(node.name)} has a whole table and other rows too."
            raise FileFault(table.line, message)
        return child_slowest([table.content], table.line, node)
    rows = KeyedRows(node)
    for entry in entries:
        row = row_of_labels([value.text for value in entry.every("value")], entry.line, node)
        rows.add(row, [entry.one("table").content], entry.line)
    for default in probability.every("default"):
        rows.add_default([(default.optional("table") or default).content])
    return rows.finished(probability.line)


def _lines(network: Outgoing) -> Iterator[Line]:
    yield from xml_opening(network.comments)
    yield f'<BIF VERSION="0.3">\n<NETWORK>\n<NAME>{network.title}</NAME>'
    if network.notes:
        yield f"<PROPERTY>{KEY} = {network.notes}</PROPERTY>"
    for each in text_properties(network.annotations.network):
        yield f"<PROPERTY>{escape(each)}</PROPERTY>"
    for table in network.tables:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(table.name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in table.variable.states)
        for each in node_properties(network.annotations.of(table.name)):
            yield f"  <PROPERTY>{escape(each)}</PROPERTY>"
        yield "</VARIABLE>"
    for table in network.tables:
        yield f"<DEFINITION>\n  <FOR>{escape(table.name)}</FOR>"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>" for parent in table.parent_names)
        yield written_table("  <TABLE>", table.p, "</TABLE>\n</DEFINITION>")
    yield "</NETWORK>\n</BIF>"


_ANNOTATIONS = AnnotationSupport(
    ("title", "comment", "position"),
    ("title", "comment"),
    # pgmpy refuses a property that has a second equals sign.
    lambda text: text.replace("=", "\N{FULLWIDTH EQUALS SIGN}"),
)

write = writer(Dialect("XMLBIF", Spelling(XML_SAFE), Spelling(XML_SAFE), _ANNOTATIONS), _lines)
