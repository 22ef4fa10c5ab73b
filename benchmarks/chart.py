"""The comparisons with other libraries, as bars."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.comparison import Comparison

_LIBRARIES = {"bnlearn", "pyAgrum", "pgmpy", "sklearn"}


def draw(comparisons: Sequence[Comparison], path: Path) -> None:
    shown = [each for each in reversed(comparisons) if _LIBRARIES & each.peers.keys()]
    figure = Figure((10, 0.9 + 0.3 * len(shown)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="times as fast as the fastest peer")
    labels = [each.work.partition(" (engine;")[0] for each in shown]
    axes.barh(labels, [each.ratio - 1 for each in shown], 0.65, left=1, color="#3b6fd4")
    for at, each in enumerate(shown):
        beside = f"{each.cells()[3]}× {min(each.peers, key=each.peers.get)}"
        axes.text(1.1 * max(each.ratio, 1), at, beside, va="center", fontsize=9)
    axes.set_xlim(min(1, *(c.ratio for c in shown)), 6 * max(c.ratio for c in shown))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dagfit"}):
        figure.savefig(path, metadata={"Date": None})
