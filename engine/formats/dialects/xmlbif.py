"""XMLBIF 0.3, as Weka, JavaBayes, pyAgrum and pgmpy write it.

A TABLE lists the child's state fastest, and then the last GIVEN's.
"""

import re
from collections.abc import Iterator
from functools import partial
from xml.sax.saxutils import escape

from engine.errors import quoted
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    FileFault,
    FileLimits,
    Unsupported,
    refuse_unsupported,
)
from engine.formats.notes import KEY, assigned
from engine.formats.syntax.markup import XML_OPENING, XML_SAFE, root, xml_opening
from engine.formats.syntax.numbers import listed_rows, written_rows
from engine.formats.writing.outgoing import Dialect, Outgoing, writer
from engine.formats.writing.spelling import Spelling

SIGN = re.compile(XML_OPENING + r"(?i:bif)\b")


def read(text: str, limits: FileLimits) -> Draft:
    draft, top = Draft(limits), root(text)
    if (version := top.attributes.get("version", "0.3").strip()) != "0.3":
        message = f"This is XMLBIF {quoted(version)}. Save it as version 0.3."
        raise FileFault(top.line, message)
    network, unsupported = top.one("network"), []
    for variable in network.every("variable"):
        name = variable.one("name").text
        if (kind := variable.attributes.get("type", "nature").lower()) not in ("nature", "chance"):
            unsupported.append(Unsupported(kind[:20], name, variable.line))
        states = [outcome.text for outcome in variable.every("outcome")]
        draft.declarations.append(Declaration(name, states, variable.line))
    refuse_unsupported(unsupported)
    for definition in network.every("definition") + network.every("probability"):
        name, table = definition.one("for").text, definition.one("table")
        parents = [given.text for given in definition.every("given")]
        rows = partial(listed_rows, [table.content], table.line)
        draft.definitions.append(Definition(name, parents, definition.line, rows))
    for each in network.every("property"):
        draft.notes = assigned(each.text, each.line) or draft.notes
    return draft


def _lines(network: Outgoing) -> Iterator[str]:
    yield from xml_opening(network.comments)
    yield f'<BIF VERSION="0.3">\n<NETWORK>\n<NAME>{network.title}</NAME>'
    if network.notes:
        yield f"<PROPERTY>{KEY} = {network.notes}</PROPERTY>"
    for table in network.tables:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(table.name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in table.variable.states)
        yield "</VARIABLE>"
    for table in network.tables:
        yield f"<DEFINITION>\n  <FOR>{escape(table.name)}</FOR>"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>" for parent in table.parent_names)
        yield f"  <TABLE>{' '.join(written_rows(table.p))}</TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


write = writer(Dialect("XMLBIF", Spelling(XML_SAFE), Spelling(XML_SAFE)), _lines)
