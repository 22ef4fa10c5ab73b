"""pyAgrum, in a process of its own: it can exhaust memory, and crashes on some files."""

import importlib.util
import json
import subprocess
import sys

import pytest

needs_pyagrum = pytest.mark.skipif(
    importlib.util.find_spec("pyagrum") is None,
    reason="pyAgrum is absent; install the dependency group `benchmark`",
)

_SCRIPT = """
import itertools, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
import pyagrum as gum
gum.setNumberOfThreads(1)

def tables(bn):
    for node in sorted(bn.nodes()):
        cpt = bn.cpt(node)
        names = list(cpt.names)
        cells = itertools.product(*(range(bn.variable(name).domainSize()) for name in names))
        yield {
            "names": names,
            "states": bn.variable(node).labels(),
            "cells": [(cell, cpt[dict(zip(names, cell))]) for cell in cells],
        }

def marginals(bn):
    engine = gum.LazyPropagation(bn)
    engine.makeInference()
    for node in sorted(bn.nodes()):
        yield bn.variable(node).name(), engine.posterior(node).tolist()

task, *paths = sys.argv[1:]
json.dump([list(globals()[task](gum.loadBN(path))) for path in paths], sys.stdout)
"""


def pyagrum(task, paths):
    """For each file, its nodes' `tables` or `marginals`, in the order of the file."""
    command = [sys.executable, "-c", _SCRIPT, task, *map(str, paths)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def saved(folder, stem, format, text):
    """pyAgrum goes by the suffix."""
    path = folder / f"{stem}.{'bifxml' if format == 'xmlbif' else format}"
    path.write_text(text, "utf-8")
    return path
