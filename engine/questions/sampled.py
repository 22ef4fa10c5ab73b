"""What an answer says when it is not exact."""

from collections.abc import Sequence

from engine.errors import Notice, counted
from engine.inference.answers import Answers
from engine.inference.approximate.precision import too_few_samples


def sampling_warnings(parts: Sequence[Answers]) -> list[Notice]:
    """Empty if every row is exact."""
    rows = [each for part in parts for each in part.sampled.values()]
    if not rows:
        return []
    integrated = sum(each.quadrature for each in rows)
    counts = {"Quadrature": integrated, "Likelihood weighting": len(rows) - integrated}
    sentences = [f"{way} estimated {counted(n, 'row')}." for way, n in counts.items() if n]
    reason = next((part.reason for part in parts if part.reason), "")
    least = min(each.effective_sample_size for each in rows)
    return [Notice("sampled", " ".join([*sentences, reason]).strip()), *too_few_samples(least)]
