"""Versions stay in memory by what they really hold, and are loaded once."""

import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from app.errors import NotFound
from app.models import deleting, service
from app.models.cache import Cache
from app.models.loaded import Versions
from engine.cost import Interrupted, within
from engine.cpd.table import Table
from engine.formats import stored
from engine.limits import MIB, Limits
from engine.network import Network
from engine.network_files import read_model
from engine.questions.options import QueryOptions
from engine.questions.query import query
from engine.variables import Variable
from tests.engine.formats.large import watched, wide_bif


@dataclass
class Thing:
    nbytes: int


def held(cache, key):
    return cache.get(key, lambda: Thing(10**9)).nbytes < 10**9


def test_what_was_used_longest_ago_makes_room():
    cache = Cache(100)
    for key in "abac":
        cache.get(key, lambda: Thing(40))
    assert [held(cache, key) for key in "abc"] == [True, False, True]
    assert cache.nbytes == 80


def test_what_has_grown_is_charged_for_it():
    cache = Cache(100)
    _, second, _ = (cache.get(key, lambda: Thing(30)) for key in "abc")
    second.nbytes = 60
    assert [held(cache, key) for key in "cba"] == [True, True, False]
    assert cache.nbytes == 90


def test_growth_is_found_even_after_many_others_were_used(monkeypatch):
    monkeypatch.setattr("app.models.cache._SECONDS_BETWEEN_WEIGHINGS", -1)
    cache = Cache(100)
    first, *_ = (cache.get(key, lambda: Thing(1)) for key in range(50))
    first.nbytes = 90
    assert held(cache, 49)
    assert cache.nbytes == 49


def test_what_is_larger_than_the_cache_is_used_and_pushes_nothing_out():
    cache = Cache(100)
    cache.get("small", lambda: Thing(60))
    assert cache.get("large", lambda: Thing(101)).nbytes == 101
    assert (held(cache, "small"), held(cache, "large")) == (True, False)


class Waiting:
    """An allowance that tells when so many threads wait for a load."""

    def __init__(self, count):
        self._count, self._seen, self.all_wait = count, set(), threading.Event()

    def checkpoint(self):
        self._seen.add(threading.get_ident())
        if len(self._seen) == self._count:
            self.all_wait.set()


@pytest.mark.parametrize("interrupted", [0, 1, 3])
def test_many_that_ask_at_once_share_the_first_load_that_ends(interrupted):
    cache, loads, waiting = Cache(100), [], Waiting(7)

    def load():
        assert waiting.all_wait.wait(30)
        loads.append(Thing(1))
        if len(loads) <= interrupted:
            raise Interrupted
        return loads[-1]

    def ask(_):
        try:
            with within(waiting):
                return cache.get("key", load)
        except Interrupted:
            return None

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, range(8)))
    assert len(loads) == interrupted + 1
    assert sum(answer is loads[-1] for answer in answers) == 8 - interrupted


def publish(store, text, name="m"):
    model, _ = read_model(text.encode(), Limits())
    with store.database.writing() as session:
        service.publish(session, name, stored.dumps(model.network), model.report)


def chain(nodes, states=2):
    labels, row = ", ".join(f"s{at}" for at in range(states)), f"{1 / states} " * states
    text = "".join(
        f"variable n{n} {{ type discrete [{states}] {{{labels}}}; }}" for n in range(nodes)
    )
    text += "".join(f"probability (n{n} | n{n - 1}) {{ default {row}; }}" for n in range(1, nodes))
    return text + f"probability (n0) {{ table {row}; }}"


@pytest.mark.parametrize(
    "text",
    [chain(5), chain(300), chain(3, 400), wide_bif(15, 2), wide_bif(4, 50_000, 50_000)],
    ids=["small", "many nodes", "many states", "many rows", "long labels"],
)
def test_a_version_is_charged_about_what_it_holds(store, text):
    def asked(versions):
        version = versions.get("m", 1)
        first, *_, last = version.network.nodes.values()
        query(
            version,
            QueryOptions(targets=[first.name], evidence={last.name: last.variable.states[0]}),
        )
        return versions.get("m", 1)

    publish(store, text)
    asked(Versions(store))  # So that what is kept for all versions is there already.
    tracemalloc.start()
    version = asked(versions := Versions(store))
    gc.collect()
    really, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert version.planner.nbytes > 0
    assert versions.cache.nbytes == version.nbytes
    assert 0.8 * really < version.nbytes < 3 * really


@pytest.mark.storage
def test_a_large_version_is_not_read_before_its_cost_is_afforded(store):
    publish(store, wide_bif(17, 2))
    versions = Versions(store)
    with watched(most_memory=8 * MIB) as watch, pytest.raises(ValueError, match="too large"):
        versions.get("m", 1)
    assert watch.peak < 2 * MIB
    assert versions.get("m", 1).network.cpds["c"].p.shape == (2**17, 2)


def test_many_tables_load_in_little_more_than_their_own_room():
    states = tuple(f"s{at}" for at in range(100))
    root, *others = (Variable(f"n{at}", states) for at in range(201))
    tables = [Table(own, (root,), np.eye(100)) for own in others]
    content = stored.dumps(Network.of([Table(root, (), np.eye(1, 100)), *tables]))
    with watched() as watch:
        stored.loads(content)
    assert watch.peak < 1.6 * sum(table.p.nbytes for table in tables)
    assert watch.peak < watch.stated.memory


@pytest.mark.storage
def test_another_process_never_answers_from_a_deleted_version(store):
    publish(store, chain(2))
    warm = Versions(store)
    assert len(warm.get("m", "latest").network.nodes) == 2
    deleting.delete_version(store, "m", "1")
    with pytest.raises(NotFound):
        warm.get("m", 1)
    publish(store, chain(3))
    assert len(warm.get("m", "latest").network.nodes) == 3
