"""What an answer says when it is not exact."""

from collections.abc import Sequence

from engine.errors import Notice, counted
from engine.inference.answers import Answers

_FEW_SAMPLES = 100


def sampling_warnings(parts: Sequence[Answers]) -> list[Notice]:
    """Empty if every row is exact."""
    sizes = [each.effective_sample_size for part in parts for each in part.sampled.values()]
    if not sizes:
        return []
    reason = next((part.reason for part in parts if part.reason), "")
    message = f"Likelihood weighting estimated {counted(len(sizes), 'row')}. {reason}"
    found = [Notice("sampled", message.strip())]
    if min(sizes) < _FEW_SAMPLES:
        message = (
            f"The effective sample size is as low as {min(sizes):.1f}, so the estimate and its "
            "standard error may both be far off. Raise `samples`."
        )
        if not min(sizes):
            message += " A row that no sample fits is marked impossible, but may only be rare."
        found.append(Notice("few_effective_samples", message, option="samples"))
    return found
