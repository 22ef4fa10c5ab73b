"""The default search on dense Gaussian graphs, beside causal-learn's BOSS and xges."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import dagfit
from benchmarks import harness
from tests.engine.structure.dense_graphs import bic, dense_gaussian

ROWS = 1000
CASES = [
    (70, 10, 1),
    (100, 10, 1),
    (100, 10, 2),
    (100, 20, 1),
    (100, 20, 2),
    (500, 6, 1),
    (500, 6, 2),
]
"""Variables, mean degree and penalty. BOSS gets the first two, and xges the first."""


def _ours(table, penalty):
    began = time.process_time()
    edges = dagfit.fit(pd.DataFrame(table).add_prefix("x"), penalty=penalty).edges
    return [(int(a[1:]), int(b[1:])) for a, b in edges], time.process_time() - began


def _theirs(peer, table, penalty):
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder, "table.npy"), table)
        return json.loads(harness.isolated(harness.PEERS / f"with_{peer}.py", path, penalty))


def run():
    """Processor time. Ours is the whole fit, and a peer's its search alone."""
    rows, met = [], True
    _ours(dense_gaussian(0, 20, 6, ROWS)[0], 1)
    for at, (nodes, degree, penalty) in enumerate(CASES):
        table, true = dense_gaussian(0, nodes, degree, ROWS)
        found = {"dagfit": _ours(table, penalty)}
        found |= {
            peer: _theirs(peer, table, penalty) for peer in ("boss", "xges")[: max(2 - at, 0)]
        }
        pairs = {frozenset(edge) for edge in true}
        for name, (edges, seconds) in found.items():
            if edges is None:
                rows.append([nodes, degree, penalty, name, "", "", f"no result in {seconds} s"])
                continue
            lead = bic(table, edges, penalty) - bic(table, true, penalty)
            right = np.mean([frozenset(edge) in pairs for edge in edges])
            figures = f"{lead:+.0f}", f"{right:.1%}", f"{seconds:.1f} s"
            rows.append([nodes, degree, penalty, name, *figures])
            met &= name != "dagfit" or (lead >= 0 and (penalty == 1 or right >= 0.95))
        met &= "boss" not in found or found["boss"][1] >= 20 * found["dagfit"][1]
    header = ["variables", "degree", "`penalty`", "", "BIC − true graph's", "true edges", "time"]
    harness.print_table(header, rows)
    return met
