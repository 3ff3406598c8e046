"""docker/compose.yaml under Docker: the machine's engine if one answers, or else a guest's.

The tests share one project, and each goes on from where the last one left it.
"""

import json
import re
import shlex
import shutil
import subprocess
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import ROOT
from release import clone, images
from release.guest import Guest, output, wait_slowly

pytestmark = pytest.mark.release

PROJECT = "order-dedup-release"
STAGES = ["stage-a", "stage-b"]
TARGETS = {"runtime": STAGES, "tests": ["tests"], "sample": ["traffic", "engine"]}
PUBLISHED = {"kafka": "KAFKA_IMAGE", "prometheus": "PROMETHEUS_IMAGE"}

Shell = Callable[[str], subprocess.CompletedProcess[str]]


def on_machine(script: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["bash", "-ec", script], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


class Project:
    def __init__(self, shell: Shell, files: Path, *compose_files: str) -> None:
        self.shell = shell
        self.command = f"{files}/docker-compose --project-name {PROJECT}"
        self.command += "".join(f" --file {files}/source/{each}" for each in compose_files)

    def attempt(self, arguments: str) -> subprocess.CompletedProcess[str]:
        return self.shell(f"{self.command} {arguments}")

    def compose(self, arguments: str) -> str:
        return output(self.attempt(arguments))

    def docker(self, arguments: str) -> str:
        return output(self.shell(f"docker {arguments}"))

    def up(self) -> None:
        self.compose("up --detach --wait --no-build stage-a stage-b")

    def state(self, service: str) -> dict:
        return json.loads(self.docker(f"inspect {PROJECT}-{service}-1"))[0]["State"]

    def get(self, stage: str, url: str) -> str:
        """The body, or nothing if there is no answer yet."""
        return self.shell(f"docker exec {PROJECT}-{stage}-1 curl -fsS {url}").stdout

    def metrics(self, stage: str) -> str:
        return self.get(stage, "http://localhost:8080/metrics")

    def wait_for_role(self, role: str, *stages: str) -> str:
        line = rf'^order_dedup_role{{.*role="{role}".*}} 1$'

        def having() -> list[str]:
            return [each for each in stages if re.search(line, self.metrics(each), re.M)]

        return wait_slowly(having, f"a {role} among {stages}")[0]

    def load(self, flags: str, topic: str = "orders") -> dict:
        load = f"build/order-load --brokers kafka:9092 --topics {topic} {flags}"
        return json.loads(self.compose(f"run --rm --no-deps -T traffic {load}"))

    def judge(self) -> dict:
        """The oracle's report, once nothing is undecided. It must have no findings."""
        oracle = "build/order-oracle --brokers kafka:9092 --input orders --engine engine"
        oracle += " --verdicts dedup-engine-verdicts"

        def decided() -> dict | None:
            result = self.attempt(f"run --rm --no-deps -T tests {oracle}")
            assert result.returncode in (0, 1), result.stderr
            report = json.loads(result.stdout.splitlines()[-1])
            if report["engine"] + report["verdicts"] < report["input"]:
                return None
            assert report["findings"] == 0, result.stderr
            return report

        return wait_slowly(decided, "every record to be decided")


@pytest.fixture(scope="module")
def files(tmp_path_factory) -> Iterator[Path]:
    """A clone, Compose, and the images as an archive."""
    top = tmp_path_factory.mktemp("files")
    source = clone(top / "source")
    shutil.copy(ROOT / ".deps" / "compose" / "bin" / "docker-compose", top)
    names = [images.build(source / "docker" / "Dockerfile", source, each) for each in TARGETS]
    images.save(names + [images.build_stand_in(each) for each in PUBLISHED], top / "images.tar")
    yield top
    shutil.rmtree(top)


@pytest.fixture(scope="module")
def engine(files, tmp_path_factory) -> Iterator[Project]:
    if on_machine("docker info").returncode == 0:
        yield Project(on_machine, files, "docker/compose.yaml")
        return
    with Guest(files, tmp_path_factory.mktemp("guest")) as guest:
        yield Project(guest.shell, files, "docker/compose.yaml", "tests/release/emulated.yaml")


@pytest.fixture(scope="module")
def project(engine, files) -> Iterator[Project]:
    engine.docker(f"load --input {files}/images.tar")
    for target, services in TARGETS.items():
        for service in services:
            engine.docker(f"tag {images.name(target)} {PROJECT}-{service}")
    for service, variable in PUBLISHED.items():
        if engine.shell is not on_machine or engine.attempt(f"pull {service}").returncode != 0:
            warnings.warn(f"a stand-in replaces the published image of {service}", stacklevel=1)
            engine.command = f"{variable}={images.name(service)} {engine.command}"
    try:
        engine.up()
        yield engine
    finally:
        print(engine.attempt("--profile '*' logs --tail 40").stdout)
        engine.compose("--profile '*' down --volumes")


def test_two_healthy_instances_pass_each_order_once(project):
    for service in ["kafka", *STAGES]:
        assert project.state(service)["Health"]["Status"] == "healthy"
    assert project.compose("exec -T stage-a id -u") == "10001\n"
    owner = project.wait_for_role("owner", *STAGES)
    assert project.wait_for_role("standby", *STAGES) != owner
    sent = project.load("--records 2000 --retry-percent 30")
    report = project.judge()
    assert (report["engine"], report["duplicate"]) == (sent["orders"], sent["retries"])
    assert f"http://{owner}:8080" in project.compose("exec -T stage-a order-dedup status")
    query = "exec -T stage-a order-dedup query --source orders:0:0 --wait 30s"
    assert json.loads(project.compose(query))["verdict"] in ("accepted", "duplicate")


def test_the_standby_takes_over_when_the_owner_is_killed_under_load(project):
    owner = project.wait_for_role("owner", *STAGES)
    standby = project.wait_for_role("standby", *STAGES)

    def wait_for_orders_through(stage: str) -> None:
        def accepted() -> int:
            line = r'^order_dedup_records_total{.*verdict="accepted".*} (\d+)$'
            return sum(map(int, re.findall(line, project.metrics(stage), re.M)))

        wanted = accepted() + 100
        wait_slowly(lambda: accepted() > wanted, f"orders through {stage}")

    project.compose("up --detach --no-build --no-deps traffic")
    wait_for_orders_through(owner)
    project.compose(f"kill {owner}")
    assert project.state(owner)["ExitCode"] == 137
    wait_for_orders_through(standby)
    project.compose("stop traffic")
    project.judge()
    project.compose(f"up --detach --wait --no-build --no-deps {owner}")
    project.wait_for_role("standby", *STAGES)


def test_the_keys_outlast_down_and_up(project):
    project.load("--seed 2 --records 1000 --retry-percent 0")
    before = project.judge()
    project.compose("stop stage-a stage-b")
    assert [project.state(stage)["ExitCode"] for stage in STAGES] == [0, 0]
    project.compose("--profile '*' down")
    assert project.compose("ps --all --quiet") == ""
    project.up()
    project.load("--seed 2 --records 1000 --retry-percent 0")
    after = project.judge()
    assert (after["engine"], after["duplicate"]) == (before["engine"], before["duplicate"] + 1000)


def test_the_watch_profile_fills_every_panel_of_the_dashboard(project):
    """Prometheus is asked what Grafana would ask it. Grafana itself is not started."""
    project.compose("up --detach --no-build --no-deps traffic engine prometheus")

    def ask(path: str, query: str = "") -> dict:
        encoded = f"--get --data-urlencode {shlex.quote('query=' + query)}"
        reply = project.get("stage-a", f"{encoded} http://prometheus:9090/api/v1/{path}")
        return json.loads(reply)["data"] if reply else {}

    def has_data(query: str) -> bool:
        query = query.replace("$job", "order-dedup").replace("$__rate_interval", "1m")
        return any(each["value"][1] != "NaN" for each in ask("query", query).get("result", []))

    panels = json.loads((ROOT / "docker" / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for query in ["sum(up) == 2", "rate(order_dedup_results_total[1m]) > 0", *queries]:
        wait_slowly(lambda query=query: has_data(query), query)
    assert [group["name"] for group in ask("rules")["groups"]] == ["order-dedup"]
    project.compose("exec -T stage-a order-dedup stuck")
    project.compose("stop traffic engine prometheus")
    assert [project.state(each)["ExitCode"] for each in ("traffic", "engine")] == [0, 0]
    project.judge()


def test_the_tests_service_exits_with_the_verdict_of_the_oracle(project):
    passed = project.compose("run --rm -T tests")
    print(passed)
    assert len(re.findall(r"\d+ passed", passed)) == 2

    project.load("--seed 2 --records 1 --retry-percent 0", topic="engine")
    failed = project.attempt("run --rm --no-deps -T tests")
    assert failed.returncode == 1
    assert "an order that the engine already got" in failed.stdout
