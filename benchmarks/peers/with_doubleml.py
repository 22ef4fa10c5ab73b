# /// script
# dependencies = ["doubleml", "scikit-learn", "threadpoolctl"]
# ///
"""DoubleML's doubly robust estimator on gradient boosting.

Arguments: studies as .npy, (S, N, columns), whose last columns are the treatment and the outcome;
and `default` trees, or `shallow` ones, whose propensities overfit less.
It prints each one's effect, interval and processor time, on one thread, where that is least.
"""

import json
import sys
import time

import numpy as np
from doubleml import DoubleMLData, DoubleMLIRM
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

threadpool_limits(1)
trees = {"default": {}, "shallow": {"max_depth": 3, "min_samples_leaf": 40}}[sys.argv[2]]
found = []
for seed, table in enumerate(np.load(sys.argv[1])):
    np.random.seed(seed)  # noqa: NPY002
    began, data = (
        time.process_time(),
        DoubleMLData.from_arrays(table[:, :-2], table[:, -1], table[:, -2]),
    )
    learners = HistGradientBoostingRegressor(**trees), HistGradientBoostingClassifier(**trees)
    fit = DoubleMLIRM(data, *learners).fit()
    found.append([fit.coef[0], *fit.confint().iloc[0], time.process_time() - began])
print(json.dumps(found))
