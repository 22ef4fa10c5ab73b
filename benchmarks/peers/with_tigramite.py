# /// script
# dependencies = ["joblib", "numba", "scikit-learn", "scipy", "tigramite"]
# ///
"""PCMCI+ with partial correlations. Arguments: series as .npy, (S, T, V), and the greatest lag.

For each series it prints its seconds, and its lagged edges at the levels 0.01 and 0.001.
"""

import json
import sys
import time

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

found = []
for series in np.load(sys.argv[1]):
    for level in (0.01, 0.001):
        began = time.perf_counter()
        search = PCMCI(DataFrame(series), ParCorr())
        graph = search.run_pcmciplus(tau_max=int(sys.argv[2]), pc_alpha=level)["graph"]
        edges = [own for own in np.argwhere(graph == "-->").tolist() if own[2]]
        found.append({"level": level, "seconds": time.perf_counter() - began, "edges": edges})
print(json.dumps(found))
