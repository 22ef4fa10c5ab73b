"""Families without sufficient statistics: flat memory, and the fit that rows in memory give."""

import errno
import pickle
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import pytest
from pytest import approx

from engine import cluster
from engine.cpd.optimising import examples
from engine.cpd.registry import FAMILIES
from engine.data import Mapped, concatenate
from engine.errors import TooLarge
from engine.inference.sampling import sample
from engine.learn.complete import fit_complete
from engine.learn.iterative import expectation
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.iterative.sgd import SgdOptions, fit_sgd
from engine.learn.task import Task
from engine.network import Network
from engine.steps import finish
from engine.variables import Variable
from tests.engine.networks import discrete, random_cpd, unfitted

PART_ROWS = 2000
LEARNERS = {
    "complete": fit_complete,
    "em": partial(fit_em, options=EmOptions(1, restarts=1)),
    "sgd": partial(fit_sgd, options=SgdOptions(1, PART_ROWS)),
}

every_family = pytest.mark.parametrize("family", ["logistic", "neural", "noisy_or"])


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(examples, "_HELD_BYTES", 40_000)
    monkeypatch.setattr(examples, "_BLOCK_BYTES", 20_000)
    monkeypatch.setattr(expectation, "_KEPT_BYTES", 0)
    monkeypatch.setattr("engine.data.cases.MOST_CASES", 1000)
    monkeypatch.setattr("engine.cpd.gradient._STEPS_IN_EM", 1)
    for family in ("logistic", "neural", "noisy_or"):
        monkeypatch.setattr(FAMILIES[family], "most_steps", 3)


def truth(family, labels=None):
    """By default the rows are of too many kinds to be merged."""
    rng, count = np.random.default_rng(0), labels or (16 if family == "noisy_or" else 2)
    roots = [random_cpd("table", discrete(f"c{at}"), [], rng) for at in range(count)]
    if family != "noisy_or" and not labels:
        roots.append(random_cpd("gaussian", Variable("x"), [], rng))
    child = random_cpd(family, discrete("y"), [own.variable for own in roots], rng)
    if family == "noisy_or":
        child.p[1:] /= count / 2
    return Network.of([*roots, child])


def parts_of(network, count, gaps=False):
    """Each is drawn when it is read."""

    def part(number):
        rows = sample(network, PART_ROWS, np.random.default_rng(number))
        rows.column("c0")[: PART_ROWS // 4 * gaps] = -1
        return rows.take(slice(None))

    return Mapped(range(count), part)


def parameters(network, source, learner=fit_complete):
    fitted = finish(learner(Task(unfitted(network)), source))
    return [own.value for own in fitted.network.cpds["y"].parameter_rows()]


@every_family
@pytest.mark.parametrize("method", LEARNERS)
def test_memory_does_not_grow_with_the_rows(family, method):
    network, peaks = truth(family), []
    for count in (1, 3, 30):
        tracemalloc.start()
        parameters(network, parts_of(network, count, method == "em"), LEARNERS[method])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    row = parts_of(network, 1)[0].take(slice(1))
    more_rows = 27 * PART_ROWS * (row.codes.nbytes + row.values.nbytes)
    assert peaks[2] - peaks[1] < more_rows / 2


@every_family
@pytest.mark.parametrize("labels", [None, 3])
def test_the_fit_is_the_same_to_the_bit_however_the_rows_are_cut(family, labels):
    network = truth(family, labels)
    whole = concatenate(parts_of(network, 3))
    in_memory = parameters(network, [whole])
    for rows in (137, 2500):
        assert parameters(network, list(whole.chunks(rows))) == in_memory


@every_family
@pytest.mark.parametrize("labels", [None, 3])
def test_sums_of_examples_score_as_their_weighted_rows_do(family, labels):
    network, rng = truth(family, labels), np.random.default_rng(1)
    learner, cpd = FAMILIES[family](network.nodes["y"]), network.cpds["y"]
    a, b, c = (own.weighted(rng.uniform(0, 2, own.rows)) for own in parts_of(network, 3))
    ab = learner.summarise(a) + learner.summarise(b)
    total = learner.summarise(c) + ab * 0.5 + ab
    assert bool(total.spilled) == (labels is None)
    weighed = [(a, 1.5), (b, 1.5), (c, 1.0)]
    expected = sum(share * own.weights @ cpd.log_density(own) for own, share in weighed)
    for own in (total, total * 1.0, pickle.loads(pickle.dumps(total))):
        assert learner.log_likelihood(cpd, own) == approx(expected)
        assert own.weight == approx(sum(share * own.total_weight for own, share in weighed))
        assert own.batch.row_weights @ cpd.log_density(own.batch) == approx(expected)


def test_em_from_temporary_files_ends_where_em_in_memory_does(monkeypatch):
    network = truth("logistic")
    spilled = parameters(network, parts_of(network, 3, True), LEARNERS["em"])
    monkeypatch.setattr(examples, "_HELD_BYTES", 2**30)
    assert parameters(network, parts_of(network, 3, True), LEARNERS["em"]) == spilled


class CopyingCluster:
    def map(self, task, count):
        def steps(number):
            yield from ()
            return pickle.loads(pickle.dumps(finish(task(number))))

        return map(steps, range(count))


def test_restarts_come_back_from_a_cluster_with_their_spilled_rows():
    network, learner = truth("logistic"), partial(fit_em, options=EmOptions(1, restarts=3))
    here = parameters(network, source := parts_of(network, 3, True), learner)
    with cluster.using(CopyingCluster()):
        assert parameters(network, source, learner) == here


def test_a_state_that_only_a_spilled_row_shows_counts_as_seen():
    network = truth("logistic")
    whole = concatenate(parts_of(network, 3))
    whole.column("c0")[:], whole.column("c1")[:], whole.column("c0")[0] = 0, 0, 1
    fitted = finish(fit_complete(Task(unfitted(network)), list(whole.chunks(PART_ROWS))))
    said = [own.message for own in fitted.notices if own.code == "unseen_configuration"]
    assert said == ["No row shows 'y' given c1 = 'yes'; that has no effect."]


def test_a_full_disk_is_named(monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    monkeypatch.setattr("engine.cpd.optimising.spill._newest", None)
    network = truth("logistic")
    with pytest.raises(TooLarge, match=r"No space left.*TMPDIR"):
        parameters(network, parts_of(network, 3))
