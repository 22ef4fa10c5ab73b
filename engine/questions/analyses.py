"""For one set of evidence: its best explanation, what to observe next, and what matters most."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from engine.cost import Cost, afford
from engine.data import Batch
from engine.data.decoding import decoded
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.inference.analyses.information import gains, gains_cost
from engine.inference.analyses.sensitivity import Sensitivity
from engine.inference.answers import Method, advice_for, infer, inference_cost
from engine.inference.completion import completion_cost, most_probable
from engine.inference.rates import US
from engine.json_text import Json
from engine.model import Model
from engine.questions.evidence import evidence_row, impossible, state_of
from engine.questions.options import InformationOptions, MpeOptions, SensitivityOptions
from engine.questions.sampled import sampling_warnings
from engine.variables import Variable

_ROUNDING = 1e-12
_EXACT = Method("exact")
_MORE_EVIDENCE = "Give more `evidence`: what is observed need not be summed out."


def mpe(model: Model, options: MpeOptions) -> Json:
    model.refuse_if_dynamic("`mpe`", "Ask `decode`.")
    network, planner = model.network, model.planner
    row, warnings = evidence_row(model, options.evidence, options.on_unknown == "ignore")
    cost = completion_cost(network, planner, row).then(
        inference_cost(network, planner, row, method=_EXACT)
    )
    afford(cost + _listed(network.layout.variables, 1), _MORE_EVIDENCE)
    [log_p], best = most_probable(network, planner, row)
    if log_p == -np.inf:
        raise impossible(options.evidence)
    log_p = min(log_p - infer(network, planner, row, method=_EXACT).log_evidence[0], 0.0)
    unobserved = (variable for variable in network.columns if variable.name in row.absent)
    return {
        "method": "exact",
        "assignment": {v.name: decoded(v, best.column(v.name))[0].as_py() for v in unobserved},
        "probability": math.exp(log_p),
        "log_probability": log_p,
        "warnings": warnings,
    }


def information(model: Model, options: InformationOptions) -> Json:
    model.refuse_if_dynamic("`information`", "Ask `filter` with a column and without.")
    network, planner, target = model.network, model.planner, model.target(options.target)
    row, warnings = evidence_row(model, options.evidence, options.on_unknown == "ignore")
    _require_unobserved(target, row)
    names = [v.name for v in network.columns if not network.nodes[v.name].options.latent]
    if options.candidates is not None:
        names = [model.variable(name, "candidates").name for name in options.candidates]
    names = [name for name in dict.fromkeys(names) if name in row.absent and name != target.name]
    cost = inference_cost(network, planner, row, [target.name], method=options.how)
    cost = cost.then(gains_cost(network, planner, row, target.name, names, options.how))
    advice = f"Name fewer `candidates`. {advice_for(options.how)}"
    afford(cost + _listed([network.layout.by_name[name] for name in names], 1), advice)
    before = infer(network, planner, row, [target.name], method=options.how)
    if before.log_evidence[0] == -np.inf:
        raise impossible(options.evidence, bool(before.sampled))
    prior = before.posteriors[target.name][:, 0]
    found = gains(network, planner, row, target.name, prior, names, options.how)
    sampling = sampling_warnings([before, *found.answers])
    ranked = sorted(found.bits.items(), key=lambda pair: -pair[1])
    return {
        "method": "likelihood_weighting" if sampling else "exact",
        "target": target.name,
        "entropy_bits": found.entropy,
        "results": [{"variable": name, "bits": bits} for name, bits in ranked],
        "warnings": warnings + sampling,
    }


def sensitivity(model: Model, options: SensitivityOptions) -> Json:
    model.refuse_if_dynamic("`sensitivity`", "Ask for its edges' influences, or `filter`.")
    network, planner, target = model.network, model.planner, model.target(options.target)
    state = state_of(target, options.state, "state")
    row, warnings = evidence_row(model, options.evidence, options.on_unknown == "ignore")
    _require_unobserved(target, row)
    analysis = Sensitivity(network, row := row.with_companions(), target.name, planner.most_bytes)
    cost = inference_cost(network, planner, row, [target.name], method=_EXACT).then(analysis.cost)
    largest_family = max((node.members for node in network.nodes.values()), key=_text_bytes)
    cost += _listed(largest_family, min(options.limit, 2 * network.parameter_count))
    afford(cost, f"{_MORE_EVIDENCE} Or lower `limit`.")
    answer = infer(network, planner, row, [target.name], method=_EXACT)
    if answer.log_evidence[0] == -np.inf:
        raise impossible(options.evidence)
    slopes = analysis.derivatives(state)
    entries = (
        (name, cell, own.flat[cell])
        for name, own in slopes.items()
        for cell in np.argsort(-np.abs(own.ravel()).round(12), kind="stable")[: options.limit]
        if abs(own.flat[cell]) > _ROUNDING
    )
    largest = heapq.nlargest(options.limit, entries, key=lambda entry: round(abs(entry[2]), 12))
    if others := [name for name, cpd in network.cpds.items() if not cpd.table]:
        message = f"Only tables have entries to rank, so {listing(others)} are left out."
        warnings.append(Notice("not_tables", message, node=others[0]))
    return {
        "method": "exact",
        "target": target.name,
        "state": target.states[state],
        "probability": answer.posteriors[target.name][state, 0],
        "results": [_entry(model, *entry) for entry in largest],
        "warnings": warnings,
    }


def _text_bytes(variables: Sequence[Variable]) -> int:
    """Of each one's name, with a state or a number."""
    return sum(len(v.name) + max(map(len, v.states), default=0) + 40 for v in variables)


def _listed(variables: Sequence[Variable], times: int) -> Cost:
    """Of an answer that names them so many times."""
    size = times * _text_bytes(variables)
    return Cost(times * len(variables) * 10 * US, 4 * size, size)


def _entry(model: Model, name: str, cell: int, derivative: float) -> Json:
    cpd = model.network.cpds[name]
    assert cpd.table is not None
    codes = np.unravel_index(cell, [member.size for member in cpd.members])
    given = {member.name: member.states[c] for member, c in zip(cpd.members, codes, strict=True)}
    state = given.pop(name)
    p = cpd.table.p.flat[cell]
    return {"node": name, "given": given, "state": state, "p": p, "derivative": derivative}


def _require_unobserved(target: Variable, row: Batch) -> None:
    if target.name not in row.absent:
        message = f"`evidence` gives the target, {quoted(target.name)}. Leave it out."
        raise InvalidInput("invalid_request", message, node=target.name, option="evidence")
