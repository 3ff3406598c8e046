"""TLS, mutual TLS, SCRAM and ACLs, with the properties and rights that docs/security.md gives."""

import re
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from harness import HOUR_MS, ROOT, LocalCluster, Pipeline, Stage, now_ms, order, run_cli, wait_for

# One worker runs them all, on one broker of their own.
pytestmark = pytest.mark.xdist_group("secured")

MANUAL = (ROOT / "docs" / "security.md").read_text()
LISTENERS = {"TLS": "TLS", "Mutual TLS": "MUTUAL", "SCRAM": "SCRAM"}
SECRETS = ["KEY-PASSWORD", "SCRAM-PASSWORD"]


def documented_rights(column: int) -> list[tuple[str, str, str]]:
    rows = re.findall(
        r"^\| (Topic|Group|TransactionalId) \| `(.*?)` \|(.*)\|(.*)\|(.*)\|$", MANUAL, re.M
    )
    return [(row[0], row[1], each) for row in rows for each in re.findall(r"\w+", row[column])]


ALWAYS, CREATE_AND_TRIM, OTHER_COMMANDS = map(documented_rights, [2, 3, 4])


def make_certificate(directory: Path, name: str, *options: str) -> None:
    subprocess.run(
        [
            *["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
            *["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
        ],
        cwd=directory,
        check=True,
        capture_output=True,
    )


@pytest.fixture(scope="module")
def keys(tmp_path_factory) -> Path:
    directory = tmp_path_factory.mktemp("keys")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    locked = ["-passout", "pass:KEY-PASSWORD"]
    make_certificate(directory, "ca", "-noenc")
    make_certificate(directory, "stranger", *locked)
    make_certificate(directory, "stage", *signed, *locked)
    make_certificate(
        directory, "broker", *signed, "-noenc", "-addext", "subjectAltName=IP:127.0.0.1"
    )
    parts = [(directory / name).read_text() for name in ["broker.key", "broker.pem"]]
    (directory / "keystore.pem").write_text("".join(parts))
    return directory


@pytest.fixture(scope="module")
def cluster(keys) -> Iterator[LocalCluster]:
    """Clients that give no name, as the tests' own do, may do anything."""
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.scram.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with LocalCluster(
        keys / "kafka",
        *["--listener=TLS:SSL", "--listener=MUTUAL:SSL", "--listener=SCRAM:SASL_SSL"],
        "--add-scram=SCRAM-SHA-512=[name=stage,password=SCRAM-PASSWORD]",
        *(f"--set={name}={value}" for name, value in settings.items()),
    ) as started:
        yield started


@pytest.fixture(scope="module")
def brokers(cluster) -> str:
    return cluster.bootstrap


@pytest.fixture
def secure(pipeline, cluster, keys):
    """Points the stage at one listener, with the manual's properties and any changes to them."""

    def apply(heading: str, changes: dict[str, str] | None = None) -> None:
        text = re.search(f"## {heading}\n\n```properties\n(.*?)```", MANUAL, re.S)[1]
        for old, new in {"/etc/order-dedup": str(keys), **(changes or {})}.items():
            text = text.replace(old, new)
        (pipeline.directory / "kafka.properties").write_text(text)
        pipeline.flags += ["-F", pipeline.directory / "kafka.properties"]
        pipeline.bootstrap = cluster.address(LISTENERS[heading])

    pipeline.create_topics()
    return apply


def resource_name(pipeline: Pipeline, documented: str) -> str:
    names = {"INPUT": pipeline.orders, "OUTPUT": pipeline.engine}
    return names.get(documented, documented.replace("APP", pipeline.app)).rstrip("*")


def grant(pipeline: Pipeline, rights: list[tuple[str, str, str]]) -> None:
    def constant(name: str) -> str:
        return re.sub(r"(?<=.)([A-Z])", r"_\1", name).upper()

    bindings = [
        AclBinding(
            ResourceType[constant(resource)],
            resource_name(pipeline, name),
            ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
            "User:stage",
            "*",
            AclOperation[constant(operation)],
            AclPermissionType.ALLOW,
        )
        for resource, name, operation in rights
    ]
    admin = pipeline.kafka.admin
    for creation in admin.create_acls(bindings).values():
        creation.result()
    every = AclBindingFilter(
        ResourceType.ANY,
        None,
        ResourcePatternType.ANY,
        None,
        None,
        AclOperation.ANY,
        AclPermissionType.ANY,
    )
    wait_for(lambda: set(bindings) <= set(admin.describe_acls(every).result()), "the rights")


def create_own_topics(pipeline: Pipeline) -> None:
    pipeline.flags += ["--app-id", pipeline.kafka.name("app")]
    pipeline.app = pipeline.kafka.name("app")
    pipeline.journal = pipeline.kafka.create_topic(
        "app-journal", 1, {"retention.ms": str(7 * 24 * HOUR_MS)}
    )
    pipeline.verdicts = pipeline.kafka.create_topic("app-verdicts")


def run_three_windows(pipeline: Pipeline) -> Stage:
    """Enough time passes in the records for the journal to be due a trim. Then a restore."""
    pipeline.flags += ["--window", "1h", "--grace", "1m"]
    stage = pipeline.start()
    for hours_ago in [6, 4, 2]:
        stamp_ms = now_ms() - hours_ago * HOUR_MS
        pipeline.send(order(f"{hours_ago}-{n}", timestamp_ms=stamp_ms) for n in range(250))
        pipeline.wait_decided()
    assert stage.terminate() == 0
    pipeline.send([order("2-0", timestamp_ms=stamp_ms)])
    pipeline.drain(instance="b")
    assert pipeline.outcomes() == ["accepted"] * 750 + ["duplicate"]
    return stage


def assert_refused(pipeline: Pipeline, pattern: str) -> None:
    pipeline.send([order(1), order(1)])
    stage = pipeline.start()
    assert stage.wait_exit() > 0
    assert re.search(pattern, stage.lines()[-1], re.I)
    assert len(stage.lines(r"(?i)\b(error|warning)\b")) <= 1
    assert not any(secret in stage.log for secret in SECRETS)


@pytest.mark.parametrize("heading", LISTENERS)
def test_the_main_job_with_exactly_the_documented_rights(pipeline, secure, heading):
    secure(heading)
    grant(pipeline, ALWAYS + CREATE_AND_TRIM)
    assert not run_three_windows(pipeline).lines(r"(?i)\b(error|warning)\b")
    assert pipeline.kafka.start_offsets(pipeline.journal) > [0]


def test_the_main_job_without_the_right_to_create_and_trim(pipeline, secure):
    secure("SCRAM")
    create_own_topics(pipeline)
    grant(pipeline, ALWAYS)
    assert len(run_three_windows(pipeline).lines("Delete")) == 1
    assert pipeline.kafka.start_offsets(pipeline.journal) == [0]


def test_the_other_commands_with_exactly_the_documented_rights(pipeline, secure):
    secure("SCRAM")
    grant(pipeline, ALWAYS + CREATE_AND_TRIM + OTHER_COMMANDS)
    pipeline.send([order(1), order(1)])
    pipeline.drain()
    for command in ["check", "status", "audit", "rebuild"]:
        finished = pipeline.spawn(pipeline.arguments(command))
        assert finished.wait_exit() == 0
        assert not finished.lines("(?i)grant |not granted|authoriz")


@pytest.mark.parametrize("missing", ALWAYS, ids="-".join)
def test_each_missing_right_is_named(pipeline, secure, missing):
    secure("SCRAM")
    create_own_topics(pipeline)
    grant(pipeline, [right for right in ALWAYS if right != missing])
    _, name, operation = missing
    assert_refused(pipeline, f"(?=.*{operation})(?=.*{resource_name(pipeline, name)})")


def test_a_missing_right_to_create_is_named(pipeline, secure):
    secure("SCRAM")
    grant(pipeline, ALWAYS)
    assert_refused(pipeline, f"(?=.*Create)(?=.*{pipeline.app}-)")


@pytest.mark.parametrize(
    ("heading", "changes", "pattern"),
    [
        ("SCRAM", {"SCRAM-PASSWORD": "SCRAM-PASSWORD-2"}, "password|credentials"),
        ("TLS", {"ca.pem": "stranger.pem"}, "certificate verify failed"),
        ("TLS", {"ca.pem": "absent.pem"}, "ssl.ca.location"),
        ("TLS", {"=SSL": "=PLAINTEXT"}, "security.protocol"),
        ("Mutual TLS", {"stage.": "stranger."}, "certificate"),
        ("Mutual TLS", {"KEY-PASSWORD": "KEY-PASSWORD-2"}, "ssl.key"),
    ],
    ids=["password", "authority", "no file", "no TLS", "client certificate", "key password"],
)
def test_wrong_credentials_are_named(pipeline, secure, heading, changes, pattern):
    secure(heading, changes)
    assert_refused(pipeline, pattern)


def test_secrets_are_in_no_log_reply_or_process_list(pipeline, secure):
    secure("SCRAM")
    grant(pipeline, ALWAYS + CREATE_AND_TRIM)
    debug = ["--log-level", "debug", "-X", "debug=all"]
    stage = pipeline.start("--listen", "0", "-X", "sasl.password=SCRAM-PASSWORD", *debug)
    address = stage.wait_log("listening on http").split()[-1]
    stage.wait_owning()
    seen = [Path(f"/proc/{stage.pid}/{name}").read_bytes() for name in ["cmdline", "environ"]]
    for path in ["metrics", "healthz", "readyz", "v1/orders?key=1"]:
        with urllib.request.urlopen(f"{address}/{path}") as reply:
            seen.append(reply.read())
    assert stage.terminate() == 0
    assert b"SCRAM-PASSWORD" not in b"".join(seen) + stage.log.encode()


def test_check_names_missing_rights(pipeline, secure):
    def problems() -> str:
        done = run_cli(*pipeline.arguments("check"))
        found = "\n".join(re.findall("^problem.*", done.stdout, re.M))
        assert done.returncode == bool(found), done.stdout + done.stderr
        return found

    secure("SCRAM")
    missing = [("Topic", "OUTPUT", "Write"), ("Group", "APP-election", "Read")]
    describe = [("Topic", "OUTPUT", "Describe")]
    grant(pipeline, [right for right in ALWAYS if right not in missing] + describe)
    found = problems()
    assert f"WRITE on topic {pipeline.engine} is not granted" in found
    assert f"READ on group {pipeline.app}-election is not granted" in found
    assert re.search(f"{pipeline.journal}.*grant Create", found)

    grant(pipeline, missing + CREATE_AND_TRIM)
    assert problems() == ""
    assert pipeline.journal not in pipeline.kafka.topics()
