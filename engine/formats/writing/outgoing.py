"""A network made ready for a writer: spelled for its format, with every change reported."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.annotations import Annotations, Point
from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.cpd.base import CPD, Node
from engine.cpd.expansion import expanded
from engine.cpd.forms import TableForm
from engine.cpd.gaussian import Gaussian
from engine.cpd.options import SHARED_OPTIONS
from engine.cpd.table import Table
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.formats.notes import KEY, NodeNotes, Notes, encoded
from engine.formats.usage import Usage
from engine.formats.writing.annotating import AnnotationSupport, alteration_notices, altered, held
from engine.formats.writing.costs import RowKeys, preparing_cost, text_cost
from engine.formats.writing.placement import parents_first, positions
from engine.formats.writing.spelling import WORD, Spelling
from engine.graph.dag import Parents
from engine.network import Network
from engine.variables import Variable, configurations


class Dialect(NamedTuple):
    """What a format can hold.

    linear_gaussian, noisy_or: it holds CPDs of that form, beside tables.
    experience: it has a place for the total of each row's Dirichlet counts.
    row_keys: how each row of a table names its parents' states, if it does.
    """

    title: str
    names: Spelling
    states: Spelling
    annotations: AnnotationSupport = AnnotationSupport()
    linear_gaussian: bool = False
    noisy_or: bool = False
    experience: bool = False
    row_keys: RowKeys = None


@dataclass(frozen=True)
class Outgoing:
    """A network that is ready to be written in one format.

    cpds, annotations: as the file spells them.

    captions: the names that the file could not spell but can display, by their spelling.
    """

    title: str
    cpds: Sequence[CPD]
    annotations: Annotations
    captions: dict[str, str]
    notes: str
    notices: Sequence[Notice]

    @property
    def tables(self) -> list[Table]:
        """For formats that hold only tables, these are all the CPDs."""
        return [Table(cpd.variable, cpd.parents, *cpd.table) for cpd in self.cpds if cpd.table]

    @property
    def comments(self) -> list[str]:
        return comments(self.notices)

    @property
    def parents(self) -> Parents:
        return {cpd.name: cpd.parent_names for cpd in self.cpds}

    @property
    def order(self) -> list[str]:
        """With parents first."""
        return list(parents_first(self.parents))

    @property
    def positions(self) -> dict[str, Point]:
        """For formats whose editors need one for every node."""
        given = self.annotations.nodes.items()
        return positions(self.parents, {name: own.position for name, own in given if own.position})

    def caption(self, name: str) -> str:
        return self.annotations.of(name).title or self.captions.get(name, name)


Line = str | Iterator[str]
"""One that can be long comes in pieces."""


class Exported(NamedTuple):
    """An exported file and its warnings. pieces: generates the text incrementally."""

    pieces: Callable[[], Iterator[str]]
    notices: Sequence[Notice]

    @property
    def text(self) -> str:
        return "".join(self.pieces())


Writer = Callable[[Network, str, Usage, int], Exported]
"""Takes the network, its title, its usage and the most cells to expand."""


def writer(dialect: Dialect, lines: Callable[[Outgoing], Iterator[Line]]) -> Writer:
    def write(network: Network, title: str, usage: Usage, max_cells: int) -> Exported:
        advice = "Ask for the version with `cpds=false`, or export it as `uai`."
        afford(preparing := preparing_cost(network, max_cells), advice)
        outgoing = _prepared(network, title, usage, max_cells, dialect)
        notes = Cost(answer=len(outgoing.notes))
        afford(preparing + notes + text_cost(outgoing.cpds, dialect.row_keys), advice)
        return Exported(lambda: ended(lines(outgoing)), outgoing.notices)

    return write


def ended(lines: Iterable[Line]) -> Iterator[str]:
    for line in lines:
        if isinstance(line, str):
            yield line + "\n"
        else:
            yield from line
            yield "\n"


def comments(notices: Sequence[Notice]) -> list[str]:
    """Each warning as one printable line, so that no label can end a comment."""
    return [
        "".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"Warning {n.code}: {n.message}")
        for n in notices
    ]


def experience(table: TableForm) -> Floats | None:
    """Hugin's experience counts, (configurations,), if they times `p` reproduce `alpha`."""
    if table.alpha is None:
        return None
    totals = table.alpha.sum(1)
    return totals if np.allclose(table.p * totals[:, None], table.alpha, 1e-9, 0) else None


def _prepared(
    network: Network, title: str, usage: Usage, max_cells: int, dialect: Dialect
) -> Outgoing:
    notices: list[Notice] = []
    variables = {}
    names = dialect.names.spell(list(network.nodes), "n")
    for name, node in zip(names, network.nodes.values(), strict=True):
        states = tuple(dialect.states.spell(node.variable.states, "s"))
        variables[node.name] = Variable(name, states)
        notices += _renamed(node.variable, variables[node.name])
    cpds = [
        replace(
            cpd, variable=variables[cpd.name], parents=tuple(variables[p] for p in cpd.parent_names)
        )
        for cpd in _writable(network, max_cells, dialect, notices)
    ]
    notices += _beyond_the_format(network, usage, dialect)
    annotations, notes = _annotations_and_notes(network, variables, usage, dialect, notices)
    nearest = dialect.annotations.nearest
    captions = {own.name: name for name, own in variables.items() if nearest(name) == name}
    title = Spelling(WORD).spell([title], "n")[0]
    return Outgoing(title, cpds, annotations, captions, encoded(notes), notices)


