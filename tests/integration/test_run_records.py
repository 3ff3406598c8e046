"""What `run` writes: records untouched, in the right partition, with the right headers."""

import random
from dataclasses import replace

import pytest

from harness import HOUR_MS, Record, now_ms, order
from harness.pipeline import untouched_parts


def test_key_value_headers_and_timestamp_pass_byte_for_byte(pipeline):
    pipeline.create_topics()
    repeated = [("trace", b"1"), ("empty", b""), ("trace", b"2"), ("null", None), ("b", b"\0\xff")]
    sent = pipeline.send(
        [
            replace(order(1), key=None),
            replace(order(2), key=b""),
            replace(order(3), key=b"\0\xff key"),
            replace(order(4), headers=repeated),
            order(5, timestamp_ms=now_ms() - 123_456),
            Record('\ufeff {"client_order_id" : 6, "note": "订单 \\u00e9"}\r\n'.encode()),
        ]
    )
    pipeline.drain()
    engine = pipeline.kafka.read(pipeline.engine)
    assert list(map(untouched_parts, engine)) == list(map(untouched_parts, sent))
    assert [record.header("dedup.source") for record in engine] == [each.place for each in sent]


def test_incoming_dedup_headers_are_replaced(pipeline):
    pipeline.create_topics()
    names = ["dedup.source", "kept", "dedup.verdict", "dedup.source", "dedup.other", "dedupe"]
    record = replace(order(1), headers=[(name, b"from upstream") for name in names])
    first, retry = pipeline.send([record, record])
    pipeline.drain()
    [accepted] = pipeline.kafka.read(pipeline.engine)
    assert [name for name, _ in accepted.headers] == ["kept", "dedupe", "dedup.source"]
    assert accepted.header("dedup.source") == first.place
    [verdict] = pipeline.kafka.read(pipeline.verdicts)
    assert verdict.header("dedup.source") == retry.place
    assert verdict.header("dedup.verdict") == "duplicate"
    assert verdict.header("dedup.other") is None


def test_a_verdict_is_the_original_record_with_its_reason(pipeline):
    pipeline.create_topics()
    records = [order(1, size=1), order(1, size=1), order(1, size=2), Record(b"{")]
    first, *refused = pipeline.send(replace(r, key=b"k", headers=[("h", b"v")]) for r in records)
    pipeline.drain("--verdicts", pipeline.kafka.name("turned-away"))
    verdicts = pipeline.kafka.read(pipeline.kafka.name("turned-away"))
    assert list(map(untouched_parts, verdicts)) == list(map(untouched_parts, refused))
    assert [each.header("dedup.source") for each in verdicts] == [each.place for each in refused]
    assert [(each.header("dedup.verdict"), each.header("dedup.original")) for each in verdicts] == [
        ("duplicate", first.place),
        ("conflict", first.place),
        ("invalid", None),
    ]
    assert all(each.header("dedup.reason") for each in verdicts)


def test_the_groups_offsets_follow_what_was_decided(pipeline):
    pipeline.create_topics(2)
    pipeline.send(order(n % 5, partition=n % 2) for n in range(7))
    pipeline.drain("--app-id", pipeline.kafka.name("app"))
    offsets = pipeline.kafka.group_offsets(pipeline.kafka.name("app"))
    assert offsets == {(pipeline.orders, 0): 4, (pipeline.orders, 1): 3}
    assert pipeline.kafka.name("app-journal") in pipeline.kafka.topics()


def java_murmur2(data: bytes) -> int:
    """The hash of Kafka's Java producer, unsigned."""
    factor, mask = 0x5BD1E995, 0xFFFFFFFF
    state = 0x9747B28C ^ len(data)
    whole = len(data) - len(data) % 4
    for start in range(0, whole, 4):
        word = int.from_bytes(data[start : start + 4], "little") * factor & mask
        state = (state * factor ^ (word ^ word >> 24) * factor) & mask
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & mask
    state = (state ^ state >> 13) * factor & mask
    return state ^ state >> 15


def java_partition(data: bytes, count: int) -> int:
    return (java_murmur2(data) & 0x7FFFFFFF) % count


def test_the_reference_hash_gives_what_kafkas_java_client_gives():
    assert java_murmur2(b"21") == -973932308 % 2**32
    assert java_murmur2(b"foobar") == -790332482 % 2**32
    assert java_murmur2(b"abc") == 479470107


@pytest.mark.parametrize("choice", ["same", "key", "/symbol"])
def test_output_partition(pipeline, choice):
    pipeline.create_topics(5, engine_partitions=3)
    symbols = [f"{'SYM'[: n % 4]}{n}" for n in range(60)]
    sent = pipeline.send(
        replace(order(n, partition=n % 5, symbol=symbol), key=f"account-{n}".encode())
        for n, symbol in enumerate(symbols)
    )
    pipeline.drain("--output-partition", choice)
    expected = {
        "same": [record.partition % 3 for record in sent],
        "key": [java_partition(record.key, 3) for record in sent],
        "/symbol": [java_partition(symbol.encode(), 3) for symbol in symbols],
    }
    outputs = pipeline.outputs()
    assert [outputs[record.place].partition for record in sent] == expected[choice]
    assert pipeline.outcomes() == ["accepted"] * 60


def assert_only_the_middle_is_refused(pipeline, offender: Record, reason: str) -> None:
    pipeline.send([*map(order, range(20)), offender, *map(order, range(20, 40)), order(0)])
    pipeline.drain()
    assert pipeline.outcomes() == [*["accepted"] * 20, "invalid", *["accepted"] * 20, "duplicate"]
    assert reason in pipeline.outputs()[pipeline.sent[20].place].header("dedup.reason").lower()
    # The engine never got it, so a corrected order under the same id must go through.
    pipeline.send([order("offender")])
    pipeline.drain()
    assert pipeline.outcomes()[-1] == "accepted"


def test_only_the_record_too_large_for_the_engine_topic_is_invalid(pipeline):
    pipeline.create_topics(engine_config={"max.message.bytes": "20000"})
    offender = order("offender", note=random.Random(1).randbytes(30_000).hex())
    assert_only_the_middle_is_refused(pipeline, offender, "max.message.bytes")


@pytest.mark.timestamp_limits
def test_only_the_record_whose_timestamp_the_engine_topic_refuses_is_invalid(pipeline):
    pipeline.create_topics(orders_config={"message.timestamp.after.max.ms": str(48 * HOUR_MS)})
    offender = order("offender", timestamp_ms=now_ms() + 24 * HOUR_MS)
    assert_only_the_middle_is_refused(pipeline, offender, "timestamp")


def test_a_record_too_large_for_both_outputs_still_gets_its_verdict(pipeline):
    pipeline.create_topics(engine_config={"max.message.bytes": "20000"})
    pipeline.kafka.create_topic("small-verdicts", config={"max.message.bytes": "20000"})
    pipeline.verdicts = pipeline.kafka.name("small-verdicts")
    pipeline.flags += ["--verdicts", pipeline.verdicts]
    offender = order("offender", note=random.Random(2).randbytes(30_000).hex())
    assert_only_the_middle_is_refused(pipeline, offender, "max.message.bytes")
