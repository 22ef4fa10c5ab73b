"""The marginals of some nodes at many steps, as an answer gives them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from engine.arrays import Ints
from engine.data.decoding import figures
from engine.inference.overflow import overflow
from engine.json_text import Json
from engine.model import Model
from engine.questions.rows.per_row import Arrays
from engine.questions.widths import FIELD, Width, as_keys, widths_of
from engine.series.inference.marginals import Marginals

_OF_A_NUMBER = "mean", "sd", "low", "high"
_STEPS_AT_ONCE = 16_384


class NodeFigures:
    """Arrays are by node: (states, N), or a number's mean, sd and with a `level` its interval."""

    def __init__(self, model: Model, targets: Sequence[str] | None, level: float | None) -> None:
        nodes, self.level = model.network.nodes, level
        if targets is None:
            targets = [name for name, node in nodes.items() if not node.options.calendar]
        self._variables = list(dict.fromkeys(model.variable(name, "targets") for name in targets))
        self.names, widths = [own.name for own in self._variables], widths_of(model.network)
        each = (widths.by_state(v) if v.discrete else FIELD * 5 for v in self._variables)
        self.width: Width = sum(each, as_keys(self.names) * 2 + FIELD * 8)
        self.floats = sum(own.size or len(_OF_A_NUMBER) for own in self._variables)

    def at(self, marginals: Marginals, steps: Ints) -> Arrays:
        found = {}
        for variable in self._variables:
            if variable.discrete:
                found[variable.name] = marginals.probabilities(variable.name, steps)
                continue
            pieces = np.array_split(steps, len(steps) // _STEPS_AT_ONCE + 1)
            found[variable.name] = np.hstack(
                [self._of_number(marginals, variable.name, own) for own in pieces]
            )
        return found

    def _of_number(self, marginals: Marginals, name: str, steps: Ints) -> np.ndarray:
        mixtures, values = marginals.numbers[name][steps], marginals.shown.column(name)[steps]
        if not (abs(mixtures) < 1e300).all():
            raise overflow(name)
        if mixtures.shape[1] == 1 and not (
            self.level or marginals.shown.layout.by_name[name].transform
        ):
            return np.array(
                [
                    np.where(np.isnan(values), mixtures[:, 0, 1], values),
                    np.sqrt(mixtures[:, 0, 2].clip(0)),
                ]
            )
        own, level = marginals.distribution(name, steps), self.level
        interval = own.quantiles([(1 - level) / 2, (1 + level) / 2]) if level else ()
        if not np.isfinite(found := np.array([own.mean, own.sd, *interval])).all():
            raise overflow(name)
        return found

    def results(self, arrays: Arrays, count: int) -> list[Json]:
        fields = "marginals", "moments", *["intervals"] * bool(self.level)
        results: list[Json] = [{field: {} for field in fields} for _ in range(count)]
        for variable in self._variables:
            name, states = variable.name, variable.states
            for result, own in zip(results, arrays[name].T.tolist(), strict=True):
                if states:
                    result["marginals"][name] = dict(zip(states, own, strict=True))
                    continue
                result["moments"][name] = {"mean": own[0], "sd": own[1]}
                if self.level:
                    result["intervals"][name] = own[2:]
        return results

    def columns(self, arrays: Arrays) -> dict[str, pa.Array]:
        found: dict[str, pa.Array] = {}
        for own in self._variables:
            names = [f"p({own.name}={state})" for state in own.states]
            names = names or [f"{figure}({own.name})" for figure in _OF_A_NUMBER]
            found |= dict(zip(names, map(figures, arrays[own.name]), strict=False))
        return found