def _annotations_and_notes(
    network: Network,
    spelled: dict[str, Variable],
    usage: Usage,
    dialect: Dialect,
    notices: list[Notice],
) -> tuple[Annotations, Notes]:
    """The annotations that the file holds, and notes of all that it does not."""
    respelled = {}
    for name, annotation in network.annotations.nodes.items():
        states = zip(network.nodes[name].variable.states, spelled[name].states, strict=True)
        respelled[spelled[name].name] = annotation.with_states(dict(states))
    wanted = Annotations(network=network.annotations.network, nodes=respelled)
    written = held(wanted, dialect.annotations)
    noted, changes = {}, {}
    for name, node in network.nodes.items():
        own, notes = spelled[name].name, _notes(node, spelled[name])
        if change := altered(wanted.of(own), written.of(own)):
            changes[name], notes = change, notes.model_copy(update={"annotation": change})
        if notes.model_dump(exclude_defaults=True):
            noted[own] = notes
    about = altered(wanted.network, written.network)
    notices += alteration_notices(dialect.title, about, changes)
    missing = list(usage.missing)
    return written, Notes(
        format=1, nodes=noted, missing=missing, target=usage.target, annotation=about
    )


def _renamed(original: Variable, spelled: Variable) -> Iterator[Notice]:
    name = quoted(original.name)
    if spelled.name != original.name:
        yield Notice(
            "names_changed", f"The node {name} is written {spelled.name}.", node=original.name
        )
    pairs = zip(original.states, spelled.states, strict=True)
    if changes := [f"{quoted(old)} is written {new}" for old, new in pairs if old != new]:
        yield Notice(
            "names_changed", f"In {name}, the state {', '.join(changes)}.", node=original.name
        )


def _notes(node: Node, spelled: Variable) -> NodeNotes:
    pairs = zip(spelled.states, node.variable.states, strict=True)
    return NodeNotes(
        name=None if spelled.name == node.name else node.name,
        states={new: old for new, old in pairs if new != old or node.variable.cuts},
        bins=node.variable.cuts,
        ordered=node.variable.ordered,
        **node.options.model_dump(include=set(SHARED_OPTIONS), exclude_defaults=True),
    )


def _writable(
    network: Network, max_cells: int, dialect: Dialect, notices: list[Notice]
) -> Iterator[CPD]:
    room = max_cells
    for cpd in network.cpds.values():
        name, cells = quoted(cpd.name), configurations(cpd.members)
        discrete = all(member.discrete for member in cpd.members)
        if cpd.table:
            yield cpd
        elif discrete and cells <= room:
            room -= cells
            message = f"The {cpd.family} CPD of {name} is written as a table of {cells:,} cells."
            notices.append(Notice("cpd_expanded", message, node=cpd.name))
            yield Table(cpd.variable, cpd.parents, expanded(cpd))
        elif dialect.linear_gaussian and (form := cpd.linear_gaussian):
            own = form.parameters[:, 0], form.parameters[:, 1:-1], form.parameters[:, -1]
            yield Gaussian(cpd.variable, cpd.parents, *own)
        elif dialect.noisy_or and cpd.noisy_or:
            yield cpd
        elif discrete:
            raise InvalidInput(
                "table_too_large",
                f"{dialect.title} needs the {cpd.family} CPD of {name} as a table, but with its "
                f"{len(cpd.parents):,} parents the export would expand over {max_cells:,} cells "
                "(max_table_cells). Export as json.",
                node=cpd.name,
                option="max_table_cells",
            )
        elif dialect.linear_gaussian and cpd.density_only:
            raise InvalidInput(
                "cannot_export",
                f"{dialect.title} cannot hold the {cpd.family} node {name}, because its "
                "continuous nodes must be linear Gaussians without a transform. Export as json.",
                node=cpd.name,
                option="format",
            )
        else:
            raise InvalidInput(
                "cannot_export",
                f"{dialect.title} cannot hold the {cpd.family} node {name}, because "
                f"{listing([m.name for m in cpd.members if not m.discrete])} is continuous. "
                "Export as json, or fit with `discretize`.",
                node=cpd.name,
                option="format",
            )


def _beyond_the_format(network: Network, usage: Usage, dialect: Dialect) -> Iterator[Notice]:
    nodes = network.nodes.values()
    stated = {node.name: node.options.document().keys() for node in nodes}
    noted = {
        "bins": [node.name for node in nodes if node.variable.cuts],
        "ordered": [node.name for node in nodes if node.variable.ordered],
        **{o: [name for name in stated if o in stated[name]] for o in sorted(SHARED_OPTIONS)},
        "missing": usage.missing,
        "target": [usage.target] if usage.target else [],
    }
    for field, values in noted.items():
        if values:
            message = f"{dialect.title} has no place for `{field}` ({listing(values)}). It is kept "
            yield Notice(
                "kept_as_property",
                message + f"in `{KEY}`, which other programs ignore.",
                option=field,
            )
    if names := [name for name, options in stated.items() if options - SHARED_OPTIONS]:
        message = f"The fitting options of {listing(names)} are left out. json keeps them."
        yield Notice("options_dropped", message, node=names[0])
    if names := [name for name, cpd in network.cpds.items() if _loses_counts(cpd, dialect)]:
        message = f"The counts behind the CPDs of {listing(names)} are left out, so the file "
        yield Notice(
            "counts_dropped",
            message + "cannot be updated with new rows. json keeps them.",
            node=names[0],
        )


def _loses_counts(cpd: CPD, dialect: Dialect) -> bool:
    if cpd.statistics is not None:
        return True
    if cpd.table is None or cpd.table.alpha is None:
        return False
    return not dialect.experience or experience(cpd.table) is None
