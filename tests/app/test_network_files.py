"""Importing and exporting other programs' files."""

import gzip
import re
from pathlib import Path

import pytest
from pytest import approx

from tests.app.examples import NUMBERED, STUDENT
from tests.app.service import new_name, ok, refused, table, warnings
from tests.engine.formats.peer import needs_pyagrum, pyagrum, saved
from tests.engine.formats.samples import SAMPLES
from tests.engine.formats.test_annotations import GENIE, HOSE
from tests.public_data import DATA

BOTH_WAYS = ["bif", "xmlbif", "xdsl", "net", "dsc", "uai"]
REFUSED = {
    "agrum-BIFReader_file3.bif": ["line 58", "'n6' needs 12 numbers"],
    "agrum-carpo.bif": ["line 495", "no table for 'N117'"],
    "agrum-test1.net": ["line 86", "'C4'", "sums to 100"],
    "merlin-pedigree1.uai": ["line 341", "sums to 0"],
    "agrum-Pinball.xdsl": ["decision nodes ('BusinessDecision'", "utility nodes ('TotalRevenue')"],
    "netica-CostOfTesting.dne": ["decision nodes ('Test'", "utility nodes ('Benefit'"],
    "genie-Continuous_Test.xdsl": ["equation nodes ('PropLongLived'"],
    "pgmpy-grid4x4.uai": ["Markov network"],
}
LARGE = ["link.bif.gz", "munin1.bif.gz"]


def post(api, content, **options):
    return api.post(f"/models/{new_name()}/versions", content=content, params=options)


def export(api, version, format):
    return api.get(f"{version.path}/export", params={"format": format})


def marginals(version, **body):
    return version.ask("query", **body)["marginals"]


@pytest.mark.parametrize("format", SAMPLES)
def test_a_file_is_recognised_however_it_was_saved(api, format):
    text = SAMPLES[format]
    saves = [text.encode(), gzip.compress(text.encode()), text.replace("\n", "\r").encode()]
    saves += [text.replace("\n", "\r\n").encode(name) for name in ("utf-8-sig", "utf-16")]
    versions = [api.imported(content) for content in saves]
    assert {version["lineage"]["imported"]["format"] for version in versions} == {format}
    assert all(version["network"] == versions[0]["network"] for version in versions)
    lawn = [*marginals(versions[0]).values()][2]
    assert [*lawn.values()] == approx([0.612, 0.388])


@pytest.mark.parametrize("format", ["bif", "net", "xmlbif"])
def test_encodings(api, format):
    text = SAMPLES[format].replace("wet", "mouillé")
    assert api.imported(text.encode()).nodes["Lawn"]["states"] == ["dry", "mouillé"]
    windows = api.imported(text.encode("cp1252"))
    assert windows.nodes["Lawn"]["states"] == ["dry", "mouillé"]
    assert [*warnings(windows)] == ["encoding_guessed"]
    russian = text.replace("mouillé", "сыро").encode("cp1251")
    named = ok(post(api, russian, encoding="cp1251"), 201)
    assert named["network"]["nodes"][2]["states"] == ["dry", "сыро"]
    line = text[: text.index("mouillé")].count("\n") + 1
    refused(post(api, russian, encoding="utf-8"), f"line {line}:", "not utf-8")
    refused(post(api, russian, encoding="zip"), "'zip'")


