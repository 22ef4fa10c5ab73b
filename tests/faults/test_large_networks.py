"""Networks that are far larger than their files, large documents in lists, and many models."""

import json
from contextlib import closing

import pytest

from tests.app.examples import STUDENT
from tests.app.pressure import sent, staying_up
from tests.app.service import Service, new_name, ok, refused
from tests.engine.formats.large import wide_bif
from tests.faults.servers import sql

WIDE = wide_bif(17, 3000)
NO_CPDS = {"cpds": "false"}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("networks"), None, "--no-worker") as service:
        yield service
    assert "Traceback" not in service.log, service.log


def streamed(service, path, most=float("inf")):
    """How many bytes came, and the last of them. The client leaves after `most`."""
    size, last = 0, b""
    with closing(sent(service, f"/api/v1{path}", method="GET")) as connection:
        answer = connection.getresponse()
        assert answer.status == 200, answer.read()
        while size < most and (piece := answer.read(2**20)):
            size, last = size + len(piece), (last + piece)[-200:]
    return size, last


def test_a_version_too_large_to_send_still_opens_lists_answers_and_goes(own):
    api, versions = own.api, f"/models/{new_name()}/versions"
    with staying_up(own):
        assert refused(api.post(versions, content=WIDE), "cpds=false", status=413) == "too_costly"
        assert api.get(versions).status_code == 404
        for _ in range(2):
            ok(api.post(versions, content=WIDE, params=NO_CPDS), 201)
        version = f"{versions}/1"
        for route, way_out in [
            ("", "cpds=false"),
            ("/cpds/c", "xmlbif"),
            ("/export", "xmlbif"),
            ("/cpds", "CSV"),
        ]:
            refused(api.get(version + route), "max_answer_bytes", way_out, status=413)
        assert len(ok(api.get(version, params=NO_CPDS))["network"]["edges"]) == 17
        assert len(ok(api.get(versions))["items"]) == 2
        assert len(ok(api.get(version + "/edges"))["edges"]) == 17
        assert ok(api.get(versions.replace("versions", "diff"), params={"from": 1}))["cpds"] == []
        file = api.get(version + "/export", params={"format": "xmlbif"}).text
        assert file.count("0.123456789012345 ") == 2**17
        assert streamed(own, version + "/cpds?format=csv", most=2**27)[0] >= 2**27
        answer = ok(api.post(version + "/query", json={"targets": ["c"]}))
        assert "0.87654321" in json.dumps(answer)
        assert api.delete(version).status_code == 204
        for route in "", "/export?format=xmlbif":
            assert api.get(version + route).status_code == 404


def test_a_document_larger_than_a_request_may_hold_is_sent_whole(own):
    versions = f"/models/{new_name()}/versions"
    with staying_up(own):
        ok(own.api.post(versions, content=wide_bif(15, 1800), params=NO_CPDS), 201)
        size, last = streamed(own, f"{versions}/1")
    assert size > 2**15 * 15 * 1800 > 768 * 2**20
    assert last.endswith(b'"training":null}')


def test_two_hundred_small_models_asked_in_turn_stay_cached(own):
    name, row = new_name(), {"target": "I", "rows": [{"S": "high"}]}

    def answers():
        routes = (f"/models/{name}-{at}/versions/1/classify" for at in range(200))
        return [ok(own.api.post(route, json=row)) for route in routes]

    with staying_up(own):
        for at in range(200):
            ok(own.api.post(f"/models/{name}-{at}/versions", json=STUDENT), 201)
        first = answers()
        # A version that had left the cache could not be loaded again.
        sql(own, None, f"UPDATE versions SET network = x'00' WHERE model LIKE '{name}-%'")
        assert answers() == first
