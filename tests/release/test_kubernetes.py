"""docker/kubernetes.yaml fits Kubernetes' schemas, the stage's settings and its routes.

It needs the packages of tests/release/requirements.txt, but no cluster, broker or build.
"""

import json
import re

import jsonschema
import pytest
import yaml

from harness import ROOT
from harness.api import description

pytestmark = pytest.mark.release

MANIFEST = (ROOT / "docker" / "kubernetes.yaml").read_text()
RESOURCES = {each["kind"]: each for each in yaml.safe_load_all(MANIFEST)}
[CONTAINER] = RESOURCES["StatefulSet"]["spec"]["template"]["spec"]["containers"]
# The oldest and the newest whose schemas the validator has.
VERSIONS = ["1.25", "1.37"]


def validate(manifest: str, version: str) -> None:
    # CI collects this file too, and does not have the package.
    import kubernetes_validate

    for resource in yaml.safe_load_all(manifest):
        kubernetes_validate.validate(resource, version, strict=True)


@pytest.mark.parametrize("version", VERSIONS)
def test_it_fits_the_schemas_of_kubernetes(version):
    validate(MANIFEST, version)


@pytest.mark.parametrize("field", ["clusterIP", "readinessProbe", "fieldPath", "maxUnavailable"])
def test_a_misspelt_field_is_found(field):
    with pytest.raises(jsonschema.ValidationError, match=field):
        validate(MANIFEST.replace(f"{field}:", f"{field}s:"), VERSIONS[-1])


def test_run_has_each_flag_variable_and_setting():
    reference = (ROOT / "docs" / "settings.md").read_text()
    rows = re.findall(r"^\| `(?:-\w, )?--([a-z-]+).*\| ((?:all|run)\b[^|]*)\|$", reference, re.M)
    flags = {f"--{name}" for name, _ in rows}
    variables = {
        "ORDER_DEDUP_" + name.upper().replace("-", "_")
        for name, commands in rows
        if "(flag only)" not in commands
    }
    command, *arguments = CONTAINER["args"]
    assert command == "run"
    assert {argument.split("=")[0] for argument in arguments} <= flags
    # The manifest leaves the listener and the state directory to the image's variables.
    image = (ROOT / "docker" / "Dockerfile").read_text()
    used = re.findall(r"ORDER_DEDUP_\w+", MANIFEST) + re.findall(r"ORDER_DEDUP_\w+(?==)", image)
    assert set(used) <= variables
    schema = json.loads((ROOT / "schemas" / "settings.schema.json").read_text())
    jsonschema.validate(json.loads(RESOURCES["ConfigMap"]["data"]["settings.json"]), schema)


@pytest.mark.parametrize("probe", ["livenessProbe", "readinessProbe"])
def test_a_probe_asks_for_a_route_on_a_port_of_the_container(probe):
    request = CONTAINER[probe]["httpGet"]
    assert request["path"] in description()["paths"]
    assert request["port"] in [port["name"] for port in CONTAINER["ports"]]
