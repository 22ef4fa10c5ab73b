import math

import numpy as np
import pytest

from tests.app.service import ok, refused, table, warnings
from tests.public_data import DATA

ALGORITHMS = ["naive_bayes", "tan", "kdb", "search", "additive", "logistic", "neural"]


def passengers(rows=400, seed=0):
    """A raw table with an id, a name and gaps. `Saved` follows `Sex` and `Age`."""
    rng, lines = np.random.default_rng(seed), ["Id,Name,Sex,Deck,Age,Saved"]
    for at in range(rows):
        sex, age = rng.choice(["female", "male"]), round(rng.uniform(1, 70), 1)
        saved = rng.random() < (0.95 if sex == "female" or age < 12 else 0.05)
        shown = "" if rng.random() < 0.2 else age
        lines.append(f'{at + 1},"Doe, No. {at}",{sex},{rng.integers(1, 4)},{shown},{int(saved)}')
    return "\n".join(lines)


@pytest.fixture(scope="module")
def raw(api):
    return api.upload(passengers())


@pytest.fixture(scope="module")
def chosen(api, raw):
    return api.fit(raw, "classifier", target="Saved", validate={"folds": 3})


def test_a_raw_table_gives_a_classifier_of_raw_rows(chosen):
    assert set(chosen.nodes) - {"hidden class"} == {"Sex", "Deck", "Age", "Saved"}
    assert "Name" in warnings(chosen)["columns_ignored"]
    rows = [{"Name": "x", "Sex": "female", "Deck": 3, "Age": None}, {"Sex": "male", "Age": 40}]
    answer = chosen.ask("classify", rows=rows)
    assert [result["label"] for result in answer["results"]] == ["1", "0"]
    assert "Name" in warnings(answer)["unused_columns"]


def test_auto_reports_its_candidates_and_takes_the_best(chosen):
    candidates = chosen["fit"]["candidates"]
    assert {each["algorithm"] for each in candidates} == set(ALGORITHMS)
    [best] = [each for each in candidates if each["chosen"]]
    least = min(each["log_loss"] for each in candidates)
    assert best["log_loss"] == least or (best == candidates[0] and best["log_loss"] < 1.1 * least)
    assert best["algorithm"] == chosen["fit"]["classifier"]["algorithm"]
    dropped = [each for each in candidates if "rows" in each]
    assert dropped and all(100 <= each["rows"] < 400 and not each["chosen"] for each in dropped)


def test_validation_scores_every_row(chosen):
    figures = chosen["metrics"]["validation"]
    confusion = figures["confusion"]
    assert sum(sum(row.values()) for row in confusion.values()) == figures["rows"] == 400
    assert figures["accuracy"] == pytest.approx((confusion["0"]["0"] + confusion["1"]["1"]) / 400)
    assert figures["accuracy"] > 0.88 > 0.65 > figures["baseline"]
    assert sum(each["rows"] for each in figures["calibration"]) == 400


def test_evaluation_matches_the_definitions(api, chosen):
    text = passengers(150, seed=1)
    fresh, truth = api.upload(text), np.array([line[-1] == "1" for line in text.split("\n")[1:]])
    p = np.array(
        [r["probabilities"]["1"] for r in chosen.ask("classify", dataset=fresh)["results"]]
    )
    figures, pairs = chosen.ask("evaluate", dataset=fresh), p[truth, None] - p[~truth]
    assert figures["accuracy"] == pytest.approx(np.mean((p > 0.5) == truth))
    assert figures["brier"] == pytest.approx(np.mean((p - truth) ** 2))
    assert figures["log_loss"] == pytest.approx(-np.log(np.where(truth, p, 1 - p)).mean())
    assert figures["auc"] == pytest.approx(np.mean(np.sign(pairs) + 1) / 2, abs=2e-3)


