"""GeNIe's and SMILE's XDSL. Nodes and states are named by their `id`.

`probabilities` lists the child's state fastest, and then the last parent's.
"""

import re
from collections.abc import Iterator
from functools import partial

from engine.annotations import NodeAnnotation
from engine.cpd.base import CPD, Node
from engine.cpd.documents import state_position
from engine.errors import quoted
from engine.formats.dialects import genie
from engine.formats.dialects.noisy_max import NoisyMax, noisy_max_fields, with_on_states_first
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    Unsupported,
    at,
    pyagrum_order,
    refuse_unsupported,
)
from engine.formats.notes import KEY
from engine.formats.syntax.markup import XML_OPENING, Element, root, xml_opening
from engine.formats.syntax.numbers import certain_rows, listed_rows, written_table
from engine.formats.writing.outgoing import Dialect, Line, Outgoing, writer
from engine.formats.writing.spelling import WORD, Spelling

SIGN = re.compile(XML_OPENING + r"smile\b")

_PYAGRUM = re.compile(r'<genie [^<>]{0,80}app="aGrUM')
_CHANCE = ("cpt", "deterministic", "noisymax")
_KINDS = {"mau": "utility", "noisyadder": "noisy-adder"}


def read(text: str, limits: FileLimits) -> Draft:
    draft, smile = Draft(limits), root(text)
    nodes = smile.one("nodes").children
    refuse_unsupported(
        [
            Unsupported(_KINDS.get(node.tag, node.tag[:20]), node.attribute("id"), node.line)
            for node in nodes
            if node.tag not in _CHANCE
        ]
    )
    if dynamic := smile.optional("dynamic"):
        message = "This is a dynamic network. Unroll it in GeNIe, and save the result."
        raise FileFault(dynamic.line, message, "unsupported_network")
    for node in nodes:
        states = [state.attribute("id") for state in node.every("state")]
        draft.declarations.append(Declaration(node.attribute("id"), states, node.line))
        draft.definitions.append(_definition(node, draft))
    genie.annotate(draft, smile)
    for properties in smile.every("properties"):
        for each in properties.children:
            if each.attributes.get("id") == KEY:
                draft.notes = each.content
    if _PYAGRUM.search(text) and any(len(each.parents) > 1 for each in draft.definitions):
        draft.notices.append(pyagrum_order("xdsl"))
    return draft


def _definition(node: Element, draft: Draft) -> Definition:
    listed = node.optional("parents")
    family = partial(Definition, node.attribute("id"), listed.text.split() if listed else [])
    if node.tag == "cpt":
        table = node.one("probabilities")
        return family(node.line, partial(listed_rows, [table.content], table.line))
    if node.tag == "deterministic":
        return family(node.line, partial(_resulting, node.one("resultingstates")))
    strengths, parameters = node.optional("strengths"), node.one("parameters").content
    gate = NoisyMax(
        strengths.content if strengths else None, parameters, draft.limits.cells, draft.notices
    )
    return family(node.line, gate.rows, gate.compact)


def _resulting(results: Element, node: Node) -> DraftRows:
    where = f"<resultingstates> of {quoted(node.name)}"
    with at(results.line):
        outcomes = [state_position(node.variable, label, where) for label in results.text.split()]
    return certain_rows(outcomes, results.line, node)


def _lines(network: Outgoing) -> Iterator[Line]:
    yield from xml_opening(network.comments)
    yield f'<smile version="1.0" id="{network.title}" numsamples="10000">'
    if network.notes:
        yield f'  <properties>\n    <property id="{KEY}">{network.notes}</property>'
        yield "  </properties>"
    yield "  <nodes>"
    # SMILE needs a node's parents to come before it.
    cpds = {cpd.name: cpd for cpd in with_on_states_first(network.cpds)}
    for name in network.order:
        yield from _node(cpds[name], network.annotations.of(name))
    yield "  </nodes>\n  <extensions>"
    yield from genie.extension_lines(network)
    yield "  </extensions>\n</smile>"


def _node(cpd: CPD, annotation: NodeAnnotation) -> Iterator[Line]:
    fields = {"parents": " ".join(cpd.parent_names)}
    tag = "cpt" if cpd.table else "noisymax"
    if not cpd.table:
        assert cpd.noisy_or is not None
        fields["strengths"], fields["parameters"] = noisy_max_fields(cpd.noisy_or, cpd.parents)
    yield f'    <{tag} id="{cpd.name}">'
    for state in cpd.variable.states:
        yield f'      <state id="{state}"{genie.label_attribute(annotation, state)} />'
    yield from (f"      <{name}>{value}</{name}>" for name, value in fields.items() if value)
    if cpd.table:
        yield written_table("      <probabilities>", cpd.table.p, "</probabilities>")
    yield f"    </{tag}>"


write = writer(
    Dialect("XDSL", Spelling(WORD), Spelling(WORD), genie.ANNOTATIONS, noisy_or=True), _lines
)
