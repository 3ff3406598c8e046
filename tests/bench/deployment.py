"""One contender on its own output topic, and the measurements taken of its processes."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal, Self

from confluent_kafka import Consumer, KafkaException, TopicPartition

from bench import peers
from harness import Kafka, Stage, binary, wait_for
from harness.kafka import NO_COORDINATOR_YET
from tools import Report, Tool, run_tool

Contender = Literal["ours", "floor", "streams", "quix"]

PARTITIONS = 8
SAMPLE_INTERVAL_S = 0.025
STALL_S = 120.0
NAMES: dict[Contender, str] = {
    "ours": "order-dedup",
    "floor": "plain copy",
    "streams": "Kafka Streams",
    "quix": "Quix Streams",
}
WARM_UP_SHARE = 0.1
# Small segments, so that trimming a checked topic frees its disk.
TOPIC_CONFIG = {"segment.bytes": str(128 << 20)}


@dataclass(frozen=True)
class Orders:
    """A topic that has been loaded, and that any number of deployments may read."""

    topic: str
    records: int
    keys: int


@dataclass(frozen=True)
class Speed:
    orders_per_s: float
    cpu_us: float  # an order, of all the process's threads
    peak_mib: float  # resident, since the process started


def median_speed(speeds: Sequence[Speed]) -> Speed:
    return Speed(
        median(speed.orders_per_s for speed in speeds),
        median(speed.cpu_us for speed in speeds),
        max(speed.peak_mib for speed in speeds),
    )


def memory_target_mib(keys: int) -> float:
    return 256 + 8 * keys / 2**20


def cpu_s(stage: Stage) -> float:
    fields = Path(f"/proc/{stage.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(stage: Stage, *, peak: bool) -> float:
    status = Path(f"/proc/{stage.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)" if peak else r"VmRSS:\s*(\d+)", status)[0]) / 1024


def stop_cleanly(stage: Stage) -> dict[str, str]:
    """End order-dedup with SIGTERM, and return the pairs of its last summary line."""
    assert stage.terminate() == 0, stage.log[-2000:]
    return dict(re.findall(r"(\w+)=(\S+)", stage.lines("summary:")[-1]))


@dataclass
class Deployment:
    """Reads `base`, which is shared, and a `live` topic of its own, which `feed` adds to.

    Leaving a `with` block ends its processes, and deletes its topics and state.
    """

    contender: Contender
    bootstrap: str
    root: Path
    base: Orders | None = None
    partitions: int = PARTITIONS
    stages: list[Stage] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.kafka = Kafka(self.bootstrap, {"log_level": 0})
        self.app = self.kafka.name(self.contender)
        # It only looks up the group's offsets, without waiting for open transactions.
        watching = {"group.id": self.app, "isolation.level": "read_uncommitted"}
        self._watcher = Consumer({**self.kafka.properties, **watching})
        self.directory = self.root / self.app
        self.directory.mkdir()
        self.live = self.kafka.create_topic("live", self.partitions, TOPIC_CONFIG)
        self.engine = self.kafka.create_topic("engine", self.partitions, TOPIC_CONFIG)
        self.verdicts = f"{self.app}-verdicts"
        self.inputs = [self.base.topic] if self.base else []
        if self.contender in ("ours", "streams"):
            self.inputs.append(self.live)
        self.records = self.base.records if self.base else 0
        self.keys = self.base.keys if self.base else 0
        self._live_ends_in_marker = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.kill_all()
        if failure:
            self.print_logs()
        self._watcher.close()
        self.kafka.close()
        shutil.rmtree(self.directory)

    def print_logs(self) -> None:
        for stage in self.stages[-2:]:
            print(f"--- {stage.log_path.name} of {self.app}\n{stage.log[-3000:]}")

    def kill_all(self) -> None:
        for stage in self.stages:
            stage.kill()

    def state_dir(self, instance: str = "a") -> Path:
        return self.directory / f"state-{instance}"

    def state_bytes(self) -> int:
        total = 0
        for path in self.state_dir().rglob("*"):
            try:
                total += path.stat().st_blocks * 512
            except FileNotFoundError:  # compacted away meanwhile
                continue
        return total

    def start(
        self,
        *flags: str,
        instance: str = "a",
        brokers: str | None = None,
        streams: peers.StreamsSettings = peers.STREAMS_FOR_THROUGHPUT,
    ) -> Stage:
        """`flags` are for order-dedup, `streams` for Kafka Streams."""
        brokers = brokers or self.bootstrap
        state = str(self.state_dir(instance))
        topics = ["--input", ",".join(self.inputs), "--output", self.engine]
        if self.contender == "ours":
            command = [str(binary()), "run", "-b", brokers, *topics, "--app-id", self.app]
            command += ["--state-dir", state, "--start-at", "earliest", *flags]
        elif self.contender == "floor":
            command = [str(binary().with_name("order-copy")), "--brokers", brokers, *topics]
            command += ["--group", self.app]
        elif self.contender == "streams":
            own = {"bootstrap.servers": brokers, "application.id": self.app, "state.dir": state}
            command = peers.streams_command(self.inputs, self.engine, {**streams, **own})
        else:
            command = peers.quix_command(brokers, self.app, self.inputs[0], self.engine, state)
        log_path = self.directory / f"{len(self.stages) + 1}-{instance}.log"
        self.stages.append(Stage(command[1:], log_path, program=Path(command[0])))
        return self.stages[-1]

    @contextmanager
    def feed(self, records: int, *, held: bool = False, **flags: Any) -> Iterator[Tool]:
        """Send to the live topic during the block, which may end the load early.

        A `held` load is sent before the block and becomes visible after it, all at once: a
        running contender then meets a backlog, with no load competing for the CPU.
        """
        flags |= {"transaction": self.kafka.name("load")} if held else {}
        flags |= {"brokers": self.bootstrap, "topics": self.live, "partition_by": "id"}
        with Tool("load", records=records, first=self.records, **flags) as load:
            if held:
                load.latest()
            yield load
            report = load.stop() if held else load.wait(None)
        self.records += report["records"]
        self.keys += report["orders"]
        self._live_ends_in_marker = held

    def backlog(self, records: int, **flags: Any) -> None:
        with self.feed(records, held=True, **flags):
            pass

    def _committed(self, partitions: list[TopicPartition]) -> dict[tuple[str, int], int]:
        def look_up() -> list[TopicPartition] | None:
            try:
                return self._watcher.committed(partitions, STALL_S)
            except KafkaException as error:
                if error.args[0].code() in NO_COORDINATOR_YET:
                    return None
                raise

        found = wait_for(look_up, "the group's coordinator")
        return {(each.topic, each.partition): max(each.offset, 0) for each in found}

    def progress(self) -> Iterator[int]:
        """Yield the offsets left, after each commit, until what is in the inputs now is decided."""
        ends = {
            (topic, partition): end - (topic == self.live and self._live_ends_in_marker)
            for topic in self.inputs
            for partition, end in enumerate(self.kafka.end_offsets(topic))
        }
        left, changed_s = -1, time.monotonic()
        while left != 0:
            offsets = self._committed([TopicPartition(*at) for at in ends])
            now_left = sum(max(end - offsets[at], 0) for at, end in ends.items())
            if now_left != left:
                left, changed_s = now_left, time.monotonic()
                yield left
            assert any(stage.running for stage in self.stages), f"{self.contender} has ended"
            assert time.monotonic() < changed_s + STALL_S, f"{self.contender} stalled at {left}"
            time.sleep(SAMPLE_INTERVAL_S if left else 0)

    def drain(self) -> None:
        for _ in self.progress():
            pass

    def measure(self, stage: Stage) -> Speed:
        """Time a backlog from the first commit past the warm-up to the last commit."""
        samples = [(left, time.monotonic(), cpu_s(stage)) for left in self.progress()]
        warm = [each for each in samples[1:-1] if each[0] <= samples[0][0] * (1 - WARM_UP_SHARE)]
        assert warm, f"the backlog is too small to time {self.contender} on"
        (records, began_s, began_cpu_s), (_, ended_s, ended_cpu_s) = warm[0], samples[-1]
        cpu_us = (ended_cpu_s - began_cpu_s) / records * 1e6
        return Speed(records / (ended_s - began_s), cpu_us, memory_mib(stage, peak=True))

    def measure_backlog(self, stage: Stage, records: int, **flags: Any) -> Speed:
        self.backlog(records, **flags)
        return self.measure(stage)

    def reader(self) -> Tool:
        """A `read_committed` consumer that times the engine topic from now on."""
        return Tool("oracle", brokers=self.bootstrap, engine=self.engine, timing_only=True)

    def oracle_flags(self) -> dict[str, Any]:
        flags = {"brokers": self.bootstrap, "input": self.inputs, "engine": self.engine}
        if self.contender == "ours":
            return {**flags, "verdicts": self.verdicts}
        return {**flags, "expect": "copy" if self.contender == "floor" else "peer"}

    def check(self, report: Report | None = None) -> None:
        """Fail unless the oracle read every record, and found nothing."""
        report = report or run_tool("oracle", **self.oracle_flags())
        assert report["findings"] == 0, f"the output of {self.contender} is wrong: {report}"
        assert report["input"] == self.records, f"{self.records} records were sent: {report}"
