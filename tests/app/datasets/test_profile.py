import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from engine.datasets import ingest
from engine.datasets.reading.distinct import distinct
from tests.app.datasets.uploads import one_column


def test_states_are_counted_across_spellings_and_partitions(monkeypatch):
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 3)
    column = one_column(["b", " b", "A", "1", "?", "a", "1.0", "b"], fold_case=True).columns["X"]
    assert (column.counts, column.missing, column.distinct) == ({"1": 2, "a": 2, "b": 3}, 1, 3)
    assert column.min is column.histogram is None


def test_a_few_integers_have_states_and_a_range():
    column = one_column([3, 1, 1, -99], missing=["-99"]).columns["X"]
    assert (column.counts, column.min, column.max) == ({"1": 2, "3": 1}, 1, 3)
    assert (column.histogram.edges, column.histogram.counts) == ([1, 2, 3, 4], [2, 0, 1])


def test_a_number_on_an_edge_is_in_the_bin_above():
    histogram = one_column([at / 10 for at in range(15)]).columns["X"].histogram
    assert histogram.edges == [at / 10 for at in range(16)]
    assert histogram.counts == [1] * 15


@pytest.mark.parametrize("seed", range(30))
def test_histograms_count_exactly_while_the_range_grows(seed, monkeypatch):
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 40)
    rng = np.random.default_rng(seed)
    scale, centre = 10.0 ** rng.integers(-6, 9), rng.choice([0, 0, -3, 1e9])
    spread = np.round(rng.standard_t(2, 200) * np.geomspace(0.01, 10, 200), rng.integers(3))
    numbers = (centre + spread * scale).tolist()
    column = one_column(map(repr, numbers)).columns["X"]
    edges, counts = column.histogram.edges, column.histogram.counts
    assert (column.min, column.max) == (min(numbers), max(numbers))
    assert counts == [sum(low <= x < high for x in numbers) for low, high in pairwise(edges)]
    assert sum(counts) == 200 and counts[0] and counts[-1] and len(counts) <= 20


@pytest.mark.parametrize("cells", [["0", "0"], ["-1.7e308", "1.7e308"], ["5e-324", "-5e-324"]])
def test_extreme_numbers_have_a_finite_histogram(cells):
    histogram = one_column(cells).columns["X"].histogram
    assert sum(histogram.counts) == 2 and np.isfinite(histogram.edges).all()


def test_stray_words_are_listed():
    column = one_column([1.5, "oops", *np.arange(40) / 4, "<5"]).columns["X"]
    cells = [{"row": 2, "value": "oops"}, {"row": 43, "value": "<5"}]
    assert column.stray.model_dump() == {"count": 2, "cells": cells}
    assert sum(column.histogram.counts) == 41


@pytest.mark.parametrize("first", [45352, 20240301, 1709251200])
def test_numbers_are_dates_only_under_such_a_name(first):
    cells = [first + at % 15 for at in range(30)]
    assert one_column(cells, "order_date").columns["order_date"].reason == "dates or times"
    assert one_column(cells, "updates").columns["updates"].kind == "continuous"


def test_an_ignored_column_shows_what_it_holds():
    column = one_column([f"p{at}" for at in range(30)]).columns["X"]
    assert (column.distinct, column.examples) == (30, ["p0", "p1", "p2", "p3", "p4"])


@pytest.mark.parametrize("size", [1, 2, 20, 127, 128, 500])
def test_the_coding_kernel_agrees_with_a_dict(size):
    chance = random.Random(size)
    labels = {""}
    while len(labels) < size:  # They differ in one place only, at any distance from the ends.
        labels.add("a" * chance.randrange(20) + chance.choice("abé") + "a" * chance.randrange(20))
    cells = chance.choices(sorted(labels), k=5000)
    column = pa.array(["x", *cells])
    found = distinct([column[1:100], column[100:]], with_kernel=True)
    counts = Counter(cells)
    assert found.labels.to_pylist() == list(counts)
    assert found.counts.tolist() == list(counts.values())
    assert found.labels.take(found.indices).to_pylist() == cells
