"""What tests of losses share: audits, rebuilds, and following the advice of a stop."""

import json
import re
import shlex
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.cimpl import NewTopic

from harness.kafka import Kafka, Record, offset_metadata, order
from harness.pipeline import Pipeline
from harness.stage import NEEDS_OPERATOR, Stage, run_cli
from harness.waiting import TIMEOUT_S, wait_for


def audit(pipeline: Pipeline, *flags: str, exit_code: int = 0) -> Any:
    result = run_cli(*pipeline.arguments("audit"), "--json", *flags)
    assert result.returncode == exit_code, result.stdout[:3000] + result.stderr
    return json.loads(result.stdout)


def findings(pipeline: Pipeline) -> list[tuple[str, str]]:
    """The kind and record of each finding, sorted. There must be some."""
    report = audit(pipeline, exit_code=1)
    return sorted((each["kind"], each["record"]) for each in report["findings"])


def unchecked(pipeline: Pipeline) -> list[tuple[str, str, int, int, int]]:
    """The unchecked ranges of an audit that must find nothing."""
    return [
        (each["kind"], each["topic"], each["partition"], each["first"], each["last"])
        for each in audit(pipeline)["unchecked"]
    ]


def assert_clean_audit(pipeline: Pipeline) -> None:
    assert unchecked(pipeline) == []


def start_rebuild(pipeline: Pipeline, *flags: str | Path, fault: str | None = None) -> Stage:
    state: list[str | Path] = ["--state-dir", pipeline.state_dir("rebuild")]
    return pipeline.spawn([*pipeline.arguments("rebuild"), *state, *flags], fault=fault)


def rebuild(
    pipeline: Pipeline, *flags: str | Path, exit_code: int = 0, fault: str | None = None
) -> Stage:
    """Run `rebuild` to its end."""
    stage = start_rebuild(pipeline, *flags, fault=fault)
    assert stage.wait_exit() == exit_code
    return stage


def stop_line(stage: Stage) -> str:
    """The last words of a process that must stop for an operator."""
    assert stage.wait_exit() == NEEDS_OPERATOR
    return stage.lines()[-1]


def follow_advice(pipeline: Pipeline, line: str) -> Stage:
    """Start the command with which a stop's line ends."""
    advice = re.search(r".*\border-dedup ((?:run|rebuild) .*)$", line)
    assert advice, f"no command in: {line}"
    return pipeline.spawn(shlex.split(advice[1]))


def engine_ids(pipeline: Pipeline) -> list[Any]:
    """The id of every order in the engine topic, sorted, with any repeats."""
    records = pipeline.kafka.read(pipeline.engine)
    return sorted(json.loads(record.value or b"")["client_order_id"] for record in records)


def routed(order_id: str, partition_count: int) -> Record:
    """An order in the partition that `--partitioner crc32` expects it in."""
    return order(order_id, partition=zlib.crc32(order_id.encode()) % partition_count)


def lose_journal(pipeline: Pipeline) -> None:
    pipeline.kafka.delete_topics(pipeline.journal)
    pipeline.wipe_state()


@contextmanager
def stamped_offsets(pipeline: Pipeline) -> Iterator[tuple[str, Callable[[int, str], object]]]:
    """The metadata of the first partition's group offset, and a way to commit another with it."""
    properties = {"group.id": pipeline.app, "enable.auto.commit": False}
    with closing(Consumer({**pipeline.kafka.properties, **properties})) as consumer:

        def commit(offset: int, stamp: str) -> object:
            place = TopicPartition(pipeline.orders, 0, offset, stamp)
            return consumer.commit(offsets=[place], asynchronous=False)

        [stored] = consumer.committed([TopicPartition(pipeline.orders, 0)], TIMEOUT_S)
        yield offset_metadata(stored, ending=r" cluster=.{22}"), commit


def iso_time(time_ms: int) -> str:
    return datetime.fromtimestamp(time_ms // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def create_named_topic(
    kafka: Kafka, topic: str, config: dict[str, str] | None = None, partitions: int = 1
) -> None:
    """For a name that does not start with the test's prefix, such as the journal's."""
    kafka.admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
    wait_for(lambda: topic in kafka.topics(), topic)
