"""Jobs on several datasets, refits whose graph has changed or gone, and `against`."""

import pytest

from tests.app.service import ok, refused, warnings

FIRST, SECOND = "a,b\nx,u\nx,u\ny,v\ny,u\n", "B,a\nv,y\nu,x\nv,x\nv,y\n"
GRAPH = {"edges": [["a", "b"]]}


@pytest.fixture(scope="module")
def ids(api):
    return [api.upload(own) for own in (FIRST, SECOND)]


def refitted(api, path, **body):
    job = api.ended(ok(api.post(f"{path}/refit", json=body), 202))
    assert job["state"] == "succeeded", job
    return job, ok(api.get(f"/models/{job['model']}/versions/{job['result']['version']}"))


@pytest.mark.storage
def test_a_refit_on_more_rows_is_compared_with_its_base(api, ids):
    graph = ok(api.post("/graphs", json=GRAPH), 201)["id"]
    first = api.fit(ids[0], "bayesian", graph=graph, validate={"folds": 2})
    api.delete(f"/graphs/{graph}")
    job, second = refitted(api, first.path, dataset=ids)
    assert (job["dataset"], job["datasets"]) == (ids[0], ids)
    assert (second["lineage"]["dataset"], second["lineage"]["datasets"]) == (ids[0], ids)
    assert second["metrics"]["rows"] == second["metrics"]["validation"]["rows"] == 8
    assert "graph_deleted" in warnings(second)

    for against in (2, "latest", {"model": first["model"], "version": 2}):
        answer = first.ask("evaluate", dataset=ids[1], target="b", against=against)
        assert answer["difference"]["against"] == {"model": first["model"], "version": 2}
    assert answer["difference"]["accuracy"]["this"] == answer["accuracy"]
    assert "The other model was" in str(answer["warnings"])
    refused(first.post("evaluate", dataset=ids[1], against=9), "9")
    assert "difference" not in first.ask("evaluate", rows=[{"a": "x"}])

    # The second took its graph from the first, and the third is an update of it.
    third = api.fit(ids[1], "update", model=first["model"])
    assert "dataset_repeated" in warnings(third)
    api.delete(first.path)
    _, fourth = refitted(api, third.path, dataset=ids)
    assert fourth["network"] == second["network"]


def test_a_refit_keeps_an_edit_through_an_update(api, ids):
    first = api.fit(ids[0], "bayesian", graph=GRAPH)
    change = {"op": "remove_node", "node": "b"}
    ok(first.post("edit", changes=[change]), 201)
    updated = api.fit(ids[1], "update", model=first["model"])
    for path in (f"/models/{first['model']}/versions/2", updated.path):
        job, version = refitted(api, path, dataset=ids)
        assert (job["method"], version["network"]["edges"]) == ("bayesian", [])


def test_lists_that_are_refused(api, ids):
    def submitted(dataset):
        return api.submit(dataset, "mle", graph=GRAPH)

    numbers = api.upload("a,b\n1,u\n2,v\n", name="june")
    refused(submitted([ids[0], numbers]), ids[0], f"{numbers} ('june')", "'a'", "'x'")
    refused(submitted([ids[0], ids[0]]), "more than once")
    refused(submitted([ids[0], "nothing"]), "nothing")
    refused(submitted([]), "dataset")
