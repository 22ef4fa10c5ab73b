"""From a model and a list of changes to another model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from engine.cost import Cost, afford, checkpoint
from engine.cpd.documents import Json
from engine.edits import describing, parameters, renaming, states, structure
from engine.edits.changes import Edit, parsed_change
from engine.edits.editing import Editing
from engine.edits.reports import report_after
from engine.errors import Refusal
from engine.model import Model
from engine.reports.report import Lineage, Served
from engine.shapes import validated
from engine.specs.finishing.soundness import require_sound

_APPLY: dict[str, Callable[[Editing, Any], None]] = {
    "set_row": parameters.set_row,
    "set_cpd": parameters.set_cpd,
    "set_fixed": parameters.set_fixed,
    "add_edge": structure.add_edge,
    "remove_edge": structure.remove_edge,
    "add_node": structure.add_node,
    "remove_node": structure.remove_node,
    "add_state": states.add_state,
    "remove_state": states.remove_state,
    "rename_node": renaming.rename_node,
    "rename_state": renaming.rename_state,
    "describe": describing.describe,
}


def edit(model: Model, changes: Sequence[Any], base: Served | None = None) -> Model:
    """Each change, as JSON, applies to what the earlier ones left.

    base: `model` as a version of a service, for the lineage.
    """
    sent: list[Any] = validated(Edit, {"changes": changes}).changes
    size = sum(1 + len(node.parents) for node in model.network.nodes.values())
    afford(Cost(1e-5 * size * len(sent), 2000 * size), "Send fewer changes at once.")
    editing, applied = Editing(model), list[Json]()
    for at, own in enumerate(sent):
        checkpoint()
        known = len(editing.notices)
        try:
            change = parsed_change(own)
            _APPLY[change.op](editing, change)
        except Refusal as error:
            raise _about_change(error, at, own) from None
        applied.append(change.model_dump(mode="json", exclude_unset=True))
        new = editing.notices[known:]
        editing.notices[known:] = [replace(notice, option=f"changes.{at}") for notice in new]
    report = report_after(editing, Lineage(base=base, changes=applied))
    edited = Model(editing.network, report, model.limits)
    require_sound(edited)
    return edited


def _about_change(error: Refusal, at: int, change: Any) -> Refusal:
    fields = change if isinstance(change, dict) else {}
    path = re.sub(r"\[(\d+)\]", r".\1", error.option or "")
    is_own = error.code in ("invalid_request", "unknown_op") or path.split(".")[0] in fields
    named = fields.get("node", fields.get("child"))
    subject = error.subject
    subject["option"] = f"changes.{at}" + (f".{path}" if path and is_own else "")
    subject["node"] = error.node or (named if isinstance(named, str) else None)
    return type(error)(error.code, f"`changes.{at}`: {error.message}", **subject)
