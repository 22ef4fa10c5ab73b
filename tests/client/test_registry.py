"""The registry through the client."""

import pytest

from dagfit_client import Conflict, DagfitWarning, NotFound
from tests.app.examples import NUMBERED, STUDENT
from tests.app.service import new_name


def test_a_model_is_described_found_and_deleted(client):
    client.import_network(name := new_name(), STUDENT).set_alias("live")
    assert client.describe(name, description="Grades", tags=[name])["tags"] == [name]
    assert list(client.models(tag=[name], q="grade")) == [client.model(name)]
    assert (client.count("/models", tag=name), list(client.versions(name, tag=name))) == (1, [])
    with pytest.raises(Conflict, match="points to version 1"):
        client.delete_alias(name, "live", expected=2)
    with pytest.raises(Conflict, match="force"):
        client.delete_model(name)
    client.delete_model(name, force=True)
    assert [change["action"] for change in client.alias_history(name, "live")] == ["delete", "set"]
    with pytest.raises(NotFound):
        client.model(name)


def test_a_second_month(client):
    first, second = (b"A,B\n" + rows * 60 for rows in (b"a,x\nb,y\na,y\n", b"a,y\nb,x\nb,x\n"))
    old = client.fit(name := new_name(), first, "bayesian", graph={"edges": [["A", "B"]]})
    old.set_alias("live", expected=None)
    assert old.drift(second)["drifted"]
    assert not old.drift(second, reference=second)["drifted"]
    new = client.fit(name, [first, second], "bayesian", graph=old)
    assert new.metrics["rows"] == 360
    assert client.count("/jobs", q=name.upper()) == 2
    with pytest.warns(DagfitWarning, match="these very rows"):
        difference = new.evaluate(second, against=old)["difference"]
    assert difference["mean_log_likelihood"]["better"] == "this"
    edited = new.edit([{"op": "set_row", "node": "A", "given": {}, "p": {"a": 0.9}}])
    assert edited.query(["A"])["marginals"]["A"]["b"] == pytest.approx(0.1)
    edited.describe(tags=["by hand"])
    assert edited.document["tags"] == ["by hand"]
    with pytest.raises(Conflict, match="points to version 1"):
        edited.set_alias("live", expected=2)


def test_a_dataset_is_corrected_and_read_again(client):
    dataset = client.upload(NUMBERED.encode())
    dataset.rename(name := new_name())
    dataset.set_kinds({"N": "continuous"})
    again = dataset.reread(missing=["30"])
    assert (again.columns["N"]["missing"], again.kinds) == (1, {"N": "continuous"})
    assert [own.id for own in client.datasets(q=name, order="newest")] == [again.id, dataset.id]
