"""Questions whose inner loops are long: refused at once, or stopped when their clients leave."""

import json
import select
import sys
from contextlib import ExitStack, closing

import numpy as np
import pytest

from engine.data.decoding import decoded_table
from engine.formats.document import network_document
from engine.inference.sampling import sample
from engine.json_text import dumps
from tests.app.examples import A_TO_B, AB
from tests.app.pressure import cores_in_use, sent, staying_up, until_idle
from tests.app.service import Service, refused, table, until
from tests.engine.inference.small_networks import chain
from tests.engine.networks import with_gaps

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Memory is read from /proc.")

SAMPLED = {"method": "likelihood_weighting", "samples": 1_000_000}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("questions")) as service:
        tosses = service.api.upload(table("Coin heads heads tails"))
        service.coin = service.api.fit(tosses, "bayesian", graph={"nodes": [{"name": "Coin"}]})
        service.pair = service.api.fit(service.api.upload(AB), "bayesian", graph=A_TO_B)
        yield service
    assert "Traceback" not in service.log, service.log


def many(service, count, route, body, until_closed):
    return [
        until_closed.enter_context(closing(sent(service, f"/api/v1{route}", body)))
        for _ in range(count)
    ]


def assert_too_costly(connection, way_out):
    answer = connection.getresponse()
    problem = json.load(answer)
    assert (answer.status, problem["code"]) == (413, "too_costly")
    assert "max_question_seconds" in problem["detail"] and way_out in problem["detail"]


def comparison(service, hypotheses):
    rows = [{"B": "x"}, {"B": "y"}]
    return {"hypotheses": [service.pair.reference] * hypotheses, "rows": rows, **SAMPLED}


def test_intervals_around_a_long_sampling_are_refused_as_a_whole(served):
    body = SAMPLED | {"intervals": {"draws": 20_000}}
    with staying_up(served), ExitStack() as connections:
        for connection in many(served, 45, f"{served.coin.path}/query", body, connections):
            assert_too_costly(connection, "intervals.draws")
    until_idle(served)


def test_allowed_intervals_end_when_their_clients_leave(served):
    body = SAMPLED | {"intervals": {"draws": 200}}
    with staying_up(served), ExitStack() as connections:
        many(served, 45, f"{served.coin.path}/query", body, connections)
        until(lambda: served.children("dagfit-request") and cores_in_use(served) > 0.2)
    until_idle(served, 5)
    assert served.coin.ask("query", intervals={"draws": 20})["intervals"].keys() == {"Coin"}


def test_a_thousand_sampled_hypotheses_are_refused_as_a_whole(served):
    with staying_up(served), ExitStack() as connections:
        for connection in many(served, 4, "/compare", comparison(served, 1000), connections):
            assert_too_costly(connection, "`samples`")


def test_allowed_comparisons_hold_up_no_upload_and_end_when_their_clients_leave(served):
    with staying_up(served), ExitStack() as connections:
        waiting = many(served, 4, "/compare", comparison(served, 60), connections)
        until(lambda: cores_in_use(served) > 0.2)
        answer = served.pair.ask("classify", dataset=served.api.upload(AB), target="A")
        assert len(answer["results"]) == 5
        assert len(select.select([own.sock for own in waiting], [], [], 0)[0]) < 4
    until_idle(served, 5)


@pytest.mark.parametrize("numbers", [False, True])
def test_the_anomalies_of_half_a_long_chain(served, numbers):
    network, rng = chain(1000, numbers), np.random.default_rng(0)
    rows = decoded_table(with_gaps(sample(network, 20, rng), 0.5, rng)).to_pylist()
    version = served.api.imported(json.loads(dumps(network_document(network))))
    with staying_up(served):
        [result] = version.ask("anomalies", rows=rows[:1])["results"]
        assert len(result["cells"]) == 3 and 0 < result["tail_probability"] <= 1
        # Without the reverse pass, each cell is a question of its own.
        answer = version.post("anomalies", rows=rows, method="likelihood_weighting")
        assert refused(answer, "max_question_seconds", status=413) == "too_costly"
