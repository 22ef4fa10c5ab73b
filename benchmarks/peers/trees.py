"""The specialists that are made of scikit-learn's trees. They take and give `Codes.of` tables."""

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.model_selection import cross_val_score


class Codes:
    """Labels as their places in the training rows' sorted states."""

    def __init__(self, training):
        texts = training.select_dtypes(exclude="number")
        self.columns = list(training)
        self.states = {name: sorted(texts[name].dropna().unique()) for name in texts}

    def of(self, table):
        places = {
            name: table[name].astype(object).map({state: at for at, state in enumerate(states)})
            for name, states in self.states.items()
        }
        return table.assign(**places)[self.columns].astype(float)

    def typical(self, coded):
        return pd.Series(
            {
                name: own.mode()[0] if name in self.states else own.mean()
                for name, own in coded.items()
            }
        )


def boosted(training, test, target):
    model = ensemble.HistGradientBoostingRegressor(random_state=0)
    return model.fit(training.drop(columns=target), training[target]).predict(
        test.drop(columns=target)
    )


def miss_forest(codes, training, gappy):
    """Stekhoven and Bühlmann's: five rounds of a forest of 60 trees for each column."""
    forests, table = {}, gappy.fillna(codes.typical(training))
    for name in training:
        label = name in codes.states
        kind = ensemble.RandomForestClassifier if label else ensemble.RandomForestRegressor
        forests[name] = kind(60, max_features="sqrt", random_state=0)
        forests[name].fit(training.drop(columns=name), training[name])
    for name in list(training) * 5:
        gaps = gappy[name].isna()
        table.loc[gaps, name] = forests[name].predict(table[gaps].drop(columns=name))
    return table


def sequential_trees(codes, training, count, seed):
    """synthpop's default: a cell is that of a training row in the same leaf."""
    rng, real = np.random.default_rng(seed), training.to_numpy()
    made = real[rng.integers(len(real), size=count)]
    for at, name in list(enumerate(training))[1:]:
        kind = tree.DecisionTreeClassifier if name in codes.states else tree.DecisionTreeRegressor
        grown = kind(min_samples_leaf=5, random_state=0).fit(real[:, :at], real[:, at])
        order = np.argsort(leaves := grown.apply(real[:, :at]))
        reached = grown.apply(made[:, :at])
        first, last = (np.searchsorted(leaves[order], reached, side) for side in ("left", "right"))
        made[:, at] = real[order[rng.integers(first, last)], at]
    return pd.DataFrame(made, columns=training.columns)


def detection(real, made):
    """The AUC with which 60 boosted trees tell the two apart, over three folds."""
    judge = ensemble.HistGradientBoostingClassifier(max_iter=60, random_state=0)
    truth = np.repeat([0, 1], [len(real), len(made)])
    return cross_val_score(judge, pd.concat([real, made]), truth, cv=3, scoring="roc_auc").mean()
