"""Which of the jobs that run at once gives way."""

from contextlib import ExitStack

import pytest

from app.jobs.workers.job_memory import JobMemory


@pytest.mark.parametrize(
    ("taken", "gives_way", "rival"),
    [
        ([60, 40], None, None),
        ([0, 150], None, None),
        ([90, 20], 1, 0),
        ([5, 70, 40], 1, 2),
        ([50, 10, 45], 2, 0),
    ],
)
def test_the_largest_but_for_the_oldest_waits_for_the_largest_other(taken, gives_way, rival):
    memory = JobMemory(100)
    with ExitStack() as running:
        shares = [running.enter_context(memory.share()) for _ in taken]
        for share, size in zip(shares, taken, strict=True):
            share.taken = size
        told = [at for at, share in enumerate(shares) if memory.must_give_way(share, taken[at])]
        assert told == ([] if gives_way is None else [gives_way])
        for at in told:
            assert shares[at].rival is shares[rival] and not shares[rival].ended.is_set()
    assert all(share.ended.is_set() for share in shares)
