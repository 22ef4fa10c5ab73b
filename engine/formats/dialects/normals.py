"""Hugin's continuous nodes: `normal(intercept + coefficient * parent ..., variance)`.

There is one for each configuration of the discrete parents, the last changing fastest.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.forms import LinearGaussianForm
from engine.cpd.gaussian import Gaussian, GaussianFamily
from engine.errors import counted, quoted
from engine.formats.draft import FileFault, Text
from engine.formats.syntax.numbers import DECIMAL
from engine.variables import Variable, configurations

_TERM = re.compile(
    rf"\s*+(?P<signs>(?:\A|[-+])[-+\s]*+)"
    rf"(?:(?:(?P<factor>{DECIMAL})\s*+\*\s*+)?(?P<parent>[^\W\d]\w*+)|(?P<constant>{DECIMAL}))\s*+"
)
_VARIANCE = re.compile(rf"\s*+\+?{DECIMAL}\s*+")


def gaussian(runs: Sequence[Text], line: int, max_cells: int, node: Node) -> Gaussian:
    GaussianFamily.check(node, max_cells)
    calls: list[Text] = []
    for run in runs:
        if run.text.strip() == "normal":
            calls.append(Text("", run.line))
        elif calls and not calls[-1].text:
            calls[-1] = run
        else:
            raise _unreadable(run, node)
    if len(calls) != (needed := configurations(node.parents)):
        message = f"{quoted(node.name)} needs {counted(needed, 'normal distribution')}, "
        raise FileFault(line, message + f"but has {len(calls):,}.")
    rows = np.array([_parameters(call, node) for call in calls])
    intercept, coefficients, sd = rows[:, 0].copy(), rows[:, 1:-1].copy(), np.sqrt(rows[:, -1])
    return Gaussian(node.variable, node.parents, intercept, coefficients, sd)


def _parameters(call: Text, node: Node) -> Floats:
    """The intercept, a coefficient for each continuous parent, and the variance."""
    mean, _, variance = call.text.partition(",")
    if not mean.strip() or not _VARIANCE.fullmatch(variance):
        raise _unreadable(call, node)
    sums = dict.fromkeys([None, *(parent.name for parent in node.continuous_parents)], 0.0)
    position = 0
    while position < len(mean):
        if not (term := _TERM.match(mean, position)) or term["parent"] not in sums:
            raise _unreadable(call, node)
        size = float(term["factor"] or term["constant"] or 1)
        sums[term["parent"]] += -size if term["signs"].count("-") % 2 else size
        position = term.end()
    if not (1e-300 <= float(variance) <= 1e300 and all(abs(x) <= 1e150 for x in sums.values())):
        message = f"{quoted(node.name)} needs a variance above 0, and numbers of ordinary size."
        raise FileFault(call.line, message)
    return np.array([*sums.values(), float(variance)])


def _unreadable(run: Text, node: Node) -> FileFault:
    return FileFault(
        run.line,
        f"The continuous {quoted(node.name)} has {quoted(run.text.strip())} where it needs "
        "normal(mean, variance), with a mean that is linear in its continuous parents.",
    )


def written_normals(form: LinearGaussianForm, parents: Sequence[Variable]) -> Iterator[str]:
    """parents: the continuous ones."""
    for intercept, *slopes, sd in form.parameters.tolist():
        terms = "".join(
            f" {'-' if slope < 0 else '+'} {abs(slope)!r} * {parent.name}"
            for slope, parent in zip(slopes, parents, strict=True)
        )
        yield f"normal ( {intercept!r}{terms}, {sd * sd!r} )"