def test_damaged_files_are_refused_with_a_line(api):
    for text in SAMPLES.values():
        for content in text[: len(text) * 2 // 3], text.replace("0.75", "0.5"), text + "\0":
            assert re.match(r"At line \d+: ", ok(post(api, content), 422)["detail"])
    refused(post(api, "A,B\na,x\n"), "line 1", "not a network")
    refused(post(api, bytes(range(255, -1, -1))), "line")
    refused(post(api, " \n"), "empty")
    refused(post(api, gzip.compress(SAMPLES["bif"].encode())[:-20]), "gzip")


@pytest.mark.parametrize("format", ["json", *BOTH_WAYS])
def test_numbers_stay_labels_through_an_export(api, format):
    graph = {"nodes": [{"name": "N", "family": "table"}], "edges": [["N", "Y"]]}
    fitted = api.fit(api.upload(NUMBERED), "mle", graph=graph)
    back = api.imported(export(api, fitted, format).content)
    results = back.ask("classify", target="Y", rows=[{"N": 20}, {"N": "20"}])["results"]
    assert [result["probabilities"]["yes"] for result in results] == [1, 1]


@pytest.fixture(scope="module")
def binned(api):
    graph = {"nodes": [{"name": "Age", "bins": [12, 30]}], "edges": [["Age", "Y"]]}
    return api.fit(api.upload(table("Age,Y 5,no 20,yes 25,yes 30,no 60,no")), "mle", graph=graph)


@pytest.mark.parametrize("format", BOTH_WAYS)
def test_bins_come_back_and_take_raw_numbers(api, binned, format):
    answer = export(api, binned, format)
    for code in answer.headers["Dagfit-Warnings"].split(", "):
        assert f"Warning {code}: " in answer.text
    assert "kept_as_property" in answer.headers["Dagfit-Warnings"]
    assert ("'(12, 30]' is written" in answer.text) == (format in ("bif", "xdsl", "uai"))
    back = api.imported(answer.content)
    assert back.nodes["Age"]["states"] == ["(-inf, 12]", "(12, 30]", "(30, inf)"]
    for age in 30, "(12, 30]":
        assert marginals(back, evidence={"Age": age})["Y"]["yes"] == approx(2 / 3)


@pytest.mark.parametrize("format", ["json", *BOTH_WAYS])
@pytest.mark.storage
def test_a_classifier_keeps_its_target_and_bins(api, format):
    rows = "".join(f"{age + 0.5},{'yes' if age > 20 else 'no'}\n" for age in range(40))
    fields = {"target": "Is old?", "algorithm": "naive_bayes"}
    fields["discretize"] = {"method": "quantile", "bins": 4}
    fitted = api.fit(api.upload("Age,Is old?\n" + rows), "classifier", **fields)
    back = api.imported(export(api, fitted, format).content)
    assert back["target"] == "Is old?"
    assert back.nodes["Age"]["bins"] == fitted.nodes["Age"]["bins"] == [10.25, 20, 29.75]
    asked = [{"Age": 3}, {"Age": 33.3}]
    results = back.ask("classify", rows=asked)["results"]
    assert [result["label"] for result in results] == ["no", "yes"]
    assert results == fitted.ask("classify", rows=asked)["results"]


def test_a_target_must_be_a_node(api):
    def imported(network):
        return api.post(f"/models/{new_name()}/versions", json=network)

    whole = api.imported(STUDENT | {"target": "L"})
    assert ok(imported(whole), 201)["target"] == "L"
    refused(imported(STUDENT | {"target": "LL"}), "`target`", "'L'")
    cpd = {"family": "gaussian", "rows": [{"given": {}, "intercept": 0, "sd": 1}]}
    number = api.imported({"nodes": [{"name": "X", "cpd": cpd}], "target": "X"})
    assert number.ask("predict", rows=[{}])["results"][0]["sd"] == 1
    edited = api.imported(re.sub(r"\bL\b", "Letter", export(api, whole, "bif").text))
    assert edited["target"] is None
    assert "'L'" in warnings(edited)["notes_outdated"]


@needs_pyagrum
def test_bins_load_in_pyagrum(api, binned, tmp_path):
    formats = [format for format in BOTH_WAYS if format != "dsc"]
    paths = [saved(tmp_path, "age", f, export(api, binned, f).text) for f in formats]
    for (_, age), (_, y) in pyagrum("marginals", paths):
        assert (age, y) == (approx([0.2, 0.6, 0.2]), approx([0.6, 0.4]))


def test_an_export_s_headers(api):
    version = api.imported(STUDENT | {"missing": ["-"]})
    for format in BOTH_WAYS:
        assert api.imported(export(api, version, format).content)["network"]["missing"] == ["-"]
    clean = export(api, api.imported(STUDENT), "xdsl")
    assert "Dagfit-Warnings" not in clean.headers
    assert clean.headers["Content-Disposition"].endswith('-1.xdsl"')
    drawn = export(api, version, "dot")
    assert drawn.headers["Content-Type"].startswith("text/vnd.graphviz")
    assert (drawn.headers["Dagfit-Warnings"], '"G" -> "L";' in drawn.text) == ("graph_only", True)
    refused(export(api, version, "xdls"), "'xdsl'")


def test_a_gaussian_node_is_refused_where_there_is_no_place_for_it(api):
    graph = {"nodes": [{"name": "X", "family": "gaussian"}]}
    version = api.fit(api.upload(table("X 0.5 4.5")), "mle", graph=graph)
    assert refused(export(api, version, "bif"), "'X'", "continuous") == "cannot_export"
    back = api.imported(export(api, version, "net").content)
    assert back.ask("query")["moments"]["X"] == approx({"mean": 2.5, "sd": 2})


@pytest.mark.storage
def test_an_expert_s_file_is_the_prior_of_a_fit(api):
    expert = api.imported(SAMPLES["xdsl"])
    dataset = api.upload(table("Lawn,Sky,Hose wet,rain,on dry,rain,on wet,clear,off"))
    prior = {"kind": "graph", "ess": 10}
    refitted = api.fit(dataset, "bayesian", graph=expert.reference, prior=prior)
    assert refitted.edges == expert.edges
    assert refitted.p("Lawn", Hose="on", Sky="rain")["dry"] == approx((0.5 + 1) / 12)
    assert refitted.p("Lawn", Hose="on", Sky="grey")["dry"] == approx(0.25)
    taken_back = api.imported(export(api, refitted, "xdsl").content)
    assert marginals(taken_back)["Lawn"] == approx(marginals(refitted)["Lawn"])


@pytest.mark.storage
def test_an_author_s_annotations_outlast_a_refit_and_an_update(api):
    drawn = api.imported(GENIE)
    dataset = api.upload(table("Lawn,Sky,Hose wet,rain,on dry,rain,on wet,clear,off"))
    refitted = api.fit(dataset, "bayesian", graph=drawn.reference)
    updated = api.fit(dataset, "update", model=refitted["model"])
    assert updated.nodes["Hose"].items() >= HOSE.items()
    assert updated["network"]["title"] == "My garden"
    assert "<position>10 20 81 50</position>" in export(api, updated, "xdsl").text
    assert "kept_as_property" in export(api, updated, "dsc").headers["Dagfit-Warnings"]


@pytest.fixture(scope="module")
def public(api):
    """By file name: the path and the version, for each public network that is not refused."""
    paths = [*(DATA / "networks").iterdir(), *(DATA / "benchmark").iterdir()]
    return {p.name: (p, api.imported(p.read_bytes())) for p in paths if p.name not in REFUSED}


@pytest.mark.public_data
@pytest.mark.parametrize("name", REFUSED)
def test_public_files_that_are_refused(api, name):
    refused(post(api, (DATA / "networks" / name).read_bytes()), "At line", *REFUSED[name])


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "target", "state", "evidence", "expected"),
    [
        ("asia", "lung", "yes", {"xray": "yes", "smoke": "yes"}, (0.645991, -2.578966)),
        (
            "alarm",
            "HYPOVOLEMIA",
            "TRUE",
            {"BP": "LOW", "CVP": "HIGH", "HRBP": "HIGH"},
            (0.837691, -2.845917),
        ),
        (
            "hepar2",
            "Cirrhosis",
            "absent",
            dict.fromkeys(["alcoholism", "jaundice", "ascites"], "present"),
            (0.843864, -5.286060),
        ),
    ],
)
def test_known_posteriors(public, name, target, state, evidence, expected):
    answer = public[f"{name}.bif.gz"][1].ask("query", targets=[target], evidence=evidence)
    assert (answer["marginals"][target][state], answer["log_evidence"]) == approx(
        expected, abs=1e-6
    )


