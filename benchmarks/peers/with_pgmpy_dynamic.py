# /// script
# dependencies = ["pgmpy"]
# ///
"""pgmpy's forward inference on a dynamic network: its seconds, and its last step's marginal.

Argument: a JSON file with the tables of a hidden chain `s`, of columns below it, and their cells.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import DBNInference
from pgmpy.models import DynamicBayesianNetwork

given = json.loads(Path(sys.argv[1]).read_text())
size, network = len(given["start"]), DynamicBayesianNetwork()
network.add_edges_from([(("s", 0), ("s", 1)), *((("s", 0), (name, 0)) for name in given["cells"])])
network.add_cpds(
    TabularCPD(("s", 0), size, np.transpose([given["start"]])),
    TabularCPD(("s", 1), size, np.transpose(given["moves"]), [("s", 0)], [size]),
    *(
        TabularCPD((name, t), len(p[0]), np.transpose(p), [("s", t)], [size])
        for name, p in given["emissions"].items()
        for t in (0, 1)
    ),
)
evidence = {(name, t): cell for name, own in given["cells"].items() for t, cell in enumerate(own)}
asked = [("s", t) for t in range(max(t for _, t in evidence) + 1)]
inference, began = DBNInference(network), time.perf_counter()
found = inference.forward_inference(asked, evidence)
print(
    json.dumps({"seconds": time.perf_counter() - began, "last": found[asked[-1]].values.tolist()})
)
