"""Whether a model's graph lets an effect be known."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from engine.causal.identification.diagram import Diagram
from engine.causal.identification.estimand import is_identified, spelt
from engine.causal.identification.verdict import (
    Identification,
    among_equivalent_graphs,
    in_ancestral_graph,
    verdict,
)
from engine.cost import Cost, afford
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.json_text import Json
from engine.model import Model
from engine.questions.causal.options import IdentifyOptions
from engine.questions.causal.reading import measured_variable, require_causes
from engine.questions.directions import direction_warnings


def diagram_of(model: Model, absent: Collection[str] = ()) -> Diagram:
    """The model's causal diagram.

    absent: columns that the rows lack, which are as good as latent.
    """
    links = sum(len(own) + 1 for own in model.network.parents.values())
    links += len(model.report.fit.pag or ())
    afford(Cost(1e-4 * links, 2000 * links), "Ask a smaller network.")
    diagram = Diagram.of(model.network)
    return replace(diagram, hidden=diagram.hidden | diagram.parents.keys() & absent)


def verdict_on(
    model: Model, diagram: Diagram, x: str, y: str, given: Collection[str], on_treated: bool
) -> Identification:
    if x == y or y in given or x in given:
        message = "The treatment, the outcome and the nodes of `given` must all differ."
        raise InvalidInput(
            "invalid_request",
            message,
            node=y if y in given else x,
            option="given" if x != y else "outcome",
        )
    if (pag := model.report.fit.pag) is not None:
        return in_ancestral_graph([own.marked for own in pag], x, y, given, diagram.hidden)
    if after := sorted(diagram.descendants([x]).intersection(given)):
        message = (
            f"`given` has {listing(after)}, which {quoted(x)} affects. The treatment would then "
            "change who is in the subgroup, so name only what comes before it."
        )
        raise InvalidInput("post_treatment", message, node=after[0], option="given")
    if not direction_warnings(model, [x], {y}):
        return verdict(diagram, x, y, given, on_treated)
    found = among_equivalent_graphs(diagram, model.unoriented, x, y)
    lacking = sorted(
        diagram.hidden.intersection(
            n for own in (found.efficient, *found.rivals) for n in own or ()
        )
    )
    if lacking:
        message = (
            f"The effect depends on the direction of an edge, and on {listing(lacking)}, which is "
            "not measured."
        )
        raise InvalidInput("direction_not_identified", message, node=lacking[0])
    return found


def identification_fields(found: Identification) -> Json:
    """What `identify` and `effect` both say."""
    return {
        "identified": found.rule is not None,
        "rule": found.rule,
        "mediators": found.mediators,
        "path": found.path,
        "instruments": [{"node": name, "given": own} for name, own in found.instruments.items()],
    }


def identification_warnings(
    model: Model, found: Identification, x: str, y: str
) -> Iterator[Notice]:
    searched = model.report.how_trained.origin == "structure" and model.report.fit.pag is None
    effect = f"The effect of {quoted(x)} on {quoted(y)}"
    if found.rivals:
        yield from (replace(own, option="treatment") for own in direction_warnings(model, [x], {y}))
    elif found.rule is None:
        path = " − ".join((found.path or [])[:20])
        message = (
            f"{effect} is not identified: a hidden cause may act along {path}, and nothing "
            "measured blocks that."
        )
        yield Notice("effect_not_identified", message, node=x, option="treatment")
    if found.rule and (model.report.how_trained.origin == "structure" or model.report.fit.pag):
        message = (
            f"{effect} rests on a graph that a search found, and no interval allows for an edge "
            "that it missed or turned."
        )
        yield Notice("graph_was_searched", message, node=x)
    if searched and model.network.layout.discrete and model.network.layout.continuous:
        message = (
            "A search never makes a number the parent of a label, so edges between the two kinds "
            f"point one way whatever the data say. {effect} rests on them. State the graph, or "
            "use `fci`."
        )
        yield Notice("direction_by_kind", message, node=x)


def identify(model: Model, options: IdentifyOptions) -> Json:
    require_causes(model, "identify")
    x, y = (
        measured_variable(model, getattr(options, own), own).name
        for own in ("treatment", "outcome")
    )
    given = sorted({measured_variable(model, name, "given").name for name in options.given})
    found = verdict_on(model, diagram_of(model), x, y, given, options.population == "treated")
    formula = None
    if found.efficient is not None:
        held = sorted([*found.minimal[0], *given])
        formula = f"P({y} | {', '.join([x, *held])})"
        if summed := ", ".join(found.minimal[0]):
            among = ", ".join([*[f"{x} = treated"] * (options.population == "treated"), *given])
            formula = f"Σ[{summed}] ({formula} P({summed}{' | ' * bool(among)}{among}))"
    elif found.term and options.population == "all":
        formula = spelt(found.term, [x, y, *given]) + f" / P({', '.join(given)})" * bool(given)
    return (
        {"treatment": x, "outcome": y}
        | identification_fields(found)
        | {
            "adjustment": list(found.minimal),
            "efficient_adjustment": found.efficient,
            "possible_parents": list(found.rivals),
            "formula": formula,
            "warnings": list(identification_warnings(model, found, x, y)),
        }
    )


def do_warnings(
    model: Model,
    set_nodes: Collection[str],
    targets: Collection[str],
    seen: Collection[str],
    after_setting: Collection[str] = (),
) -> list[Notice]:
    """For an answer under `do`, which the model gives whether or not data could.

    after_setting: those of `seen` that a counterfactual does not hold fixed.
    """
    directions = direction_warnings(model, set_nodes, {*targets, *seen})
    return directions + confounding_warnings(model, set_nodes, targets, {*seen} - {*after_setting})


def confounding_warnings(
    model: Model, set_nodes: Collection[str], targets: Collection[str], seen: Collection[str]
) -> list[Notice]:
    """Where hidden causes leave the effect of setting those nodes unidentified."""
    nodes, pag = model.network.nodes, model.report.fit.pag
    if pag is None and not any(node.options.latent for node in nodes.values()):
        return []
    diagram = diagram_of(model)
    xs, ys, given = (diagram.parents.keys() & own for own in (set_nodes, targets, seen))
    ys, given = ys - diagram.hidden - given - xs, given - xs
    if pag is not None:
        edges = [own.marked for own in pag]

        def is_doubtful(x: str, y: str) -> bool:
            """The network has to give a direction even to an edge that is no cause."""
            rule = in_ancestral_graph(edges, x, y, given, ()).rule
            return rule is None or (rule == "no_causal_path" and y in diagram.descendants([x]))

        doubtful = [y for y in sorted(ys) if any(is_doubtful(x, y) for x in xs)]
    else:
        known = replace(diagram, hidden=diagram.hidden - given)
        affected = sorted(ys & diagram.descendants(xs) if not given else ys)
        doubtful = [
            y for y in affected if xs & known.hidden or not is_identified(known, xs, [y], given)
        ]
    if not doubtful:
        return []
    message = (
        f"What setting {listing(sorted(xs))} does to {listing(doubtful)} is not identified: with "
        "hidden causes, models that fit the data equally well give other answers. `effect` says "
        "what can be known."
    )
    return [Notice("effect_not_identified", message, node=doubtful[0], option="do")]
