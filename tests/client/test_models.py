"""Jobs, versions and questions through the client."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dagfit_client import Client, DagfitWarning, InvalidRequest, JobFailed, NotFound
from dagfit_client.row_sources import source_of
from tests.app.examples import A_TO_B, AB, CANDIES, ENDLESS, network, node
from tests.app.service import Service, new_name

pytestmark = pytest.mark.filterwarnings("error::dagfit_client.DagfitWarning")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One whose limit on rows is small enough to reach."""
    with Service(tmp_path_factory.mktemp("client"), max_request_rows=1000, job_slots=1) as running:
        yield running
    assert "Traceback" not in running.log, running.log


@pytest.fixture(scope="module")
def pupils(student):
    """More rows than the service takes in one request, with gaps and an index of their own."""
    rows = pd.DataFrame(student.sample(900, seed=1) * 3).drop(columns="I")
    return rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2).set_axis(rows.index * 2 + 1)


def test_a_fit_an_update_and_an_alias(client):
    first = client.fit(name := new_name(), AB.encode(), "bayesian", graph=A_TO_B)
    assert (first.version, first.edges, first.metrics["rows"]) == (1, [("A", "B")], 5)
    assert first.cpd("A")["rows"][0]["p"] == pytest.approx({"a": 4 / 7, "b": 3 / 7})
    first.set_alias("production")
    second = client.fit(name, [{"A": "b", "B": "x"}], "update", base=first)
    assert second.query("A")["marginals"]["A"] == pytest.approx({"a": 0.5, "b": 0.5})
    assert [client.version(name, ref).version for ref in ("production", "latest", 1)] == [1, 2, 1]
    assert [each["version"] for each in client.versions(name)] == [1, 2]
    assert [job.state for job in client.jobs(name)] == ["succeeded"] * 2
    assert name in [model["name"] for model in client.models()]
    second.delete()
    with pytest.raises(NotFound, match="no version '2'") as caught:
        client.version(name, 2)
    assert (caught.value.code, caught.value.status) == ("unknown_version", 404)


def test_a_job_is_watched_outlives_a_timeout_and_is_cancelled(service):
    seen = []
    with Client(service.url, progress=seen.append) as client:
        job = client.submit(new_name(), CANDIES.encode(), "em", **ENDLESS)
        try:
            upload = seen[-1]
            assert (upload.task, upload.done, upload.total) == ("upload", *[len(CANDIES)] * 2)
            # The first few steps are still far from the optimum.
            while not (seen[-1].task == "job" and seen[-1].done > 50):
                with pytest.raises(TimeoutError):
                    job.wait(0.1)
            assert "running" in seen[-1].note and "objective -19" in seen[-1].note
        finally:
            job.cancel()  # Or every later job would wait for ever.
        with pytest.raises(JobFailed, match="cancelled"):
            client.job(job.id).wait()


def test_an_interrupt_cancels_the_fit(service):
    def interrupt(progress):
        if progress.task == "job":
            raise KeyboardInterrupt

    with Client(service.url, progress=interrupt) as client:
        with pytest.raises(KeyboardInterrupt):
            client.fit(name := new_name(), CANDIES.encode(), "em", **ENDLESS)
        assert [job.state for job in client.jobs(name)] == ["cancelled"]


def test_a_failed_job_raises_its_cause(client):
    with pytest.raises(JobFailed, match="complete enough") as caught:
        client.fit(new_name(), b"A,B\na,\n,x\n", "mle", graph=A_TO_B, missing="drop")
    assert caught.value.code == "no_usable_rows"


def test_bars_are_drawn(service, student, capsys):
    with Client(service.url, progress=True) as client:
        client.version(student.model).classify([{"G": "A"}] * 5, target="I")
    assert "rows: 100%" in capsys.readouterr().err


def test_probabilities_keep_the_index_however_the_rows_travel(client, student, pupils):
    p = student.predict_proba(pupils, target="I")
    assert p.index.equals(pupils.index) and list(p) == ["low", "high"]
    for at in pupils.index[::450]:
        alone = student.query("I", pupils.loc[at])["marginals"]["I"]
        assert p.loc[at].to_dict() == pytest.approx(alone)
    dataset = client.upload(pupils)
    np.testing.assert_allclose(student.predict_proba(dataset, target="I"), p)
    assert student.predict(pupils, target="I").tolist() == p.idxmax(axis=1).tolist()
    costly = student.predict(pupils, target="I", costs={"high": {"low": 9}})
    assert (costly == "high").tolist() == (p["high"] > 0.1).tolist()
    assert student.predict_proba(pupils[:0], target="I").shape == (0, 2)


@pytest.mark.parametrize("route", ["likelihood", "impute", "anomalies"])
def test_batches_give_the_answer_of_one_request(student, pupils, route):
    rows = pupils[:600].assign(id=range(600))
    whole, parts = (getattr(student, route)(rows, batch_rows=n, id_column="id") for n in (600, 300))
    assert parts.pop("total", 0) == pytest.approx(whole.pop("total", 0))
    assert parts == whole


