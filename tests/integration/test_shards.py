"""Several shards: how they spread and move, and where each order is at home."""

import json
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest
from confluent_kafka.cimpl import NewPartitions

from chaos.proxy import Api, Harm, Proxy
from chaos.roles import shards_in_role, wait_spread
from chaos.traffic import Traffic
from harness import NEEDS_OPERATOR, ROOT, order, wait_for
from tools import run_tool

SHARDS = 4


@pytest.fixture
def sharded(pipeline):
    pipeline.create_topics(2 * SHARDS, SHARDS)
    pipeline.flags += ["--shards", str(SHARDS)]
    return pipeline


def claims(stage):
    return [len(stage.lines(f"shard {shard}: owning")) for shard in range(SHARDS)]


def test_a_move_touches_only_the_shards_that_move_and_they_can_come_back(sharded):
    first = sharded.start(instance="a")
    wait_spread([first], SHARDS)
    with Traffic(sharded) as traffic:
        traffic.wait_flowing()
        second = sharded.start(instance="b")
        stayed, moved = wait_spread([first, second], SHARDS)
        traffic.wait_flowing()
        assert second.terminate() == 0
        wait_spread([first], SHARDS)
        traffic.assert_exact()
    assert claims(first) == [2 if shard in moved else 1 for shard in range(SHARDS)]
    assert claims(second) == [1 if shard in moved else 0 for shard in range(SHARDS)]
    assert not [line for shard in stayed for line in first.lines(f"shard {shard}: recovering")]


def test_the_old_owner_works_on_until_the_new_one_fences_it(sharded):
    first = sharded.start(instance="a")
    wait_spread([first], SHARDS)
    with Traffic(sharded) as traffic:
        second = sharded.start(instance="b", fault="followed:1:freeze")
        second.wait_fault()
        assert first.lines("no longer assigned")
        ends = dict(enumerate(sharded.kafka.end_offsets(sharded.orders)))

        def every_partition_went_on():
            offsets = sharded.kafka.group_offsets(sharded.app)
            return all(offsets.get((sharded.orders, p), 0) > end for p, end in ends.items())

        wait_for(every_partition_went_on, "the old owner to work")
        assert claims(first) == [1] * SHARDS
        second.thaw()
        wait_spread([first, second], SHARDS)
        traffic.assert_exact()


@pytest.mark.tsan
def test_shards_pass_between_three_instances_under_load(sharded):
    stages = [sharded.start(instance=name) for name in "abc"]
    wait_spread(stages, SHARDS)
    with Traffic(sharded) as traffic:
        while len(stages) > 1:
            traffic.wait_flowing()
            assert stages.pop().terminate() == 0
            wait_spread(stages, SHARDS)
        traffic.assert_exact()
    assert stages[0].terminate() == 0


def test_shards_move_while_four_empty_instances_restore(sharded):
    flags = {"brokers": sharded.bootstrap, "topics": sharded.inputs, "partition_by": "id"}
    run_tool("load", **flags, records=20_000)
    sharded.drain(instance="gone")
    retries_of_old_orders = {"first": 20_000, "retry_distance_max": 20_000}
    # With no standbys, an instance restores a shard only once it has been given it.
    sharded.flags += ["--standby-shards", "0"]
    with Proxy(sharded.kafka) as proxy, Traffic(sharded, **retries_of_old_orders) as traffic:
        with ExitStack() as stack:
            hold = partial(proxy.trapping, Api.FETCH, Harm.DELAY_REPLY)
            restores = [stack.enter_context(hold()) for _ in range(SHARDS)]
            stages = [proxy.start(sharded, instance="a")]
            wait_for(lambda: all(each.fired.is_set() for each in restores), "four restores")
            stages += [sharded.start(instance=name) for name in "bcd"]
            stages[0].wait_log("no longer assigned", SHARDS - 1)
            assert not stages[0].lines("owning")
        wait_spread(stages, SHARDS)
        traffic.assert_exact()


@pytest.mark.parametrize("limit", [0, 1])
def test_standby_shards_bounds_what_an_instance_follows(sharded, limit):
    stages = [sharded.start("--standby-shards", str(limit), instance=name) for name in "ab"]
    wait_spread(stages, SHARDS)
    with Traffic(sharded) as traffic:
        traffic.wait_flowing()
        for stage in stages:
            wait_for(lambda stage=stage: len(shards_in_role(stage, "following")) == limit)
        assert stages.pop().terminate() == 0
        wait_spread(stages, SHARDS)
        traffic.assert_exact()