@pytest.mark.public_data
def test_each_format_s_order_of_cells(public):
    def p(name, target, state, **evidence):
        return marginals(public[name][1], targets=[target], evidence=evidence)[target][state]

    for name, dash in ("javabayes-dog-problem.bif", "_"), ("agrum-dog.bifxml", "-"):
        evidence = {f"light{dash}on": True, f"hear{dash}bark": False}
        assert p(name, f"family{dash}out", "true", **evidence) == approx(0.500552, abs=1e-6)
    noisy, full = (public[f"genie-CancerOR2{end}.xdsl"][1] for end in ("", "_CPT"))
    for row in full.nodes["LungCancer"]["cpd"]["rows"]:
        assert noisy.p("LungCancer", **row["given"]) == approx(row["p"], abs=1e-12)
    # pgmpy agrees. pyAgrum 3.3 reverses the parents of an XDSL table, and gives 0.569945.
    healthy = 0.99 * (1 - 0.79 * 0.61) * (1 - 0.97 * 0.25) * (1 - 0.84 * 0.15) * (1 - 0.55 * 0.04)
    assert p("genie-CancerOR2.xdsl", "LungCancer", "True") == approx(1 - healthy)
    dyspnoea = [("agrum-asia.uai", "6", "0"), ("merlin-ChestClinic.uai", "7", "0")]
    dyspnoea += [("agrum-asia.bif", "dyspnoea", "h1"), ("netica-Asia.dne", "dysp", "yes")]
    dyspnoea += [("genie-Asia.xdsl", "dysp", "yes")]
    assert [p(*each) for each in dyspnoea] == approx([0.43597] * 5, abs=1e-6)
    assert len(public["weka-iris.xml"][1].nodes) == 5


