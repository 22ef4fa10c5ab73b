"""What a fit takes over from the model that it updates, or whose graph it fits again."""

from collections.abc import Iterator
from typing import Any

from engine.errors import InvalidInput, Notice, listing, quoted
from engine.reports.report import Report
from engine.specs.base import FitInputs, FitSpec


def inherited_options(spec: FitSpec, inputs: FitInputs, notices: list[Notice]) -> dict[str, Any]:
    """The base's `weights`, `weight_kind` and `interventions`, where an update does not say."""
    assert inputs.base is not None
    before, dataset = inputs.base.report.how_trained, inputs.dataset
    found: dict[str, Any] = {}
    for option, column in _columns(inputs.base.report).items():
        if option in spec.model_fields_set:
            continue
        if dataset.matcher.find(column) is not None:
            found[option] = getattr(before, option)
        else:
            notices.append(_without(option, column, spec, inputs))
    weighted = found.get("weights") or spec.weights
    sampled = before.weight_kind == "sampling"
    kind = (spec.weight_kind or before.weight_kind) if weighted else None
    if (kind == "sampling") != sampled:
        raise InvalidInput(
            "cannot_update",
            f"The base's weights are of the kind `{before.weight_kind or 'frequency'}`, and new "
            "rows need the same kind to be counted with them. Fit all the rows together instead.",
            option="weight_kind" if weighted else "weights",
        )
    return found | {"weight_kind": kind or spec.weight_kind}


def _columns(report: Report) -> dict[str, str]:
    before = report.how_trained
    columns = {
        "weights": before.weights,
        "interventions": before.interventions and before.interventions.column,
    }
    return {option: column for option, column in columns.items() if column}


def _without(option: str, column: str, spec: FitSpec, inputs: FitInputs) -> Notice:
    """The new rows lack the base's column. If another could stand for it, nothing is assumed."""
    assert inputs.base is not None
    dataset, other = inputs.dataset, spec.interventions and spec.interventions.column
    named = [*inputs.base.network.nodes, *spec.exclude, spec.weights, other]
    named += _columns(inputs.base.report).values()
    taken = {dataset.matcher.find(name) for name in named if name}
    spare = [
        about.name
        for at, about in enumerate(dataset.columns)
        if at not in taken and (option != "weights" or about.min is not None)
    ]
    lacks = f"The base took its `{option}` from {quoted(column)}, which the new rows lack"
    meaning = "counts once" if option == "weights" else "is an observation"
    if spare:
        raise InvalidInput(
            "cannot_update",
            f"{lacks}; they have {listing(spare)}. Name the column in `{option}`, or set that to "
            f"null if each new row {meaning}.",
            column=column,
            option=option,
        )
    message = f"{lacks}, so each of them {meaning}."
    return Notice("option_not_inherited", message, column=column, option=option)


def passed_over(spec: FitSpec, inputs: FitInputs) -> Iterator[Notice]:
    """The earlier model's columns of weights or experiments that this fit has and does not use."""
    if (earlier := inputs.earlier) is None:
        return
    for option, column in _columns(earlier).items():
        if getattr(spec, option) is None and inputs.dataset.matcher.find(column) is not None:
            yield Notice(
                "option_not_inherited",
                f"The earlier model took its `{option}` from {quoted(column)}. These rows have "
                f"that column, but this fit has no `{option}`.",
                column=column,
                option=option,
            )
