"""Where a member's classes start: k-means, with each column scaled at random.

Members that start differently err differently, which is what makes their average better.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from engine.arrays import Floats, Ints
from engine.joint.blueprint import Blueprint, RowsAsScores

_ROUNDS = 4
_MOST_COLUMNS, _MOST_STATES = 200, 20
_SCALES = 0.5
"""The sd of the logarithm of a column's scale."""
_LABEL_SCALE, _LINK_SCALE = 1.3, 0.6


def clusters(
    blueprint: Blueprint, rows: RowsAsScores, count: int, rng: np.random.Generator
) -> Ints:
    features, weights = _features(blueprint, rows, rng), rows.labels.row_weights
    centres = features[rng.choice(len(features), count, replace=count > len(features))]
    # Equal rows would make equal centres, of which one would take them all.
    centres = centres + rng.normal(0, 1e-3, centres.shape).astype(np.float32)
    for _ in range(_ROUNDS + 1):
        found = (features @ centres.T - (centres**2).sum(1) / 2).argmax(1)
        members = sparse.csr_array((weights, (found, np.arange(len(found)))), (count, len(found)))
        sizes = members.sum(1)[:, None]
        moved = members @ features / np.maximum(sizes, 1e-300)
        centres = np.where(sizes > 0, moved, centres).astype(np.float32)
    return found


def _features(
    blueprint: Blueprint, rows: RowsAsScores, rng: np.random.Generator
) -> NDArray[np.float32]:
    """A missing cell lies at its column's mean. A guide weighs a third of all the others."""
    columns: dict[str, Floats] = {}
    for number, scores in zip(blueprint.numbers, blueprint.filled_scores(rows).T, strict=True):
        columns[number.name] = scores[:, None].clip(-4, 4)
    names = [*columns, *rows.labels.layout.by_name]
    chosen = {names[at] for at in rng.permutation(len(names))[:_MOST_COLUMNS]} | {blueprint.guide}
    for label in (label for label in rows.labels.variables if label.name in chosen):
        codes = rows.labels.column(label.name)
        counts = np.bincount(codes[codes >= 0], minlength=label.size)
        states = np.argsort(-counts, kind="stable")[
            : None if label.name == blueprint.guide else _MOST_STATES
        ]
        flags = np.where(
            codes[:, None] < 0, counts[states] / max(counts.sum(), 1), codes[:, None] == states
        )
        columns[label.name] = (_LINK_SCALE if label in blueprint.links else _LABEL_SCALE) * flags
    scaled = [np.zeros((rows.labels.rows, 1))]
    for name in (name for name in names if name in chosen):
        guiding = np.sqrt(len(chosen) / 3 + 1)
        scaled.append(
            columns[name] * (guiding if name == blueprint.guide else rng.lognormal(0, _SCALES))
        )
    return np.hstack(scaled, dtype=np.float32)