def test_labels_that_are_noise_do_not_validate_well(api):
    """Bins or a choice made on all rows would leak the labels into the folds."""
    rng = np.random.default_rng(0)
    rows = [{"y": at % 2, **{f"x{c}": rng.normal() for c in range(60)}} for at in range(60)]
    dataset = ok(api.post("/datasets", json=rows), 201)["id"]
    fitted = api.fit(dataset, "classifier", target="y", algorithm="tan", validate={"folds": 5})
    assert fitted["metrics"]["validation"]["accuracy"] < 0.68


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_gives_an_ordinary_network(api, raw, algorithm):
    fitted = api.fit(raw, "classifier", target="Saved", algorithm=algorithm)
    assert api.fit(raw, "classifier", target="Saved", algorithm=algorithm).nodes == fitted.nodes
    evidence = {"Sex": "female", "Age": 30}
    [result] = fitted.ask("classify", rows=[evidence])["results"]
    marginals = fitted.ask("query", evidence=evidence)["marginals"]
    assert result["probabilities"] == pytest.approx(marginals["Saved"])
    assert result["probabilities"]["1"] > 0.75
    assert len(fitted.ask("sample", n=3)["rows"]) == 3


def test_tan_links_the_columns_that_depend_on_each_other(api):
    rng = np.random.default_rng(0)
    rows = [
        {"a": a, "b": a ^ y, "c": c, "y": y} for a, c, y in rng.integers(2, size=(200, 3)).tolist()
    ]
    dataset = ok(api.post("/datasets", json=rows), 201)["id"]
    for algorithm in "tan", "kdb":
        fitted = api.fit(dataset, "classifier", target="y", algorithm=algorithm)
        assert fitted.edges & {("a", "b"), ("b", "a")}
        assert fitted.ask("evaluate", dataset=dataset)["accuracy"] == 1


def test_naive_bayes_takes_thousands_of_columns(api):
    cells = np.random.default_rng(0).random((40, 3000)) < 0.4 + 0.2 * (np.arange(40) % 2)[:, None]
    lines = [",".join([*map(str, row), str(at % 2)]) for at, row in enumerate(cells.astype(int))]
    dataset = api.upload("\n".join([",".join([*(f"c{c}" for c in range(3000)), "y"]), *lines]))
    fitted = api.fit(dataset, "classifier", target="y", algorithm="naive_bayes")
    labels = [result["label"] for result in fitted.ask("classify", dataset=dataset)["results"]]
    assert labels == ["0", "1"] * 20


def test_a_contribution_is_the_log_odds_that_its_cell_adds(chosen):
    row = {"Sex": "male", "Deck": 2, "Age": 45}
    rows = [row, *({**row, name: None} for name in row)]
    answer = chosen.ask("classify", rows=rows, explain=True)
    odds = [math.log(r["probabilities"]["0"] / r["probabilities"]["1"]) for r in answer["results"]]
    expected = {name: odds[0] - own for name, own in zip(row, odds[1:], strict=True)}
    assert answer["results"][0]["contributions"] == pytest.approx(expected, abs=0.05)
    assert "Sex" not in answer["results"][1]["contributions"]
    assert "log-odds" in answer["explanation"]


def test_costs_change_the_decision_and_not_the_label(chosen):
    question = {"rows": [{"Sex": "male", "Age": 40}]}
    [result] = chosen.ask("classify", **question, costs={"1": {"0": 1000}})["results"]
    assert (result["label"], result["decision"]) == ("0", "1")
    assert result["expected_cost"] == pytest.approx(result["probabilities"]["0"])
    refused(chosen.post("classify", **question, costs={"2": {"0": 1}}), "costs", "2")


def test_a_number_far_outside_the_training_range_is_flagged(api, chosen):
    rows = [{"Age": 30}, {"Age": 3000}]
    dataset = ok(api.post("/datasets", json=rows), 201)["id"]
    for source in {"rows": rows}, {"dataset": dataset}:
        near, far = chosen.ask("classify", **source)["results"]
        assert not warnings(near)
        assert "3000" in warnings(far)["out_of_range"]


