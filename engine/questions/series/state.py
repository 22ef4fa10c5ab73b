"""A filter's `state`: all that later rows need of the earlier ones, as plain data.

It comes back from a client, and kernels index by it, so every size in it is checked.
"""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from engine.arrays import Floats
from engine.cpd.documents import Number
from engine.data import MISSING, Batch, Layout
from engine.data.decoding import listed
from engine.errors import InvalidInput, Notice, quoted
from engine.json_text import Json
from engine.network import Network
from engine.series.inference.marginals import Belief
from engine.series.inference.program import Outline
from engine.shapes import Body, Whole
from engine.timing.options import MOST_LAG, Short, Timing
from engine.variables import Variable, configurations


class SeriesState(Body):
    sequence: str | None = None
    time: Short | Number | None = Field(None, description="Of its last step.")
    steps: Annotated[Whole, Field(ge=1, le=MOST_LAG)] = Field(description="Those in `recent`.")
    recent: dict[str, list[str | Number | None]] = Field(description="By node, its last cells.")
    hidden: list[str] = Field(description="The cells that the belief is of.")
    log_weights: list[Annotated[float, Field(le=1)] | None] = Field([], description="Null is −∞.")
    roots: list[float] = Field([], description="For each weight, the rows of [R z].")
    particles: list[list[Number]] | None = Field(None, description="By hidden cell.")


class FilterState(Body):
    """Send it back as it came."""

    format: Literal[1]
    parameters: Short = Field(description="A digest of the model's.")
    timing: Timing
    series: list[SeriesState]


def _invalid(fault: str) -> InvalidInput:
    message = f"`state` {fault}. Send the one that this model's `filter` answered, unchanged."
    return InvalidInput("invalid_state", message, option="state")


class States:
    """Reads and writes the states of one network."""

    def __init__(self, network: Network) -> None:
        self._network, self.outline = network, Outline(network)
        self._kept = [network.layout.by_name[n] for n, reach in self.outline.reach.items() if reach]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for cpd in self._network.every_cpd:
            if cpd.table or cpd.linear_in_scores:
                # In single precision, since a file may be a last digit off.
                own = cpd.table.p if cpd.table else cpd.score_form.parameters
                digest.update(np.float32(own.clip(-1e38, 1e38)).tobytes())
        return digest.hexdigest()[:16]

    def checked(self, state: FilterState) -> list[Notice]:
        if len({own.sequence for own in state.series}) < len(state.series):
            raise _invalid("holds a series twice")
        if state.parameters == self.digest:
            return []
        message = "`state` is from a model with other parameters, which judged the earlier rows."
        return [Notice("state_of_another_model", message, option="state")]

    def restore(self, own: SeriesState, steps: Batch, first: int) -> Belief:
        """Write its recent cells into the steps before `first`."""
        if own.recent.keys() != {v.name for v in self._kept} or own.steps > self.outline.past:
            raise _invalid("is of a model with other nodes or lags")
        for variable in self._kept:
            if len(cells := own.recent[variable.name]) != own.steps:
                raise _invalid(f"does not have {own.steps} cells of {quoted(variable.name)}")
            steps.column(variable.name)[first - own.steps : first] = [
                _coded(variable, c) for c in cells
            ]
        hidden = self.outline.hidden_before(steps, first, own.steps)
        if own.hidden != [cell.name for cell in hidden]:
            raise _invalid("is of other hidden cells than its `recent` leaves")
        if own.particles is not None:
            return Belief(particles=_particles(own.particles, hidden))
        entries, size = configurations(hidden), len(Layout(hidden).continuous)
        logs = np.array([-np.inf if log is None else log for log in own.log_weights])
        if len(logs) != entries or len(own.roots) != entries * size * (size + 1):
            raise _invalid("has a belief of another size than its hidden cells")
        roots = np.reshape(own.roots, (entries, size, size + 1))
        sound = (roots[:, range(size), range(size)] > 0).all() and (abs(roots) < 1e300).all()
        if not (sound and abs(np.logaddexp.reduce(logs)) < 1e-6):
            raise _invalid("has a belief that is no distribution")
        return Belief(np.append(logs, roots))

    def document(
        self,
        name: str | None,
        time: str | float | None,
        steps: Batch,
        stop: int,
        length: int,
        belief: Belief,
    ) -> Json:
        """Of the series whose `length` steps end before `stop`."""
        kept, hidden = (
            min(length, self.outline.past),
            self.outline.hidden_before(steps, stop, length),
        )
        recent = {v.name: listed(v, steps.column(v.name)[stop - kept : stop]) for v in self._kept}
        own: Json = {"sequence": name, "time": time, "steps": kept, "recent": recent}
        own["hidden"] = [cell.name for cell in hidden]
        if belief.exact is None:
            assert belief.particles is not None
            return own | {"particles": belief.particles.tolist()}
        entries = configurations(hidden)
        logs = [None if log == -np.inf else log for log in belief.exact[:entries].tolist()]
        return own | {"log_weights": logs, "roots": belief.exact[entries:].tolist()}

    def whole(self, timing: Timing, series: Mapping[str | None, Json]) -> Json:
        kept = timing.model_dump(exclude_defaults=True, exclude={"start"})
        return {
            "format": 1,
            "parameters": self.digest,
            "timing": kept,
            "series": [*series.values()],
        }


def _coded(variable: Variable, cell: str | float | None) -> float:
    if cell is None:
        return MISSING if variable.discrete else np.nan
    found = (
        variable.matcher.exact(cell)
        if isinstance(cell, str)
        else None
        if variable.discrete
        else cell
    )
    if found is None:
        raise _invalid(f"has {quoted(cell)}, which is no value of {quoted(variable.name)}")
    return found


def _particles(given: list[list[float]], hidden: list[Variable]) -> Floats:
    if len(given) != len(hidden) or len({len(own) for own in given} - {0}) != 1 or not all(given):
        raise _invalid("has particles of another shape than its hidden cells")
    for own, cell in zip(found := np.array(given), hidden, strict=True):
        if cell.discrete and not np.isin(own, range(cell.size)).all():
            raise _invalid(f"has a particle that is no state of {quoted(cell.name)}")
    return found
