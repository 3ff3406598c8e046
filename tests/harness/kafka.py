"""A test's view of a cluster: its own topics, and clients that share no code with the stage."""

import json
import logging
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic

from harness.waiting import TIMEOUT_S, wait_for

Header = tuple[str, bytes | None]

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS

# Without a logger, librdkafka's threads write to stderr, and a client that outlives its broker
# fills the terminal. With one, lines wait until the client is polled, and pytest shows those of
# a test that failed.
CLIENT_LOG = logging.getLogger("librdkafka")

NO_COORDINATOR_YET = {
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
}


@dataclass(frozen=True)
class Record:
    """A Kafka record. A timestamp of 0 is "now"; topic and offset are known once it is sent."""

    value: bytes | None
    key: bytes | None = None
    headers: Sequence[Header] = ()
    timestamp_ms: int = 0
    partition: int = 0
    topic: str = ""
    offset: int = -1

    @property
    def place(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"

    def header(self, name: str) -> str | None:
        """The text of a header that occurs at most once."""
        values = [value for each, value in self.headers if each == name]
        assert len(values) <= 1, f"{name} occurs {len(values)} times in {self.place}"
        return (values[0] or b"").decode() if values else None


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def order(order_id: object, *, partition: int = 0, timestamp_ms: int = 0, **fields: Any) -> Record:
    """A JSON order under the default key, `/client_order_id`."""
    value = json.dumps({"client_order_id": order_id, **fields}).encode()
    return Record(value, partition=partition, timestamp_ms=timestamp_ms)


def offset_metadata(offset: TopicPartition, ending: str) -> str:
    """A committed offset's metadata, cut after the first match of the pattern `ending`.

    The Python client takes it for a C string, and so reads on into whatever memory follows it.
    """
    try:
        text = offset.metadata or ""
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode()
    return re.sub(f"(?s)({ending}).*", r"\1", text)


class Kafka:
    """Names from `name` and `create_topic` carry a prefix. `close` deletes what has it."""

    def __init__(self, bootstrap: str, properties: Mapping[str, Any] | None = None) -> None:
        self.bootstrap = bootstrap
        self.properties: dict[str, Any] = {
            "bootstrap.servers": bootstrap,
            "retry.backoff.ms": 10,
            "log_level": 3,
            "logger": CLIENT_LOG,
            **(properties or {}),
        }
        self.prefix = f"t{uuid.uuid4().hex[:10]}"
        self.admin = AdminClient(self.properties)
        self._group_readers: dict[str, Consumer] = {}

    def name(self, suffix: str) -> str:
        return f"{self.prefix}-{suffix}"

    def topics(self) -> list[str]:
        return list(self.admin.list_topics(timeout=TIMEOUT_S).topics)

    def create_topic(
        self, suffix: str, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> str:
        """Return the new topic's full name, once it can be used. It keeps old timestamps."""
        topic = self.name(suffix)
        request = NewTopic(topic, partitions, config={"retention.ms": "-1", **(config or {})})
        self.admin.create_topics([request])[topic].result()
        wait_for(lambda: self._is_served(topic, partitions), f"leaders of {topic}")
        return topic

    def _is_served(self, topic: str, partitions: int) -> bool:
        try:
            return len(self.end_offsets(topic)) == partitions
        except KafkaException:
            return False

    def delete_topics(self, *topics: str) -> None:
        for deletion in self.admin.delete_topics(list(topics)).values():
            deletion.result()
        wait_for(lambda: not set(topics) & set(self.topics()), "topics to go")

    def delete_records(self, topic: str, partition: int, before_offset: int) -> None:
        cuts = self.admin.delete_records([TopicPartition(topic, partition, before_offset)])
        for cut in cuts.values():
            cut.result()

    def partition_count(self, topic: str) -> int:
        return len(self.admin.list_topics(topic, timeout=TIMEOUT_S).topics[topic].partitions)

    def _offsets(self, topic: str, which: Any) -> list[int]:
        wanted = {TopicPartition(topic, p): which for p in range(self.partition_count(topic))}
        if not wanted:
            return []
        found = self.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED)
        return [found[each].result().offset for each in wanted]

    def start_offsets(self, topic: str) -> list[int]:
        return self._offsets(topic, OffsetSpec.earliest())

    def end_offsets(self, topic: str) -> list[int]:
        """Each partition's high watermark."""
        return self._offsets(topic, OffsetSpec.latest())

    def group_offsets(self, group: str) -> dict[tuple[str, int], int]:
        """The group's committed offsets in this object's topics, by topic and partition."""
        return {(each.topic, each.partition): each.offset for each in self.committed(group)}

    def committed(self, group: str) -> list[TopicPartition]:
        """The same, each with its metadata, which `offset_metadata` reads."""
        # The admin client's call for this crashes Python while the group has no coordinator.
        if group not in self._group_readers:
            self._group_readers[group] = self._consumer(committed=False, group=group)
        reader = self._group_readers[group]
        topics = self.admin.list_topics(timeout=TIMEOUT_S).topics.items()
        own = [
            TopicPartition(t, p) for t, each in topics if self.prefix in t for p in each.partitions
        ]
        if not own:
            return []

        def ask() -> list[TopicPartition] | None:
            try:
                return reader.committed(own, TIMEOUT_S)
            except KafkaException as failure:
                if failure.args[0].code() not in NO_COORDINATOR_YET:
                    raise
                return None

        found = wait_for(ask, f"a coordinator for {group}")
        return [each for each in found if each.offset >= 0]

    def set_group_offsets(self, group: str, offsets: Mapping[tuple[str, int], int]) -> None:
        self.group_offsets(group)  # waits for a coordinator
        places = [TopicPartition(*where, offset) for where, offset in offsets.items()]
        request = [ConsumerGroupTopicPartitions(group, places)]
        self.admin.alter_consumer_group_offsets(request)[group].result()

    def producer(self, properties: Mapping[str, Any] | None = None) -> Producer:
        fixed = {"enable.idempotence": True, "linger.ms": 2, "message.max.bytes": 64 << 20}
        return Producer({**self.properties, **fixed, **(properties or {})})

    def begin_transaction(self) -> Producer:
        """A producer with an open transaction, for `produce`. The caller commits or aborts."""
        producer = self.producer({"transactional.id": self.name(uuid.uuid4().hex[:6])})
        producer.init_transactions(TIMEOUT_S)
        producer.begin_transaction()
        return producer

    def produce(
        self, topic: str, records: Iterable[Record], producer: Producer | None = None
    ) -> list[Record]:
        """Send the records, and return them with their places and timestamps filled in."""
        if producer is None:
            # Idempotence waits half a second for its producer id; one request at a time keeps
            # the order without it.
            producer = self.producer({"enable.idempotence": False, "max.in.flight": 1})
        sent = list(records)
        errors: list[KafkaError] = []
        for index, record in enumerate(sent):

            def delivered(error: KafkaError | None, message: Any, index: int = index) -> None:
                if error:
                    errors.append(error)
                sent[index] = replace(
                    sent[index],
                    topic=topic,
                    partition=message.partition(),
                    offset=message.offset(),
                    timestamp_ms=message.timestamp()[1],
                )

            producer.produce(
                topic,
                value=record.value,
                key=record.key,
                headers=list(record.headers),
                partition=record.partition,
                timestamp=record.timestamp_ms,
                on_delivery=delivered,
            )
            if index % 50_000 == 49_999:
                producer.flush(TIMEOUT_S)
        assert producer.flush(TIMEOUT_S) == 0, f"records for {topic} were not delivered"
        assert not errors, errors[0]
        return sent

    def read(self, topic: str, *, settled: bool = True, committed: bool = True) -> list[Record]:
        """Everything in a topic as a `read_committed` consumer sees it, by partition and offset.

        It waits for open transactions to end, unless `settled` is false: then it stops at the
        first of them. With `committed` false it reads aborted and open transactions too.
        """
        starts = self.start_offsets(topic)
        unread = {p: end for p, end in enumerate(self.end_offsets(topic)) if starts[p] < end}
        records: list[Record] = []
        consumer = self._consumer(committed)
        consumer.assign([TopicPartition(topic, each, starts[each]) for each in unread])
        deadline = time.monotonic() + TIMEOUT_S
        try:
            while unread:
                assert time.monotonic() < deadline, f"{topic} was not read up to {unread}"
                message: Any = consumer.poll(0.1)
                if message is None:
                    continue
                if not message.error():
                    records.append(_record(message))
                elif message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
                elif not settled or message.offset() >= unread.get(message.partition(), 0):
                    unread.pop(message.partition(), None)
        finally:
            consumer.close()
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def follow(self, topic: str, offsets: Mapping[int, int], timeout_s: float) -> Iterator[Record]:
        """The committed records from these offsets on, by partition, until the time is up."""
        consumer = self._consumer(committed=True)
        consumer.assign([TopicPartition(topic, *place) for place in offsets.items()])
        deadline = time.monotonic() + timeout_s
        try:
            while time.monotonic() < deadline:
                message = consumer.poll(0.1)
                if message is not None and not message.error():
                    yield _record(message)
        finally:
            consumer.close()

    def _consumer(self, committed: bool, group: str = "") -> Consumer:
        return Consumer(
            {
                **self.properties,
                "group.id": group or self.name("reader"),
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 20,
                "fetch.queue.backoff.ms": 5,
                "isolation.level": "read_committed" if committed else "read_uncommitted",
            }
        )

    def close(self) -> None:
        self.admin.poll(0)  # hands its waiting lines to CLIENT_LOG
        while self._group_readers:
            self._group_readers.popitem()[1].close()
        if own := [topic for topic in self.topics() if self.prefix in topic]:
            self.delete_topics(*own)
        self._delete_groups()

    def _delete_groups(self) -> None:
        """Every first start looks at the groups of other deployments, so they must not pile up."""
        listed = self.admin.list_consumer_groups(request_timeout=TIMEOUT_S).result().valid
        if own := [group.group_id for group in listed if self.prefix in group.group_id]:
            # The group of an instance that was killed still has a member, and is refused. Kafka
            # drops it once that member's session is over, since its offsets went with the topics.
            futures.wait(self.admin.delete_consumer_groups(own, request_timeout=TIMEOUT_S).values())


def _record(message: Any) -> Record:
    return Record(
        value=message.value(),
        key=message.key(),
        headers=tuple(message.headers() or ()),
        timestamp_ms=message.timestamp()[1],
        partition=message.partition(),
        topic=message.topic(),
        offset=message.offset(),
    )