def test_columns_and_arrow_give_the_answer_of_rows(student, pupils):
    frame = pupils[:1100]
    expected = student.classify(frame.to_dict("records"), target="I")
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for data in frame, dict(frame.items()), table, table.to_batches()[0]:
        assert student.classify(data, target="I") == expected
    assert student.classify(table[:0], target="I")["results"] == []
    with pytest.raises(InvalidRequest, match="Row 1,101 has 'F'"):
        student.classify(pa.table({"G": ["A"] * 1100 + ["F"]}), target="I")


def test_a_service_that_takes_no_columns_gets_rows():
    def ask(**fields):
        if "columns" in fields:
            raise InvalidRequest("", "invalid_request", 422).about({"option": "columns"})
        return fields

    source = source_of(pd.DataFrame({"A": ["a", None, "c"]}))
    assert source.ask_about(ask, 1, 5) == {"rows": [{"A": None}, {"A": "c"}]}


def test_rows_are_numbered_as_the_caller_has_them(student):
    rows = [{"G": "A"}] * 2200 + [{"G": "F"}] * 2
    with pytest.raises(InvalidRequest, match="Row 2,201 has 'F' in 'G'"):
        student.classify(iter(rows), target="I")
    with pytest.warns(DagfitWarning, match="Row 2,201 has 'F'.* 2 rows have a warning"):
        student.classify(rows, target="I", on_unknown="ignore")


def test_impossible_and_certain_rows(client):
    copy = node("B", ["x", "y", "z"], ["A"], [("a", 1, 0, 0), ("b", 0, 1, 0)])
    model = client.import_network(
        new_name(), network(node("A", ["a", "b"], rows=[(0.5, 0.5)]), copy)
    )
    rows = [{"B": "x"}, {"B": "z"}, {}]
    p = model.predict_proba(rows, target="A").to_numpy()
    np.testing.assert_equal(p, [[1, 0], [np.nan, np.nan], [0.5, 0.5]])
    np.testing.assert_equal(model.explain(rows, target="A")["B"].tolist(), [np.inf, np.nan, np.nan])
    assert model.likelihood(rows, batch_rows=1)["total"] is None
    assert model.anomalies(rows, batch_rows=1)["ranking"] == [1, 0, 2]


def test_the_other_questions(client, student, pupils, tmp_path):
    odds = student.explain({"S": "high"}, target="I").loc[0]
    assert odds.dropna().to_dict() == pytest.approx({"S": np.log(0.8 / 0.05)})
    assert student.mpe({"G": "C", "D": np.nan})["assignment"]["L"] == "weak"
    assert student.query(["G"], do={"I": "high", "D": "easy"})["marginals"]["G"][
        "A"
    ] == pytest.approx(0.9)
    assert student.information("I")["version"] == student.sensitivity("I", "high")["version"] == 1
    assert student.ask("d-separation", x=["D"], y=["I"])["separated"]
    assert client.request("GET", f"/models/{student.model}")["latest"] == 1
    unlabelled = pytest.warns(DagfitWarning, match="had no 'G'")
    with unlabelled, pytest.warns(DagfitWarning, match="no column 'I'"):
        assert student.evaluate(pupils, target="G")["accuracy"] > 0.5
    student.save_csv("classify", pupils, path := tmp_path / "p.csv", target="I")
    assert pd.read_csv(path)["label"].tolist() == student.predict(pupils, target="I").tolist()
    with pytest.raises(InvalidRequest):
        student.save_csv("classify", pupils, path, target="Q")
    assert list(tmp_path.iterdir()) == [path] and len(pd.read_csv(path)) == len(pupils)


def test_a_network_goes_out_and_comes_back(client, student):
    again = client.import_network(new_name(), student.export("bif"))
    assert again.query("L")["marginals"] == student.query("L")["marginals"]


def test_a_name_stays_one_segment_of_the_url(client):
    for name in "a/b?c#d", "..", "50%":
        model = client.import_network(new_name(), network(node(name, ["x", "y"], rows=[(1, 0)])))
        assert model.cpd(name)["rows"][0]["p"] == {"x": 1, "y": 0}


def test_a_regressor_its_fidelity_and_a_refit(client):
    x = np.random.default_rng(0).normal(size=(2, 150))
    frame = pd.DataFrame({"x": x[0], "y": np.exp(x[0] + x[1] / 4)}, np.arange(150) * 2)
    version = client.fit(new_name(), frame, "regressor", target="y")
    found = version.predict_interval(frame, quantiles=[0.95, 0.5])
    assert found.index.equals(frame.index) and version.predict(frame).equals(found["mean"])
    assert np.allclose(found[["quantile(0.5)", "quantile(0.95)"]], found[["median", "high"]])
    assert 0.85 < frame["y"].between(found["low"], found["high"]).mean() < 0.97
    inside = version.query("x", {"x": {"min": 0}})["moments"]["x"]["mean"]
    assert inside == pytest.approx(frame["x"][frame["x"] > 0].mean(), abs=0.15)
    assert version.fidelity(frame)["nearness"]["copies"] == 0
    key = new_name()
    first, again = (version.refit(frame[:100], scale="log", idempotency_key=key) for _ in "12")
    assert first.version == again.version
    assert (again.version, again.metrics["rows"], again.target) == (2, 100, "y")
    assert again.document["fit"]["regressor"] == {"scale": "log"}
