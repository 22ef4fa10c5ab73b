"""What would have been in one case."""

import numpy as np

from engine.causal.identification.diagram import Diagram
from engine.causal.model_based.counterfactuals import Case, Counterfactual
from engine.cost import Cost, afford
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing
from engine.inference.answers import infer, inference_cost
from engine.json_text import Json
from engine.model import Model
from engine.questions.causal.identify import diagram_of, do_warnings
from engine.questions.causal.options import CounterfactualOptions
from engine.questions.causal.reading import absent_and_present, require_causes
from engine.questions.evidence import evidence_row, impossible
from engine.variables import Variable


def counterfactual(model: Model, options: CounterfactualOptions) -> Json:
    require_causes(model, "counterfactual")
    network, diagram = model.network, diagram_of(model)
    row, warnings = evidence_row(model, options.evidence, options.on_unknown == "ignore")
    settings, far = evidence_row(model, options.do, False, "do")
    set_nodes, seen = ({*network.nodes} - own.absent for own in (settings, row))
    if not set_nodes:
        raise InvalidInput("invalid_request", "`do` gives no node a value.", option="do")
    affected = diagram.descendants(diagram.parents.keys() & set_nodes) - set_nodes
    targets = [v for v in network.columns if v.name in affected - diagram.hidden]
    if options.targets is not None:
        targets = list(dict.fromkeys(model.variable(name, "targets") for name in options.targets))
    each = inference_cost(network, model.planner, row, method=options.how, copies=options.samples)
    afford((each + Cost(2e-3)).repeated(4 * len(targets) + 1), "Name fewer `targets`.")
    if infer(network, model.planner, row, method=options.how).log_evidence[0] == -np.inf:
        raise impossible(options.evidence)

    case, names = (
        Case(network, model.planner, row, settings, options.how),
        {v.name for v in targets},
    )
    warnings += far + do_warnings(model, set_nodes, names, seen, affected | set_nodes)
    confounded = {
        v.name
        for v in targets
        if v.name in affected and _is_confounded(diagram, set_nodes, [v.name, *seen])
    }
    found = {
        v: Counterfactual(bounds=np.tile([0.0, 1.0], (v.size, 1)))
        if v.discrete and v.name in confounded and seen & affected
        else case.would(v.name)
        for v in targets
    }
    answer: Json = {"marginals": {}, "moments": {}, "bounds": {}}
    for variable, (figures, bounds) in found.items():
        if bounds is not None and np.ptp(bounds, axis=1).max() < 1e-12:
            figures, bounds = bounds[:, 0], None
        keys = variable.states or ("mean", "sd")
        if figures is not None:
            answer["marginals" if variable.discrete else "moments"][variable.name] = dict(
                zip(keys, figures.tolist(), strict=True)
            )
        else:
            answer["bounds"][variable.name] = (
                None if bounds is None else dict(zip(keys, bounds.tolist(), strict=True))
            )
    if open_ended := [*answer["bounds"]]:
        message = (
            f"The model does not determine {listing(open_ended)}: a table says how many cases "
            "answer to a change, and not which. `bounds` has what it allows."
        )
        warnings.append(Notice("not_determined", message, node=open_ended[0]))
    if through := sorted(confounded - {*open_ended}):
        message = (
            f"The answer for {listing(through)} goes by the latent nodes as they were fitted, "
            "which data do not settle."
        )
        warnings.append(Notice("through_latent_fit", message, node=through[0]))
    pairs = [v for v in targets if v.size == 2 and v.name in affected - confounded]
    answer["causation"] = _causation(case, row, settings, pairs)
    return answer | {
        "method": "exact" if case.exact else "likelihood_weighting",
        "warnings": warnings,
    }


def _is_confounded(diagram: Diagram, set_nodes: set[str], asked: list[str]) -> bool:
    own = diagram.above(diagram.parents.keys() & {*set_nodes, *asked})
    return any(x in own.hidden or own.district(x) != {x} for x in set_nodes & own.parents.keys())


def _causation(case: Case, row: Batch, settings: Batch, outcomes: list[Variable]) -> Json:
    """The cause is the state that `do` takes away, and the outcome the one that was seen."""
    causes = [v for v in settings.variables if v.name not in settings.absent]
    if len(causes) != 1 or (cause := causes[0]).size != 2:
        return {}
    present, found = 1 - int(settings.column(cause.name)[0]), {}
    for own in outcomes:
        occurs = (
            absent_and_present(own)[1] if own.name in row.absent else int(row.column(own.name)[0])
        )
        figures = case.causation(cause.name, own.name, present, occurs)
        found[own.name] = {"cause": cause.states[present], "state": own.states[occurs]} | {
            name: ends.clip(0, 1).tolist() if np.isfinite(ends).all() else None
            for name, ends in figures.items()
        }
    return found
