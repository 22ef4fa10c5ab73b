"""The byte-wise work on indices, beside plain Python."""

import numpy as np
import pyarrow as pa
import pytest

from engine.datasets.joining.indices import counts_of, in_order_of_appearance, looked_up
from engine.datasets.joining.tallies import among
from engine.datasets.partitions import index_type


@pytest.mark.parametrize("rows", [1, 5000])
@pytest.mark.parametrize("labels", [1, 5, 24, 127, 300])
def test_counts_order_and_lookup(labels, rows):
    rng = np.random.default_rng(labels)
    used = rng.permutation(labels)[: labels // 2 + 1]
    indices = rng.choice(used, rows).astype(index_type(labels))
    cells = indices.tolist()
    assert counts_of(indices, labels).tolist() == list(map(cells.count, range(labels)))
    assert in_order_of_appearance(indices, labels).tolist() == list(dict.fromkeys(cells))
    for kind in np.int8, np.int16:
        table = rng.integers(0, 127, labels).astype(kind)
        assert looked_up(table, indices).tolist() == [table[cell] for cell in cells]


@pytest.mark.parametrize("others", [0, 100])
def test_markers_are_found_among_few_labels_or_many(others):
    labels = pa.array(["", "NA", "n/é", "n/e", "longer", *map(str, range(others))])
    assert np.flatnonzero(among(labels, ["", "n/é"])).tolist() == [0, 2]
