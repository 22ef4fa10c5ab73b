# /// script
# dependencies = ["numba", "threadpoolctl", "xges>=0.1.6"]
# ///
"""xges, with its compiled scorer. Arguments and output are those of `with_boss.py`.

After four minutes of processor time it gives up, and its edges are null.
"""

import json
import signal
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits
from xges import XGES

MOST_SECONDS = 240


def give_up(*_):
    print(json.dumps([None, MOST_SECONDS]))
    sys.exit()


threadpool_limits(1)
table, penalty = np.load(sys.argv[1]), float(sys.argv[2])
XGES(penalty).fit(table[:, :5].copy(), verbose=0)
signal.signal(signal.SIGPROF, give_up)
signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
began = time.process_time()
(search := XGES(penalty)).fit(table, verbose=0)
seconds, graph = time.process_time() - began, search.get_a_dag().to_adjacency_matrix()
print(json.dumps([np.argwhere(graph).tolist(), seconds]))
