"""A version's own request, on other rows."""

from tests.app.examples import A_TO_B, AB, STUDENT
from tests.app.service import ok, refused

OTHER = "A,B\na,y\nb,x\nb,x\n"


def refitted(api, version, dataset, **fields):
    job = api.ended(ok(api.post(f"{version.path}/refit", json={"dataset": dataset, **fields}), 202))
    return ok(api.get("/models/{model}/versions/{version}".format(**job["result"])))


def test_a_refit_of_an_update_is_the_first_fit_on_the_new_rows_alone(api):
    first, other = api.upload(AB), api.upload(OTHER)
    fields = {"graph": A_TO_B, "prior": {"kind": "bdeu", "ess": 3}}
    updated = api.fit(first, "update", model=api.fit(first, "bayesian", **fields)["model"])
    again = refitted(api, updated, other)
    assert (again["model"], again["version"]) == (updated["model"], 3)
    assert again["network"] == api.fit(other, "bayesian", **fields)["network"]
    assert refitted(api, updated, other, model="elsewhere")["model"] == "elsewhere"


def test_a_graph_from_a_version_stays_that_version_s(api):
    dataset = api.upload(AB)
    source = api.fit(dataset, "mle", graph=A_TO_B)["model"]
    version = api.fit(dataset, "mle", graph={"model": source, "version": "latest"})
    api.fit(dataset, "mle", model=source, graph={"edges": [["B", "A"]]})
    assert refitted(api, version, dataset)["network"]["edges"] == [["A", "B"]]


def test_a_retry_queues_nothing_more(api):
    version = api.fit(dataset := api.upload(AB), "mle", graph=A_TO_B)
    path, key = f"/models/{version['model']}/versions/latest/refit", {"Idempotency-Key": "again"}
    first = api.ended(ok(api.post(path, json={"dataset": dataset}, headers=key), 202))
    assert ok(api.post(path, json={"dataset": dataset}, headers=key), 202)["id"] == first["id"]


def test_what_cannot_be_refitted_is_refused(api):
    body = {"dataset": api.upload(AB)}
    assert refused(api.post(f"{api.imported(STUDENT).path}/refit", json=body)) == "cannot_refit"
    version = api.fit(body["dataset"], "mle", graph=A_TO_B)
    assert "sead" in api.post(f"{version.path}/refit", json=body | {"sead": 1}).json()["detail"]
    refused(api.post("/models/none/versions/1/refit", json=body), status=404)
