"""An effect with its interval, or else what can be said of it."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from engine.arrays import Floats
from engine.causal import bounds
from engine.causal.data_based import diagnostics
from engine.causal.data_based.doubly_robust import doubly_robust
from engine.causal.identification.diagram import Diagram
from engine.causal.identification.verdict import Verdict, adjusting_for
from engine.causal.model_based.means import expected, population
from engine.causal.model_based.posterior import Posterior
from engine.causal.model_based.routes import Route, route_to
from engine.causal.observed import fit_observed
from engine.cost import Cost, afford
from engine.cpd.posterior.margins import tails
from engine.data import Batch
from engine.errors import InvalidInput, Notice, counted, listing, quoted
from engine.inference.answers import infer
from engine.inference.exact.planning import Planner
from engine.inference.rates import walk_cost
from engine.json_text import Json
from engine.model import Model
from engine.network import Network
from engine.questions.causal.identify import described, diagram_of, doubts, verdict_on
from engine.questions.causal.options import EffectOptions
from engine.questions.causal.reading import (
    contrast_of,
    in_own_order,
    measured,
    require_causes,
    whole_table,
)
from engine.questions.rows.coded_rows import FEWER_ROWS, Rows
from engine.steps import finish

_POOR_OVERLAP, _POOR_BALANCE = 0.05, 0.25
_MOST_SAMPLED_DRAWS = 200
_NOTHING = dict.fromkeys(["effect", "interval", "means", "estimator", "adjustment", "bounds"])


def effect(model: Model, rows: Rows | None, options: EffectOptions) -> Json:
    require_causes(model, "effect")
    return _Effect(model, rows, options).answer()


class _Effect:
    def __init__(self, model: Model, rows: Rows | None, options: EffectOptions) -> None:
        self._model, self._options, self._warnings = model, options, list[Notice]()
        self._contrast, self._state = contrast_of(model, options, self._warnings)
        self._x, self._y = self._contrast.treatment.name, self._contrast.outcome.name
        for name in self._contrast.given:
            measured(model, name, "given")
        self._rows = None if rows is None else self._in_the_subgroup(rows)
        self._diagram = diagram_of(model, self._rows.absent if self._rows else ())
        self._network, self._observed, self._exact = model.network, model.observed, True

    def _in_the_subgroup(self, sent: Rows) -> Batch:
        contrast, rows = (
            self._contrast,
            whole_table(self._model, sent, self._options, self._warnings),
        )
        for name in sorted(rows.absent.intersection([self._x, self._y, *contrast.given])):
            message = f"No row shows {quoted(name)}."
            raise InvalidInput("unknown_column", message, column=name, option="dataset")
        if exact := [
            *contrast.numbers,
            *[self._x] * (contrast.on_treated and not contrast.treatment.discrete),
        ]:
            message = (
                f"Rows give no effect at one value of the number {quoted(exact[0])}. Give a range "
                "in `given`, ask about everyone, or ask the model alone."
            )
            raise InvalidInput(
                "unsupported_option",
                message,
                node=exact[0],
                option="given" if contrast.numbers else "population",
            )
        if (lacking := ~rows.observed([self._x, *contrast.given])).any():
            message = (
                f"{counted(lacking.sum(), 'row')} without {listing([self._x, *contrast.given])} "
                "were left out. That biases the effect if they differ from the others."
            )
            self._warnings.append(Notice("rows_dropped", message, column=self._x))
        shares = contrast.membership(rows) * ~lacking
        if not shares.any():
            raise InvalidInput("no_rows", "No row is in the subgroup.", option="given")
        return rows.weighted(rows.row_weights * shares).take(shares > 0)

    def answer(self) -> Json:
        contrast, x = self._contrast, self._contrast.treatment
        found = verdict_on(
            self._model, self._diagram, self._x, self._y, contrast.given, contrast.on_treated
        )
        self._warnings += doubts(self._model, found, self._x, self._y)
        if found.rivals:
            figures = self._over_rivals(found)
        else:
            figures = self._of(found) if found.rule else {"bounds": self._bounds(found)}
        asked = {
            "treatment": self._x,
            "outcome": self._y,
            "values": [x.states[int(own)] if x.discrete else own for own in contrast.values],
            "state": self._state,
            "population": self._options.population,
            "level": self._options.level,
        }
        method = "exact" if self._exact else "likelihood_weighting"
        warnings = list(dict.fromkeys(self._warnings))
        return (
            asked | described(found) | _NOTHING | figures | {"method": method, "warnings": warnings}
        )

    def _of(self, found: Verdict) -> Json:
        if found.rule == "no_causal_path":
            return {"effect": 0.0, "interval": [0.0, 0.0], "estimator": "graph"}
        if self._rows is not None and found.efficient is not None:
            figures = self._from_rows(self._rows, found.efficient)
        else:
            figures = self._from_the_model(found)
        known = self._network.layout.by_name
        if binned := [name for own in found.minimal[:1] for name in own if known[name].binned]:
            message = (
                f"The model has {listing(binned)} in bins, and confounding within a bin remains."
            )
            self._warnings.append(Notice("binned_covariates", message, node=binned[0]))
        means, risks = figures["means"], self._state is not None
        figures["sensitivity"] = figures.get("sensitivity", {}) | {
            "e_value": diagnostics.e_value(means) if risks else None
        }
        return figures | {
            "effect": float(means[1] - means[0]),
            "means": means.tolist(),
            "adjustment": found.efficient,
        }

    def _over_rivals(self, found: Verdict) -> Json:
        verdicts = map(adjusting_for, found.rivals)
        each = [
            {"parents": parents, "effect": own["effect"], "interval": own["interval"]}
            for parents, own in zip(found.rivals, map(self._of, verdicts), strict=True)
        ]
        effects = [own["effect"] for own in each]
        return {"bounds": [min(effects), max(effects)], "possible_effects": each}

    def _from_rows(self, rows: Batch, adjustment: list[str]) -> Json:
        contrast, options = self._contrast, self._options
        # A range or a list leaves its node free to confound within the subgroup.
        adjustment = sorted({*adjustment, *contrast.given})
        rows = in_own_order(rows, [self._x, self._y, *adjustment])
        work = (len(adjustment) + 2) * (2 - contrast.treatment.discrete)
        afford(
            Cost(
                work * (0.06 + 1e-5 * min(rows.rows, 40_000) + 2e-6 * rows.rows),
                200 * work * rows.rows,
            ),
            FEWER_ROWS,
        )
        found, weights = doubly_robust(rows, contrast, adjustment, options.seed), rows.row_weights
        error = math.sqrt((weights ** (1 + rows.sampling)) @ found.influence**2) / weights.sum()
        gap, reach = found.means[1] - found.means[0], ndtri((1 + options.level) / 2) * error
        overlap = diagnostics.overlap(
            found, weights, contrast.on_treated, contrast.treatment.discrete
        )
        balance = (
            diagnostics.balance(found, rows, adjustment) if contrast.treatment.discrete else []
        )
        self._warn_about_rows(rows, adjustment, overlap, balance)
        return {
            "means": found.means,
            "interval": [gap - reach, gap + reach],
            "standard_error": error,
            "estimator": "doubly_robust",
            "rows": rows.total_weight,
            "overlap": overlap,
            "balance": balance,
            "sensitivity": {
                "robustness_value": diagnostics.robustness_value(
                    abs(gap), error, rows.total_weight
                ),
                "robustness_value_of_interval": diagnostics.robustness_value(
                    abs(gap) - reach, error, rows.total_weight
                ),
            },
        }

    def _warn_about_rows(
        self, rows: Batch, adjustment: list[str], overlap: Json, balance: list[Json]
    ) -> None:
        def warn(code: str, message: str, column: str) -> None:
            self._warnings.append(Notice(code, message, column=column))

        if overlap["outside"] > _POOR_OVERLAP:
            message = (
                f"{overlap['outside']:.0%} of the rows had next to no chance of one of the "
                "`values`. "
                "For them the effect is extrapolated, which the interval does not allow for."
            )
            warn("poor_overlap", message, self._x)
        if balance and abs((worst := balance[0])["after"]) > _POOR_BALANCE:
            message = (
                f"After weighting, the arms still differ in {quoted(worst['variable'])} by "
                f"{abs(worst['after']):.2f} sd."
            )
            warn("poor_balance", message, worst["variable"])
        if gaps := sorted(rows.incomplete.intersection(adjustment)):
            message = (
                f"Where {listing(gaps)} is missing, only that was adjusted for, so some "
                "confounding may remain."
            )
            warn("missing_covariates", message, gaps[0])
        if self._y in rows.incomplete:
            message = (
                f"Rows without {quoted(self._y)} were taken to be like others with their treatment "
                "and covariates."
            )
            warn("missing_outcomes", message, self._y)

    def _from_the_model(self, found: Verdict) -> Json:
        model, options, most = self._model, self._options, self._model.limits.max_inference_bytes
        network, observed = (
            (self._network, self._observed) if self._rows is None else self._refitted(self._rows)
        )
        afford(
            walk_cost(network, 40 * options.samples)
            + Cost(options.draws * 1e-4 * (5 + len(network.nodes))),
            "Lower `draws`.",
        )
        route = route_to(network, observed, self._contrast, found, options.how, most)
        if not np.isfinite(means := route.means(route.network)).all():
            message = (
                "The model gives no chance to the subgroup, or to one of the `values` in a part of "
                "it, so it says nothing of the effect there."
            )
            raise InvalidInput("impossible_evidence", message, option="given")
        self._exact &= route.exact
        if route.through_latent and model.report.fit.method != "import":
            message = (
                "The effect is identified, but was computed through the latent nodes, so it is "
                "only "
                "as good as their fit. A `dataset` gives one that does not rest on them."
            )
            self._warnings.append(Notice("through_latent_fit", message, option="dataset"))
        self._warn_of_unseen_values(route.network)
        estimator = "model" if self._rows is None else "plug_in"
        return {
            "means": means,
            "interval": self._interval(route, means[1] - means[0]),
            "estimator": estimator,
        }

    def _refitted(self, rows: Batch) -> tuple[Network, Network]:
        nodes, hidden = self._network.nodes, self._diagram.hidden
        network = self._network.with_options(
            {n: nodes[n].options.model_copy(update={"latent": True}) for n in hidden}
        )
        fitting = fit_observed(
            network, [rows], None, rows.incomplete, self._model.limits.max_inference_bytes
        )
        if (observed := finish(fitting)) is None:
            message = (
                "These rows cannot estimate the effect: too many columns share hidden causes. Ask "
                "the model alone."
            )
            raise InvalidInput("no_estimator", message, option="dataset")
        message = (
            "No set can be adjusted for, so the formula was filled in from the rows, in the "
            "model's families."
        )
        self._warnings.append(Notice("not_doubly_robust", message, option="dataset"))
        return network, observed

    def _warn_of_unseen_values(self, network: Network) -> None:
        if (
            (table := network.cpds[self._x].table) is None
            or table.counts is None
            or not table.counts.any()
        ):
            return
        counts, values = table.counts, [*map(int, self._contrast.values)]
        cases = counts[:, values[1]] if self._contrast.on_treated else counts.sum(1)
        if (
            share := cases[(counts[:, values] < 0.5).any(1)].sum() / max(cases.sum(), 1e-300)
        ) > _POOR_OVERLAP:
            message = (
                f"For {share:.0%} of the cases, no row with the same causes of {quoted(self._x)} "
                "took one of the `values`. For them the effect rests on the prior or the graph."
            )
            self._warnings.append(Notice("poor_overlap", message, node=self._x))

    def _interval(self, route: Route, gap: float) -> list[float] | None:
        network, options = route.network, self._options
        graph, asked = Diagram(network.parents), [self._y, *self._contrast.given]
        is_cut = not (self._contrast.on_treated or self._diagram.hidden or self._model.unoriented)
        behind = graph.cut(into=[self._x] * is_cut).ancestors([self._x, *asked]) - {
            *[self._x] * is_cut
        }
        posterior = Posterior.of(network, behind)
        if posterior.held:
            on_the_way = not graph.descendants([self._x]).isdisjoint({*posterior.held} - {self._x})
            outcome = "There is no interval" if on_the_way else "The interval takes them as certain"
            message = (
                f"The CPDs of {listing(posterior.held)} have no posterior. {outcome}; a `dataset` "
                "gives one."
            )
            self._warnings.append(
                Notice("parameters_held", message, node=posterior.held[0], option="dataset")
            )
            if on_the_way:
                return None

        def figure(own: Network) -> float:
            try:
                return float(np.diff(route.for_a_draw(own))[0])
            except InvalidInput as error:
                if error.code != "numerical_overflow":
                    raise
                return math.nan

        count = (
            options.draws
            if route.exact or "draws" in options.model_fields_set
            else _MOST_SAMPLED_DRAWS
        )
        # A draw's own simulation is rough, but meets the same noise as this one.
        draws = posterior.draws(network, figure, count, options.seed) + gap - figure(network)
        if np.isfinite(draws).mean() < options.level:
            message = (
                "There is no interval: too many draws of the parameters overflow, or simulate no "
                "member of the subgroup. A `dataset` gives one."
            )
            self._warnings.append(Notice("no_interval", message, option="dataset"))
            return None
        low, high = np.quantile(draws[np.isfinite(draws)], tails(options.level)).tolist()
        return [min(low, gap), max(high, gap)]

    def _bounds(self, found: Verdict) -> list[float] | None:
        contrast, x = self._contrast, self._contrast.treatment
        if (ends := contrast.outcome_bounds or self._options.outcome_range) is None:
            return None
        if (width := ends[1] - ends[0]) < 0:
            raise InvalidInput(
                "invalid_request", "`outcome_range` has the least first.", option="outcome_range"
            )
        if not x.discrete or not width:
            return [-width, width]
        known = self._network.layout.by_name
        usable = [
            n
            for n, held in found.instruments.items()
            if not held and 1 < known[n].size <= bounds.MOST_INSTRUMENT_STATES
        ]
        usable = usable[:3] if x.size == 2 and not contrast.on_treated else []
        cases, shares, outcomes = self._cases(usable)
        if (
            np.nanmin(outcomes) < ends[0] - 1e-9 * width
            or np.nanmax(outcomes) > ends[1] + 1e-9 * width
        ):
            message = f"{quoted(self._y)} lies outside `outcome_range`."
            raise InvalidInput("out_of_range", message, node=self._y, option="outcome_range")
        arms = (cases.column(self._x) == np.array(contrast.values)[:, None]) & ~np.isnan(outcomes)
        totals = arms * np.nan_to_num(outcomes - ends[0]) / width
        treated = (
            (cases.column(self._x) == contrast.values[1]) @ shares if contrast.on_treated else None
        )
        if treated == 0:
            raise InvalidInput(
                "impossible_evidence", "No one takes the treated value.", option="values"
            )
        low, high = bounds.natural_bounds(arms @ shares, totals @ shares, treated)
        for name in usable if arms.any(0).all() else ():
            within = shares[:, None] * (cases.column(name)[:, None] == np.arange(known[name].size))
            within = within[:, within.any(0)] / within.sum(0)[within.any(0)]
            if (own := bounds.instrument_bounds(arms @ within, totals @ within)) is None:
                message = (
                    f"No population fits {quoted(name)} as an instrument, so `bounds` do without "
                    "it."
                )
                self._warnings.append(Notice("instrument_contradicted", message, node=name))
            elif max(low, own[0]) <= min(high, own[1]) + 1e-9:
                low, high = max(low, own[0]), min(high, own[1])
        return sorted([float(low * width), float(high * width)])

    def _cases(self, more: list[str]) -> tuple[Batch, Floats, Floats]:
        """The subgroup by treatment and `more`: rows, their shares and their mean outcomes."""
        contrast, how = self._contrast, self._options.how
        if (rows := self._rows) is not None:
            return rows, rows.row_weights / rows.total_weight, contrast.outcomes(rows)
        network = self._observed or self._network
        planner, names = (
            Planner(network, self._model.limits.max_inference_bytes),
            [self._x, *more, *contrast.given],
        )
        row = contrast.subgroup_row(network.layout.blank(1))
        rows, shares, exact = population(network, planner, row, names, how)
        if not (shares := shares * contrast.membership(rows)).any():
            raise InvalidInput(
                "impossible_evidence", "The model gives the subgroup no chance.", option="given"
            )
        found = infer(network, planner, rows, [self._y], method=replace(how, budget=10**7))
        self._exact &= exact and not found.sampled
        return rows, shares / shares.sum(), expected(contrast, found.posteriors[self._y])
