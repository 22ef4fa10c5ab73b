"""Whether new rows differ from those that a model learned from, and where."""

from collections.abc import Iterator

from engine.cost import Cost, afford
from engine.drift import stored
from engine.drift.reference import Reference, rows_wanted
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.json_text import Json
from engine.model import Model
from engine.questions.drift.findings import Findings
from engine.questions.drift.options import DriftOptions
from engine.questions.drift.reading import CountedRows
from engine.questions.rows.coded_rows import FEWER_ROWS, Rows

_FEW_CASES = 100
_LARGE_SHARE = 0.05
_SERIES = Notice(
    "steps_not_independent",
    "Successive steps resemble each other, so the p-values allow for how much the reference varied "
    "over time, and are approximate. A season or a trend moves a column, but not its mechanism.",
)


def drift(model: Model, rows: Rows, options: DriftOptions, reference: Rows | None = None) -> Json:
    """Test each column, and each node given its parents, for a change in distribution.

    reference: rows to compare with, in place of what the model kept of its own.
    """
    if reference is None and model.report.reference is None:
        message = (
            f"Nothing of the training rows was kept with {model.title}: it was imported, rests on "
            "a fit by an earlier release, or lost them in an edit. Give those rows, or others like "
            "them, as `reference`."
        )
        raise InvalidInput("no_reference", message, option="reference")
    new, nodes = CountedRows(model, rows, options, "rows"), len(model.network.nodes)
    cost = new.cost + Cost(2e-3 * nodes, 20_000 * nodes, 3000 * nodes)
    if reference is None:
        text = model.report.reference or ""
        afford(cost + Cost(5e-8 * len(text), 30 * len(text)), FEWER_ROWS)
        kept, warnings = stored.loads(text), []
    else:
        old = CountedRows(model, reference, options, "reference")
        cells = min(old.count, rows_wanted(model.network)) * nodes
        afford(cost + old.cost + Cost(1e-3 * nodes + 5e-7 * cells, 60 * cells), FEWER_ROWS)
        kept, warnings = (
            old.as_reference(),
            [own for own in old.warnings if own.code != "unused_columns"],
        )
    tally, target = new.counted(kept.design), model.report.target
    unlabelled = target in tally.columns and not tally.columns[target].weights[:-1].any()
    found = Findings(kept, tally, options, passed_over={target} if target and unlabelled else set())
    columns, mechanisms = found.columns(new.unseen), found.mechanisms()
    warnings += [own for own in new.warnings if own not in warnings]
    warnings += _gaps(model, kept, new, mechanisms, unlabelled)
    warnings += _blind_spots(kept)
    cases = [
        max((own.cases.sum() / own.persistence[0] for own in side.columns.values()), default=0)
        for side in (kept.tally, tally)
    ]
    if min(cases) < _FEW_CASES:
        side = "reference is" if cases[0] < cases[1] else "new rows are"
        message = (
            f"The {side} the evidence of only {min(cases):.0f} cases, so none but a large change "
            "can show."
        )
        warnings.append(Notice("few_rows", message))
    return {
        "drifted": any(own["drifted"] for own in (*columns, *mechanisms)),
        "rows": new.count,
        "alpha": options.alpha,
        "min_size": options.min_size,
        "columns": columns,
        "mechanisms": mechanisms,
        "warnings": [*warnings, *[_SERIES] * model.is_dynamic],
    }


def _gaps(
    model: Model, kept: Reference, new: CountedRows, mechanisms: list[Json], unlabelled: bool
) -> Iterator[Notice]:
    """What could not be compared."""
    target, compared = model.report.target, kept.design.columns
    if unlabelled:
        message = f"No row shows the target {quoted(target)}. That does not count as drift."
        yield Notice("no_labelled_rows", message, column=target)
    if absent := [name for name in compared if name not in new.columns and name != target]:
        message = f"The rows have no column {listing(absent)}; it counts as missing."
        yield Notice("absent_columns", message, column=absent[0])
    untested = [own["name"] for own in mechanisms if own["p_value"] is None]
    if untested := [name for name in untested if name != target]:
        message = (
            f"The mechanism of {listing(untested)} could not be tested: no new row shows it with "
            "parents that are like the reference's."
        )
        yield Notice("mechanisms_untested", message, node=untested[0])
    known = {own.node for own in kept.design.mechanisms}
    if lacking := [
        n for n, own in model.network.nodes.items() if own.is_a_column and n not in known
    ]:
        message = (
            f"The reference has no mechanism for {listing(lacking)}, which it never saw or which "
            "has changed since. Give `reference` rows to compare it."
        )
        yield Notice("not_in_reference", message, node=lacking[0], option="reference")


def _blind_spots(kept: Reference) -> Iterator[Notice]:
    """Cells that lump together much of the reference, as after an update out of the first range."""

    def is_lumped(name: str) -> bool:
        counts = kept.tally.columns[name].weights[:-1]
        outside = counts[[-1] if kept.design.by_name[name].states else [0, -2, -1]]
        return bool(outside.sum() > _LARGE_SHARE * counts.sum())

    if lumped := [name for name in kept.design.columns if is_lumped(name)]:
        message = (
            f"Many of the reference's values of {listing(lumped)} lie outside the states or the "
            "range that they are counted in, and a change among those does not show. Refit the "
            "model, or give `reference` rows that it can read."
        )
        yield Notice("reference_out_of_range", message, column=lumped[0], option="reference")
