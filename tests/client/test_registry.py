"""The registry through the client."""

import pytest

from dagfit_client import Conflict, NotFound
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


def test_a_dataset_is_corrected_and_read_again(client):
    dataset = client.upload(NUMBERED.encode())
    dataset.rename(name := new_name())
    dataset.set_kinds({"N": "continuous"})
    again = dataset.reread(missing=["30"])
    assert (again.columns["N"]["missing"], again.kinds) == (1, {"N": "continuous"})
    assert [own.id for own in client.datasets(q=name, order="newest")] == [again.id, dataset.id]
