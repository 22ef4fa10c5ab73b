# /// script
# dependencies = ["causal-learn", "numpy", "threadpoolctl"]
# ///
"""causal-learn's BOSS. Arguments: a table as .npy, and the factor on BIC's penalty.

It prints the edges of one graph of its class, and its processor time.
"""

import json
import random
import sys
import time

import numpy as np
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.utils.PDAG2DAG import pdag2dag
from threadpoolctl import threadpool_limits

threadpool_limits(1)
random.seed(0)
table, began = np.load(sys.argv[1]), time.process_time()
found = boss(table, parameters={"lambda_value": float(sys.argv[2]) / 2}, verbose=False)
seconds, marks = time.process_time() - began, pdag2dag(found).graph
print(json.dumps([np.argwhere((marks == -1) & (marks.T == 1)).tolist(), seconds]))