@pytest.mark.parametrize(
    ("discretize", "cuts"),
    [
        ({"method": "width", "bins": 2}, [50]),
        ({"method": "quantile", "bins": 2}, [2.5]),
        ({"cuts": {"X": [3]}}, [3]),
    ],
)
@pytest.mark.storage
def test_bins_are_stored_and_questions_take_numbers(api, discretize, cuts):
    dataset = api.upload(table("X,Y 0,a 1,a 2,a 3,b 4,b 100,b"))
    fields = {"graph": {"edges": [["X", "Y"]]}, "kinds": {"X": "continuous"}}
    fitted = api.fit(dataset, "mle", discretize=discretize, **fields)
    assert fitted.nodes["X"]["bins"] == cuts
    rows = [{"X": 99}, {"X": fitted.nodes["X"]["states"][1]}]
    by_number, by_label = fitted.ask("classify", target="Y", rows=rows)["results"]
    assert by_number["probabilities"] == by_label["probabilities"] == {"a": 0, "b": 1}


def test_mdl_cuts_where_the_class_changes_and_nowhere_else(api):
    rows = [{"X": at + 0.5, "Noise": at * 7 % 40 + 0.5, "Y": 20 <= at < 50} for at in range(90)]
    dataset = ok(api.post("/datasets", json=rows), 201)["id"]
    fields = {"target": "Y", "algorithm": "naive_bayes", "include": ["X"]}
    fitted = api.fit(dataset, "classifier", discretize={"method": "mdl"}, **fields)
    assert (fitted.nodes["X"]["bins"], fitted.nodes["Noise"]["bins"]) == ([20, 50], [])


def test_what_cannot_be_classified_is_refused_at_submission(api, raw):
    refused(api.submit(raw, "classifier", target="Age"), "continuous", "discretize")
    refused(api.submit(raw, "classifier", target="Savd"), "Saved")
    refused(api.submit(api.upload(table("A,Y a,x b,x")), "classifier", target="Y"), "two classes")


@pytest.mark.public_data
def test_naive_bayes_on_car_matches_bnclassify(api):
    dataset = api.upload((DATA / "tables/car.arff").read_bytes())
    target = ok(api.get(f"/datasets/{dataset}"))["columns"][-1]["name"]
    prior = {"kind": "uniform", "alpha": 0.01}
    fitted = api.fit(dataset, "classifier", target=target, algorithm="naive_bayes", prior=prior)
    assert fitted.p("buying", **{target: "unacc"})["low"] == pytest.approx(0.2132243562, abs=1e-10)


@pytest.mark.public_data
def test_titanic_validates_with_every_row_scored(api):
    dataset = api.upload((DATA / "tables/titanic_train.csv").read_bytes())
    fitted = api.fit(dataset, "classifier", target="Survived", validate={"folds": 5})
    figures = fitted["metrics"]["validation"]
    assert (figures["rows"], figures["impossible_rows"]) == (891, 0)
    assert figures["accuracy"] >= 0.79
    assert figures["log_loss"] < 0.5
    held_out, trained = figures["log_likelihood"], fitted["metrics"]["log_likelihood"]
    told = {warning["code"] for warning in fitted["warnings"]}
    assert (held_out is None) == ("likelihood_not_comparable" in told)
    assert (trained is None) == ("likelihood_not_computed" in told)
    assert None in (held_out, trained) or held_out < trained
    labels = [result["label"] for result in fitted.ask("classify", dataset=dataset)["results"]]
    confusion = fitted.ask("evaluate", dataset=dataset)["confusion"]
    assert confusion["0"]["1"] + confusion["1"]["1"] == labels.count("1")
    row = {"Name": "x", "Sex": "female", "Pclass": 3, "Age": None}
    [result] = fitted.ask("classify", rows=[row])["results"]
    assert sum(result["probabilities"].values()) == pytest.approx(1)
