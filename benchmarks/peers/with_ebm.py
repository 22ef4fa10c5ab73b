# /// script
# dependencies = ["interpret-core", "joblib", "pandas", "pyarrow", "scikit-learn"]
# ///
"""interpret's explainable boosting machine, with its defaults, on given folds.

Arguments: a Parquet table with `fold` and `class` columns, and a file for the probabilities.
"""

import sys

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier

table = pd.read_parquet(sys.argv[1])
folds, classes = table.pop("fold"), table.pop("class")
found = np.zeros((len(table), classes.max() + 1))
for fold in folds.unique():
    held = (folds == fold).to_numpy()
    machine = ExplainableBoostingClassifier(n_jobs=-1).fit(table[~held], classes[~held])
    found[np.ix_(held, machine.classes_.astype(int))] = machine.predict_proba(table[held])
np.save(sys.argv[2], found)
