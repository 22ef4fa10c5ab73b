"""Edits over HTTP."""

import pytest

from tests.app.service import new_name, ok

ROWS = "Rain,Wet\n" + "yes,yes\n" * 6 + "yes,no\n" * 2 + "no,no\n" * 9 + "no,yes\n" * 3
DRY = {"op": "set_row", "node": "Wet", "given": {"Rain": "no"}, "p": {"yes": 0.125}}


@pytest.mark.storage
def test_an_edit_is_the_next_version_once(api):
    name, dataset = new_name(), api.upload(ROWS)
    api.fit(dataset, "bayesian", model=name, graph={"edges": [["Rain", "Wet"]]})
    versions, key = f"/models/{name}/versions", {"Idempotency-Key": name}

    cycle = {"op": "add_edge", "parent": "Wet", "child": "Rain"}
    answer = api.post(f"{versions}/1/edit", json={"changes": [DRY, cycle]})
    assert answer.status_code == 422
    assert (answer.json()["code"], answer.json()["option"]) == ("cycle", "changes.1")

    for _ in range(2):
        answer = api.post(f"{versions}/latest/edit", json={"changes": [DRY]}, headers=key)
        assert answer.status_code == 201
        assert answer.headers["Location"].endswith(f"{versions}/2")
    version = answer.json()
    assert version["fit"]["method"] == "edit"
    assert version["lineage"]["base"] == {"model": name, "version": 1}
    assert version["lineage"]["changes"] == [DRY]

    api.patch(f"{versions}/2", json={"tags": ["checked"]})
    retried = api.post(f"{versions}/latest/edit", json={"changes": [DRY]}, headers=key).json()
    assert (retried["version"], retried["tags"]) == (2, ["checked"])
    assert version["metrics"]["log_likelihood"] is None

    changed = ok(api.get(f"/models/{name}/diff", params={"from": 1}))
    assert [own["node"] for own in changed["cpds"]] == ["Wet"]
    assert (changed["to"], changed["shd"]) == (2, 0)

    renamed = {"op": "rename_node", "node": "Rain", "to": "Shower"}
    assert api.post(f"{versions}/2/edit", json={"changes": [renamed]}).status_code == 201
    later = api.upload(ROWS.replace("Rain", "Shower"))
    api.ended(api.post(f"{versions}/3/refit", json={"dataset": later}).json())
    asked = {"evidence": {"Shower": "no"}}
    assert ok(api.post(f"{versions}/4/query", json=asked))["marginals"]["Wet"]["yes"] == 0.125
