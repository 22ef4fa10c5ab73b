"""One piece of work, timed on our side and on each peer's, with the answers checked."""

import gzip
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks import harness
from tests.public_data import DATA

HEADER = ["work", "dagfit", "peers", "ratio"]


@dataclass
class Comparison:
    """target: the least ratio of the fastest peer's time to ours. peak_bytes: ours."""

    work: str
    seconds: float
    target: float
    peak_bytes: int = 0
    peers: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def beside(
        self,
        peer: str,
        arguments: Sequence[object],
        answer: Sequence[float],
        scale: float = 1,
        cap: float = 120,
    ) -> "Comparison":
        """scale: how many times the peer's measured work goes into ours."""
        command = [sys.executable, harness.PEERS / f"with_{peer.lower()}.py"]
        if peer == "bnlearn":
            command = [harness.rscript(), harness.PEERS / "with_bnlearn.R"]
        try:
            printed, peak = harness.run_capped([*command, *arguments], cap)
        except harness.Capped as cap_hit:
            self.notes.append(f"{peer}: {cap_hit}")
            return self
        seconds, *theirs = map(float, printed.splitlines()[-1].split())
        np.testing.assert_allclose(theirs, answer, 1e-5, 1e-6, err_msg=f"{self.work}, {peer}")
        self.peers[peer] = seconds * scale
        self.notes.append(f"{peer} {measured(seconds * scale, peak)}")
        return self

    @property
    def ratio(self) -> float:
        return min(self.peers.values(), default=np.inf) / self.seconds

    @property
    def met(self) -> bool:
        return self.ratio >= self.target

    def cells(self) -> list[str]:
        ratio = f"{self.ratio:,.{1 if self.ratio < 20 else 0}f}" if self.peers else ""
        return [self.work, measured(self.seconds, self.peak_bytes), "; ".join(self.notes), ratio]


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def measured(seconds: float, peak_bytes: int) -> str:
    return duration(seconds) + (f" ({peak_bytes / 1e9:.2f} GB)" if peak_bytes else "")


def bif(folder: Path, name: str) -> Path:
    path = folder / f"{name}.bif"
    path.write_bytes(gzip.decompress((DATA / "benchmark" / f"{name}.bif.gz").read_bytes()))
    return path
