"""`Idempotency-Key`, on every route that creates something."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.app.examples import A_TO_B, AB, ABC, STUDENT, TWO_BAGS
from tests.app.service import new_name, ok, refused

pytestmark = pytest.mark.storage


@pytest.fixture(params=["datasets", "graphs", "jobs", "versions"])
def creating(request, api):
    """A route, a request to it, and another."""
    if request.param == "jobs":
        job = {"model": new_name(), "dataset": api.upload(AB), "method": "mle", "graph": A_TO_B}
        return "/jobs", {"json": job}, {"json": job | {"seed": 1}}
    return {
        "datasets": ("/datasets", {"content": AB}, {"content": ABC}),
        "graphs": ("/graphs", {"json": A_TO_B}, {"json": {"edges": [["B", "A"]]}}),
        "versions": (f"/models/{new_name()}/versions", {"json": STUDENT}, {"json": TWO_BAGS}),
    }[request.param]


def keyed():
    return {"Idempotency-Key": new_name()}


def test_every_route_that_creates_takes_the_key(api):
    creating = [
        operation
        for operations in api.openapi["paths"].values()
        for operation in operations.values()
        if {"201", "202"} & operation["responses"].keys()
    ]
    assert len(creating) >= 4
    for operation in creating:
        assert "idempotency-key" in [each["name"] for each in operation["parameters"]], operation


def test_requests_with_one_key_make_one_thing(api, service, creating):
    (route, body, other), key = creating, keyed()
    folders = service.folder / "data" / "datasets"
    before = len(list(folders.iterdir()))
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: api.post(route, headers=key, **body), range(6)))
    answers.append(api.post(route, headers=key, **body))
    [(status, made)] = {(a.status_code, a.headers.get("Location")) for a in answers}
    assert status in (201, 202)
    assert route == "/jobs" or len({answer.text for answer in answers}) == 1
    assert len(list(folders.iterdir())) == before + (route == "/datasets")
    assert refused(api.post(route, headers=key, **other), "new key") == "idempotency_key_reused"
    again = api.post(route, headers=keyed(), **body).headers["Location"]
    assert again != made
    assert not route.endswith("versions") or again.endswith("/2")


def test_options_count_as_the_body_does(api):
    key = keyed()
    ok(api.post("/datasets", content=AB, headers=key), 201)
    refused(api.post("/datasets?header=false", content=AB, headers=key), "new key")


def test_a_key_belongs_to_one_route_and_a_refusal_does_not_spend_it(api):
    key = keyed()
    refused(api.post("/graphs", json={"edges": [["A", "B"], ["B", "A"]]}, headers=key), "cycle")
    ok(api.post("/graphs", json=A_TO_B, headers=key), 201)
    for name in (new_name(), new_name()):
        made = api.post(f"/models/{name}/versions", json=STUDENT, headers=key)
        assert ok(made, 201)["model"] == name


def test_a_retry_does_not_bring_back_what_was_deleted(api):
    key = keyed()
    api.delete(f"/datasets/{ok(api.post('/datasets', content=AB, headers=key), 201)['id']}")
    refused(api.post("/datasets", content=AB, headers=key), "deleted", status=409)
