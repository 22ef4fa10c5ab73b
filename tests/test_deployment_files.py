"""The Kubernetes example and the README's Python, as far as they can be checked by reading."""

import re
import tomllib

import pytest
import yaml
from kubernetes_validate import utils as schemas
from packaging import markers, specifiers, tags
from packaging.utils import parse_wheel_filename
from typer.main import get_command

from app import health, sizing
from app.cli import cli
from app.settings import Settings
from tests.public_data import ROOT

OBJECTS = list(yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text()))
DEPLOYMENTS = {o["metadata"]["name"]: o["spec"] for o in OBJECTS if o["kind"] == "Deployment"}
IMAGE = dict(re.findall(r"(DAGFIT_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


@pytest.mark.parametrize("version", [schemas.all_versions()[0], schemas.latest_version()])
def test_the_kubernetes_example_fits_the_schemas(version):
    for each in OBJECTS:
        schemas.validate(each, version, strict=True)
    misspelt = OBJECTS[1] | {"spec": OBJECTS[1]["spec"] | {"replica": 2}}
    with pytest.raises(schemas.ValidationError):
        schemas.validate(misspelt, version, strict=True)


@pytest.mark.parametrize("name", ["dagfit-api", "dagfit-worker"])
def test_a_pod_is_restricted_and_agrees_with_the_image(name):
    pod = DEPLOYMENTS[name]["template"]["spec"]
    [container] = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    _, verb, *flags = container["args"]
    get_command(cli).commands[verb].make_context(verb, flags)
    port = IMAGE["DAGFIT_PORT" if verb == "serve" else "DAGFIT_HEALTH_PORT"]
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    for kind in ("startup", "readiness", "liveness"):
        probe = container[f"{kind}Probe"]["httpGet"]
        assert probe["path"] in [route.path for route in health.routes.routes]
        assert ports[probe["port"]] == int(port)
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == [IMAGE["DAGFIT_DATA_DIR"]]
    memory = int(container["resources"]["limits"]["memory"].removesuffix("Gi")) * 2**30
    assert memory >= sizing.LEAST_MEMORY
    assert pod["terminationGracePeriodSeconds"] > Settings.model_fields["drain_seconds"].default


def test_the_kubernetes_service_leads_to_the_api_alone():
    [service] = [each["spec"] for each in OBJECTS if each["kind"] == "Service"]

    def selected(labels):
        pods = {name: own["template"]["metadata"]["labels"] for name, own in DEPLOYMENTS.items()}
        return [name for name, own in pods.items() if labels.items() <= own.items()]

    assert selected(service["selector"]) == ["dagfit-api"]
    for name, deployment in DEPLOYMENTS.items():
        assert selected(deployment["selector"]["matchLabels"]) == [name]


def locked_for_serving(environment):
    """The packages that `uv run --no-dev` installs."""
    packages = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    found, wanted = {}, [{"name": "dagfit"}]
    while wanted:
        need = wanted.pop()
        if "marker" in need and not markers.Marker(need["marker"]).evaluate(environment):
            continue
        named = (p for p in packages if p["name"] == need["name"])
        [package] = (p for p in named if p["version"] == need.get("version", p["version"]))
        if package["name"] not in found:
            found[package["name"]] = package
            wanted += package.get("dependencies", [])
        for extra in need.get("extra", []):
            wanted += package["optional-dependencies"][extra]
    return [package for package in found.values() if "registry" in package["source"]]


def manylinux(machine):
    return [f"manylinux{v}_{machine}" for v in (1, 2014, *(f"_2_{n}" for n in range(5, 32)))]


@pytest.mark.parametrize(
    ("system", "machine", "platforms"),
    [
        ("Linux", "x86_64", manylinux("x86_64")),
        ("Linux", "aarch64", manylinux("aarch64")),
        ("Darwin", "arm64", list(tags.mac_platforms((14, 0), "arm64"))),
    ],
    ids=["linux", "linux-arm", "macos"],
)
def test_the_readme_starts_without_a_compiler_on_each_python_that_it_allows(
    system, machine, platforms
):
    [allowed] = re.findall(r"uv run --no-dev --python '(.*?)'", (ROOT / "README.md").read_text())
    minors = [n for n in range(30) if f"3.{n}" in specifiers.SpecifierSet(allowed)]
    assert minors
    for minor in minors:
        fitting = {
            *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
            *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
        }
        environment = {
            "python_version": f"3.{minor}",
            "python_full_version": f"3.{minor}.5",
            "platform_system": system,
            "sys_platform": system.lower(),
            "platform_machine": machine,
        }
        for package in locked_for_serving(environment):
            files = (wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", []))
            has_wheel = any(parse_wheel_filename(file)[3] & fitting for file in files)
            assert has_wheel, (package["name"], minor)
