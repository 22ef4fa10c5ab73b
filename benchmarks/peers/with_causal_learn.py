# /// script
# dependencies = ["causal-learn", "networkx", "numpy"]
# ///
"""causal-learn's FCI. It prints each case's seconds and partial ancestral graph.

Argument: a JSON file of cases, each a `table`, or for an oracle a graph's `parents` and `measured`.
"""

import io
import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import networkx as nx
import numpy as np
from causallearn.search.ConstraintBased.FCI import fci

MARKS = {-1: "tail", 1: "arrow", 2: "circle"}

found = []
for case in json.loads(Path(sys.argv[1]).read_text()):
    if "table" in case:
        names, how = [*case["table"]], {"independence_test_method": "fisherz"}
        table = np.transpose([*case["table"].values()])
    else:
        names = case["measured"]
        number = {name: at for at, name in enumerate(dict.fromkeys([*names, *case["parents"]]))}
        dag = nx.DiGraph(
            {number[n]: [number[p] for p in its] for n, its in case["parents"].items()}
        )
        table = np.zeros((100, len(names)))
        how = {"independence_test_method": "d_separation", "true_dag": dag.reverse()}
    began = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        graph = fci(table, alpha=0.01, show_progress=False, **how)[0].graph
    pag = [
        (names[a], names[b], MARKS[graph[a, b]], MARKS[graph[b, a]])
        for a, b in np.argwhere(np.triu(graph))
    ]
    found.append({"seconds": time.perf_counter() - began, "pag": pag})
print(json.dumps(found))
