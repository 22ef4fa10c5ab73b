# /// script
# dependencies = ["hmmlearn", "pandas", "pyarrow"]
# ///
"""The seconds of one EM step of hmmlearn's Gaussian HMM, by its faster implementation.

Arguments: a Parquet table with an `id` column, and the number of states.
"""

import sys
import time

import pandas as pd
from hmmlearn.hmm import GaussianHMM

table, states = pd.read_parquet(sys.argv[1]), int(sys.argv[2])
lengths, rows = table.pop("id").value_counts(sort=False).to_numpy(), table.to_numpy()
start, seconds = GaussianHMM(states, n_iter=1, random_state=0).fit(rows[:20_000]), []
for implementation in ("scaling", "log"):
    model = GaussianHMM(states, n_iter=3, tol=-1e300, init_params="", implementation=implementation)
    model.startprob_, model.transmat_ = [1 / states] * states, start.transmat_
    model.means_, model.covars_ = start.means_, start.covars_.diagonal(axis1=1, axis2=2)
    began = time.perf_counter()
    model.fit(rows, lengths)
    seconds.append((time.perf_counter() - began) / 3)
print(min(seconds))
