"""What an answer says when it is not exact."""

import math
from collections.abc import Iterable

from engine.errors import Notice, counted
from engine.inference.answers import Answers
from engine.inference.approximate.precision import too_few_samples


class SampledRows:
    """A running count, so that no part's answers need be kept."""

    def __init__(self) -> None:
        self._rows = self._integrated = 0
        self._least, self._reason = math.inf, ""

    def add(self, answers: Answers) -> None:
        self._rows += len(answers.sampled)
        self._reason = self._reason or answers.reason or ""
        for precision in answers.sampled.values():
            self._integrated += precision.quadrature
            self._least = min(self._least, precision.effective_sample_size)

    def warnings(self) -> list[Notice]:
        """Empty if every row is exact."""
        if not self._rows:
            return []
        drawn = self._rows - self._integrated
        counts = {"Quadrature": self._integrated, "Likelihood weighting": drawn}
        sentences = [f"{way} estimated {counted(n, 'row')}." for way, n in counts.items() if n]
        message = " ".join([*sentences, self._reason]).strip()
        return [Notice("sampled", message), *too_few_samples(self._least)]


def sampling_warnings(parts: Iterable[Answers]) -> list[Notice]:
    rows = SampledRows()
    for part in parts:
        rows.add(part)
    return rows.warnings()
