"""Undoes what an export had to change, from the notes that it left in the file."""

from collections.abc import Mapping
from dataclasses import replace

from engine.annotations import Annotations, NodeAnnotation, Placed, Point
from engine.cpd.base import Node
from engine.cpd.options import INDICATOR_STATES, SHARED_OPTIONS, NodeOptions
from engine.errors import Notice, listing
from engine.formats.draft import Draft, FileFault
from engine.formats.notes import KEY, NodeNotes, Notes
from engine.formats.writing.placement import USUAL_BOX_SIZE, positions
from engine.variables import Variable

_NO_NOTES = NodeNotes()


def restored_nodes(
    nodes: Mapping[str, Node], notes: Notes, line: int, notices: list[Notice]
) -> dict[str, Node]:
    """The nodes as they were before an export, as far as the file still fits its notes."""
    own = {name: notes.nodes.get(name, _NO_NOTES) for name in nodes}
    outdated = [name for name in notes.nodes if name not in nodes]
    variables = {}
    for name, node in nodes.items():
        written, noted = node.variable.states, own[name]
        bins_fit = written == tuple(noted.states)
        if not noted.states.keys() <= set(written) or (noted.bins and not bins_fit):
            outdated.append(name)
        states = tuple(noted.states.get(state, state) for state in written)
        cuts = noted.bins if noted.bins and bins_fit else node.variable.cuts
        variables[name] = Variable(noted.name or name, states, cuts, noted.ordered)
    by_name = {variable.name: variable for variable in variables.values()}
    if len(by_name) < len(nodes):
        raise FileFault(line, f"The `{KEY}` property gives two nodes one name. Remove it.")
    restored = {}
    for name, node in nodes.items():
        assert node.cpd is not None
        variable, options = variables[name], own[name].model_dump(include=set(SHARED_OPTIONS))
        told = own[name].missingness_of
        indicates = told in by_name and told != variable.name
        if told and not (indicates and set(variable.states) == set(INDICATOR_STATES)):
            outdated.append(name)
            options["missingness_of"] = None
        parents = tuple(variables[parent] for parent in node.parent_names)
        cpd = replace(node.cpd, variable=variable, parents=parents)
        restored[variable.name] = Node(variable, parents, node.family, cpd, NodeOptions(**options))
    if outdated:
        message = (
            f"The file was edited after its export, so the labels, bins or options of "
            f"{listing(dict.fromkeys(outdated))} were not all restored."
        )
        notices.append(Notice("notes_outdated", message, node=outdated[0], line=line))
    return restored


def restored_annotations(draft: Draft, nodes: Mapping[str, Node], notes: Notes) -> Annotations:
    """The annotations before an export, without the default layout that a writer filled in.

    nodes: as the file spells them.
    """
    placed = {name: own.position for name, own in draft.annotations.items() if own.position}
    parents = {name: node.parent_names for name, node in nodes.items()}
    filled_in = bool(placed) and placed == positions(parents, {})
    restored = {}
    for name, node in nodes.items():
        noted = notes.nodes.get(name, _NO_NOTES)
        found = draft.annotations.get(name) or NodeAnnotation()
        if noted.annotation:
            found = noted.annotation.restored(found)
        states = {state: noted.states.get(state, state) for state in node.variable.states}
        found = found.with_states(states)
        titles = {
            state: text for state, text in (found.state_titles or {}).items() if text != state
        }
        restored[noted.name or name] = found.model_copy(
            update={
                "title": None if found.title in (name, noted.name) else found.title,
                "comment": None if found.comment == name else found.comment,
                "position": None if filled_in else found.position,
                "box_size": _own_size(found),
                "state_titles": titles or None,
            }
        )
    about = notes.annotation.restored(draft.about) if notes.annotation else draft.about
    boxes = [box.model_copy(update={"box_size": _own_size(box)}) for box in about.text_boxes or ()]
    about = about.model_copy(update={"text_boxes": boxes or None})
    return Annotations(network=about, nodes=restored)


def _own_size(thing: Placed) -> Point | None:
    return None if thing.box_size == USUAL_BOX_SIZE else thing.box_size
