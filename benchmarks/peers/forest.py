"""scikit-learn's random forest on given folds. It prints its accuracy and its seconds.

Arguments: a Parquet table with a `fold` column, and the target's name.
"""

import sys
import time

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

table = pd.read_parquet(sys.argv[1])
folds, labels = table.pop("fold"), table.pop(sys.argv[2])
inputs = pd.get_dummies(table, dummy_na=True).to_numpy(float)
right, began = 0, time.perf_counter()
for fold in sorted(set(folds)):
    held = (folds == fold).to_numpy()
    forest = RandomForestClassifier(100, random_state=0).fit(inputs[~held], labels[~held])
    right += (forest.predict(inputs[held]) == labels[held]).sum()
print(right / len(labels), time.perf_counter() - began)