@needs_pyagrum
@pytest.mark.public_data
def test_marginals_agree_with_pyagrum(api, public, tmp_path):
    # Files that pyAgrum cannot read, or reads wrongly, reach it as our export.
    unread = r"javabayes-|weka-|.*\.(dne|uai|xdsl)"
    files = {}
    for name, (path, version) in public.items():
        if re.match(unread, name):
            files[name] = saved(tmp_path, name, "xmlbif", export(api, version, "xmlbif").text)
        elif name not in LARGE:
            files[name] = tmp_path / name.removesuffix(".gz").replace(".xml", ".bifxml")
            unpack = gzip.decompress if name.endswith(".gz") else bytes
            files[name].write_bytes(unpack(path.read_bytes()))
    for name, theirs in zip(files, pyagrum("marginals", files.values()), strict=True):
        answer = public[name][1].ask("query")
        assert answer["method"] == "exact"
        for (node, ours), (_, p) in zip(answer["marginals"].items(), theirs, strict=True):
            assert [*ours.values()] == approx(p, abs=1e-6), (name, node)


@pytest.mark.public_data
@pytest.mark.parametrize("name", LARGE)
def test_large_networks_answer_within_two_gigabytes(service, public, name):
    version = public[name][1]
    answer = version.ask("query")
    assert answer["method"] == "exact" or "standard_error" in answer
    assert [sum(p.values()) for p in answer["marginals"].values()] == approx(
        [1] * len(version.nodes)
    )
    status = Path(f"/proc/{service.process.pid}/status")
    if not status.exists():
        pytest.skip("only Linux tells a process's peak memory")
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status.read_text())[1]) * 1024 < 2e9
