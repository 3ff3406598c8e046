"""Command lines for the two peers, which are installed under .deps/peers at first use."""

import functools
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import ROOT

SOURCES = Path(__file__).with_name("peer_sources")
INSTALLED = ROOT / ".deps" / "peers"

StreamsSettings = Mapping[str, str | int]

STREAMS_COMMON: StreamsSettings = {
    "enable.transactional.statestores": "true",
    "num.stream.threads": 2,
    # Never wait for an empty input before taking from one that has records.
    "max.task.idle.ms": -1,
    "consumer.max.poll.records": 10_000,
    "buffered.records.per.partition": 10_000,
    "receive.buffer.bytes": -1,
    "send.buffer.bytes": -1,
}
STREAMS_FOR_THROUGHPUT: StreamsSettings = {
    "commit.interval.ms": 1000,
    "producer.linger.ms": 50,
    "producer.batch.size": 256 << 10,
    "producer.buffer.memory": 128 << 20,
}
STREAMS_FOR_LATENCY: StreamsSettings = {
    "num.stream.threads": 1,
    "poll.ms": 1,
    "producer.linger.ms": 5,
    "producer.batch.size": 64 << 10,
    "producer.retry.backoff.ms": 1,
}
STREAMS_FOR_FAILOVER: StreamsSettings = {
    **STREAMS_FOR_LATENCY,
    "commit.interval.ms": 100,
    "num.standby.replicas": 1,
    "acceptable.recovery.lag": 200_000,
    "consumer.session.timeout.ms": 6000,
    "consumer.heartbeat.interval.ms": 200,
    # A dead instance's open transaction holds readers back until it times out.
    "producer.transaction.timeout.ms": 6000,
}


def _install(name: str, pins: Path, commands: Sequence[Sequence[str | Path]]) -> None:
    """Run `commands`, unless they have been run for these pins."""
    stamp = INSTALLED / name / pins.name
    if stamp.exists() and stamp.read_bytes() == pins.read_bytes():
        return
    print(f"installing the {name} peer", file=sys.stderr)
    shutil.rmtree(stamp.parent, ignore_errors=True)
    for command in commands:
        subprocess.run(command, stdout=sys.stderr, check=True)
    shutil.copy(pins, stamp)


@functools.cache
def _streams_classpath() -> str:
    home, pom = INSTALLED / "streams", SOURCES / "pom.xml"
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
    _install("streams", pom, [["mvn", "-B", "-q", "-f", pom, f"-DoutputDirectory={home}", goal]])
    classpath = f"{home}:{home}/*"
    source = SOURCES / "StreamsDedup.java"
    subprocess.run(["javac", "-cp", classpath, "-d", home, source], check=True)
    return classpath


def streams_command(inputs: Sequence[str], output: str, settings: StreamsSettings) -> list[str]:
    # The parallel collector costs least CPU, and its young collections here take milliseconds.
    java = ["java", "-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"]
    # At short commit intervals it would spend time on a warning for each retried request.
    java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", _streams_classpath()]
    pairs = [f"{name}={value}" for name, value in {**STREAMS_COMMON, **settings}.items()]
    return [*java, "StreamsDedup", ",".join(inputs), output, *pairs]


def quix_command(*arguments: str) -> list[str]:
    home, pins = INSTALLED / "quix", SOURCES / "requirements.txt"
    pip: list[str | Path] = [home / "bin" / "pip", "install", "-q", "--disable-pip-version-check"]
    _install("quix", pins, [[sys.executable, "-m", "venv", home], [*pip, "-r", pins]])
    return [str(home / "bin" / "python"), str(SOURCES / "quix_dedup.py"), *arguments]
