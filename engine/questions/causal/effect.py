"""An effect with its interval, or else what can be said of it."""

from engine.causal.data_based import diagnostics
from engine.causal.identification.verdict import Identification, adjusting_for
from engine.errors import Notice, listing
from engine.json_text import Json
from engine.model import Model
from engine.questions.causal.asked import AskedEffect
from engine.questions.causal.bounding import bounds_of
from engine.questions.causal.from_model import from_the_model
from engine.questions.causal.from_rows import from_rows
from engine.questions.causal.identify import (
    identification_fields,
    identification_warnings,
    verdict_on,
)
from engine.questions.causal.options import EffectOptions
from engine.questions.causal.reading import require_causes
from engine.questions.rows.coded_rows import Rows

_NOTHING = dict.fromkeys(["effect", "interval", "means", "estimator", "adjustment", "bounds"])


def effect(model: Model, rows: Rows | None, options: EffectOptions) -> Json:
    require_causes(model, "effect")
    asked = AskedEffect(model, rows, options)
    contrast, x = asked.contrast, asked.contrast.treatment
    found = verdict_on(model, asked.diagram, asked.x, asked.y, contrast.given, contrast.on_treated)
    asked.warnings += identification_warnings(model, found, asked.x, asked.y)
    if found.rivals:
        figures = _over_rivals(asked, found)
    else:
        figures = _of(asked, found) if found.rule else {"bounds": bounds_of(asked, found)}
    about = {
        "treatment": asked.x,
        "outcome": asked.y,
        "values": [x.states[int(own)] if x.discrete else own for own in contrast.values],
        "state": asked.state,
        "population": options.population,
        "level": options.level,
    }
    method = "exact" if asked.exact else "likelihood_weighting"
    warnings = list(dict.fromkeys(asked.warnings))
    return (
        about
        | identification_fields(found)
        | _NOTHING
        | figures
        | {"method": method, "warnings": warnings}
    )


def _of(asked: AskedEffect, found: Identification) -> Json:
    if found.rule == "no_causal_path":
        return {"effect": 0.0, "interval": [0.0, 0.0], "estimator": "graph"}
    if asked.rows is not None and found.efficient is not None:
        figures = from_rows(asked, asked.rows, found.efficient)
    else:
        figures = from_the_model(asked, found)
    known = asked.model.network.layout.by_name
    if binned := [name for own in found.minimal[:1] for name in own if known[name].binned]:
        message = f"The model has {listing(binned)} in bins, and confounding within a bin remains."
        asked.warnings.append(Notice("binned_covariates", message, node=binned[0]))
    means, risks = figures["means"], asked.state is not None
    figures["sensitivity"] = figures.get("sensitivity", {}) | {
        "e_value": diagnostics.e_value(means) if risks else None
    }
    return figures | {
        "effect": float(means[1] - means[0]),
        "means": means.tolist(),
        "adjustment": found.efficient,
    }


def _over_rivals(asked: AskedEffect, found: Identification) -> Json:
    answers = (_of(asked, adjusting_for(parents)) for parents in found.rivals)
    each = [
        {"parents": parents, "effect": own["effect"], "interval": own["interval"]}
        for parents, own in zip(found.rivals, answers, strict=True)
    ]
    effects = [own["effect"] for own in each]
    return {"bounds": [min(effects), max(effects)], "possible_effects": each}