def send_with_java(pipeline, topic, ids):
    lines = "".join(f"{each}\t{order(each).value.decode()}\n" for each in ids)
    tool = [ROOT / "scripts" / "kafka", "tool", "org.apache.kafka.tools.ConsoleProducer"]
    flags = ["--bootstrap-server", pipeline.bootstrap, "--topic", topic]
    subprocess.run(
        [*tool, *flags, "--property", "parse.key=true"], input=lines.encode(), check=True
    )


def send_with_librdkafka(pipeline, topic, ids):
    producer = pipeline.kafka.producer()
    for each in ids:
        producer.produce(topic, key=each, value=order(each).value)
    assert producer.flush(60) == 0


@pytest.mark.parametrize("partitioner", ["murmur2", "crc32"])
def test_a_producer_with_the_other_partitioner_is_misrouted(sharded, partitioner):
    """Both producers keep their default partitioner, and send the same orders."""
    ids = [f"{'é' * (n % 3)}{'x' * (n % 7)}{n}" for n in range(200)]
    topics = {"murmur2": sharded.orders, "crc32": sharded.add_input("from-c", 2 * SHARDS)}
    send_with_java(sharded, topics["murmur2"], ids)
    send_with_librdkafka(sharded, topics["crc32"], ids)
    sharded.sent = [record for topic in sharded.inputs for record in sharded.kafka.read(topic)]
    assert len(sharded.sent) == 2 * len(ids)
    sharded.drain("--partitioner", partitioner)

    right = [record for record in sharded.sent if record.topic == topics[partitioner]]
    homes = {record.key: record.partition % SHARDS for record in right}
    strays = {x.place for x in sharded.sent if x.partition % SHARDS != homes[x.key]}
    judged = zip(sharded.sent, sharded.outcomes(), strict=True)
    assert {record.place for record, outcome in judged if outcome == "misrouted"} == strays
    assert len(strays) > len(ids) // 2
    emitted = [json.loads(x.value)["client_order_id"] for x in sharded.kafka.read(sharded.engine)]
    assert sorted(emitted) == sorted(ids)
    assert partitioner in sharded.outputs()[strays.pop()].header("dedup.reason")


def grow(pipeline, partitions):
    request = [NewPartitions(pipeline.orders, partitions)]
    pipeline.kafka.admin.create_partitions(request)[pipeline.orders].result()
    wait_for(lambda: pipeline.kafka.partition_count(pipeline.orders) == partitions)


@pytest.mark.parametrize("shards", [1, 2])
def test_added_partitions_are_picked_up_while_running(pipeline, shards):
    pipeline.create_topics(2)
    stage = pipeline.start("--shards", str(shards))
    flags = {"brokers": pipeline.bootstrap, "topics": pipeline.inputs, "partition_by": "id"}
    sent = run_tool("load", **flags, records=500)
    wait_for(lambda: sum(pipeline.kafka.group_offsets(pipeline.app).values()) == 500)
    grow(pipeline, 4)
    run_tool("load", **flags, records=500)
    assert all(pipeline.kafka.end_offsets(pipeline.orders))
    wait_for(lambda: sum(pipeline.kafka.group_offsets(pipeline.app).values()) == 1000)
    assert len(pipeline.kafka.read(pipeline.engine)) == sent["orders"]
    verdicts = [x.header("dedup.verdict") for x in pipeline.kafka.read(pipeline.verdicts)]
    assert verdicts == ["duplicate"] * (1000 - sent["orders"])
    assert stage.terminate() == 0


def test_a_partition_count_that_the_shards_do_not_divide_is_a_stop(pipeline):
    pipeline.create_topics(2)
    stage = pipeline.start("--shards", "2")
    wait_spread([stage], 2)
    grow(pipeline, 3)
    assert stage.wait_exit() == NEEDS_OPERATOR
    assert stage.lines(f"{pipeline.orders}.* 3 partitions")
    grow(pipeline, 4)
    pipeline.drain("--shards", "2")
