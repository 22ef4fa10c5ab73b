"""Posteriors for one set of evidence."""

import math
from itertools import product

import numpy as np

from engine.arrays import Floats
from engine.cpd.documents import by_state
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.inference.analyses.credible import credible_intervals
from engine.inference.answers import MOST_COMPONENTS, Routes
from engine.inference.curves import density_curve
from engine.inference.distributions import Distribution
from engine.inference.exact.planning import Planner
from engine.inference.intervention import intervened
from engine.inference.joint import joint_table
from engine.inference.ranges import infer_within
from engine.json_text import Json
from engine.labels import label_of
from engine.model import Model
from engine.questions.causal.identify import do_warnings
from engine.questions.evidence import evidence_row, impossible, require_seen_or_set, with_settings
from engine.questions.options import QueryOptions
from engine.questions.query_cost import afford_query
from engine.questions.restrictions import restrictions
from engine.questions.sampled import sampling_warnings
from engine.reports.expected_counts import doubts
from engine.variables import Variable

MOST_JOINT_STATES = 100_000


def query(model: Model, options: QueryOptions) -> Json:
    model.refuse_if_dynamic("`query`", "Ask `filter`, `smooth` or `forecast`.")
    network, planner = model.network, model.planner
    given = restrictions(model, options.evidence)
    row, warnings = evidence_row(model, given.values, options.on_unknown == "ignore")
    warnings += given.warnings
    if options.do:
        settings, far = evidence_row(model, options.do, False, "do")
        require_seen_or_set(settings, [*given.allowed, *given.ranges])
        network, row, warnings = (
            intervened(network, settings),
            with_settings(row, settings),
            warnings + far,
        )
        planner = Planner(network, planner.most_bytes)
    soft = _soft_evidence(model, options, warnings)
    soft |= {name: own * soft.get(name, 1.0) for name, own in given.allowed.items()}
    if options.targets is None:
        targets = [variable for variable in model.network.columns if variable.name in row.absent]
    else:
        targets = list(dict.fromkeys(model.variable(name, "targets") for name in options.targets))
    names = [target.name for target in targets]
    if options.do:
        set_nodes = row.layout.by_name.keys() - settings.absent
        seen = {*soft, *given.ranges, *(row.layout.by_name.keys() - row.absent)}
        warnings += do_warnings(model, set_nodes, names, seen)
    if options.joint:
        _require_small_table(targets)
    shapes = any(not t.discrete for t in targets) and bool(options.quantiles or options.density)
    routes = Routes(
        network, planner, row, names, soft, options.how, MOST_COMPONENTS if shapes else None
    )
    afford_query(network, planner, routes, row, targets, soft, options, shapes)
    if given.ranges:
        _refuse_with_ranges(options)
        answers = infer_within(
            network, planner, row, given.ranges, names, soft, options.how, shapes
        )
    else:
        answers = routes.answers()
    if answers.log_evidence[0] == -np.inf:
        raise impossible([*dict.fromkeys([*options.evidence, *soft])], bool(answers.sampled))

    answer = {
        **_by_kind(targets, {name: p[:, 0] for name, p in answers.posteriors.items()}),
        "log_evidence": float(answers.log_evidence[0]) + 0.0,
        "method": "likelihood_weighting" if answers.sampled else "exact",
    }
    if shapes:
        answer |= _shapes(answers.distributions, options)
    for precision in answers.sampled.values():
        errors = _by_kind(targets, precision.posteriors)
        answer["standard_error"] = errors | {"log_evidence": precision.log_evidence}
        answer["effective_sample_size"] = precision.effective_sample_size
    if options.joint:
        table = joint_table(network, planner, row, targets, soft, options.how).tolist()
        answer["joint"] = [
            {"states": dict(zip(names, states, strict=True)), "p": p}
            for states, p in zip(product(*(t.states for t in targets)), table, strict=True)
        ]
    if wanted := options.intervals:
        intervals, notices = credible_intervals(
            network, planner, row, names, soft, options.how, wanted.draws, wanted.level
        )
        answer["intervals"] = {t.name: _named(t, intervals[t.name]) for t in targets}
        warnings += notices + doubts(network, model.report)
    return answer | {"warnings": warnings + answers.notices + sampling_warnings([answers])}


def _shapes(posteriors: dict[str, Distribution], options: QueryOptions) -> Json:
    found: Json = {}
    if levels := sorted(set(options.quantiles)):
        found["quantiles"] = {
            name: dict(zip(map(str, levels), own.quantiles(levels)[:, 0].tolist(), strict=True))
            for name, own in posteriors.items()
        }
    if options.density:
        found["density"] = {name: _curve(own) for name, own in posteriors.items()}
    masses = {
        name: {label_of(mass): float(p[0]) for mass, p in own.masses.items()}
        for name, own in posteriors.items()
        if own.masses
    }
    return found | ({"masses": masses} if masses else {})


def _refuse_with_ranges(options: QueryOptions) -> None:
    for option in ("joint", "intervals"):
        if getattr(options, option):
            message = f"`{option}` cannot be given with a range for a continuous node."
            raise InvalidInput("unsupported_option", message, option=option)


def _curve(posterior: Distribution) -> Json | None:
    if (curve := density_curve(posterior)) is None:
        return None
    x, y = curve
    return {"x": x.tolist(), "y": y.tolist()}


def _require_small_table(targets: list[Variable]) -> None:
    if continuous := [target.name for target in targets if not target.discrete]:
        message = f"`joint` needs `targets` with states, which {listing(continuous)} lack."
        raise InvalidInput("not_discrete", message, node=continuous[0], option="joint")
    if math.prod(target.size for target in targets) > MOST_JOINT_STATES:
        message = f"A joint table may have {MOST_JOINT_STATES:,} entries. Name fewer `targets`."
        raise InvalidInput("table_too_large", message, option="targets")


def _named(target: Variable, values: Floats) -> Json:
    return dict(zip(target.states or ("mean", "sd"), values.tolist(), strict=False))


def _by_kind(targets: list[Variable], values: dict[str, Floats]) -> Json:
    return {
        "marginals": {t.name: _named(t, values[t.name]) for t in targets if t.discrete},
        "moments": {t.name: _named(t, values[t.name]) for t in targets if not t.discrete},
    }


def _soft_evidence(
    model: Model, options: QueryOptions, warnings: list[Notice]
) -> dict[str, Floats]:
    soft = {}
    for name, weights in options.likelihoods.items():
        variable = model.variable(name, "likelihoods", discrete=True)
        if variable.name in soft:
            raise InvalidInput(
                "duplicate_column",
                f"`likelihoods` repeats {quoted(name)}.",
                node=variable.name,
                option="likelihoods",
            )
        soft[variable.name] = np.array(by_state(variable, weights, "`likelihoods`"))
        if len(weights) < variable.size:
            message = f"`likelihoods` leaves out states of {quoted(name)}, which rules them out."
            warnings.append(
                Notice("states_ruled_out", message, node=variable.name, option="likelihoods")
            )
    return soft
