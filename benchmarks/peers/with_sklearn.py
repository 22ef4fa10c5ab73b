"""scikit-learn's EM for a mixture of Gaussians with independent columns."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from timing import main, timed

warnings.simplefilter("ignore", ConvergenceWarning)


def mixture(rows, steps, *centres):
    """From equal shares, unit variances and, in every column, the given centres."""
    values = np.ascontiguousarray(pd.read_csv(rows).to_numpy())
    means = np.outer(list(map(float, centres)), np.ones(values.shape[1]))
    model = GaussianMixture(
        len(means),
        covariance_type="diag",
        tol=0,
        reg_covar=0,
        max_iter=int(steps),
        weights_init=np.full(len(means), 1 / len(means)),
        means_init=means,
        precisions_init=np.ones_like(means),
    )
    seconds, _ = timed(lambda: model.fit(values))
    return seconds / int(steps), [model.score(values)]


if __name__ == "__main__":
    main(mixture)
