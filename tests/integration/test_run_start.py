"""When `run` may begin a deployment, and where in the input it begins."""

import pytest

from harness import NEEDS_OPERATOR, now_ms, order
from harness.recovery import iso_time


def test_empty_topics_need_no_start_at(pipeline):
    pipeline.create_topics()
    pipeline.start(start_at=None).wait_owning()
    pipeline.send([order(1), order(1)])
    pipeline.wait_decided()
    assert pipeline.outcomes() == ["accepted", "duplicate"]


def test_inputs_that_hold_records_need_start_at(pipeline):
    pipeline.create_topics()
    pipeline.send([order(1)])
    stage = pipeline.start(start_at=None)
    assert stage.wait_exit() == NEEDS_OPERATOR
    assert "--start-at" in stage.lines()[-1]
    assert pipeline.kafka.end_offsets(pipeline.engine) == [0]
    pipeline.drain()
    assert pipeline.outcomes() == ["accepted"]


@pytest.mark.parametrize("trace", ["engine topic", "group offsets"])
def test_traces_of_an_earlier_consumer_need_rebuild_whatever_start_at_says(pipeline, trace):
    pipeline.create_topics()
    pipeline.send([order(1)])
    if trace == "engine topic":
        pipeline.kafka.produce(pipeline.engine, [order(1)])
    else:
        pipeline.kafka.set_group_offsets(pipeline.app, {(pipeline.orders, 0): 1})
    before = pipeline.kafka.end_offsets(pipeline.engine)
    stage = pipeline.start(start_at="earliest")
    assert stage.wait_exit() == NEEDS_OPERATOR
    assert "rebuild" in stage.lines()[-1]
    assert pipeline.kafka.end_offsets(pipeline.engine) == before


def test_earliest_is_whatever_is_retained(pipeline):
    pipeline.create_topics()
    pipeline.send(map(order, range(3)))
    pipeline.kafka.delete_records(pipeline.orders, 0, before_offset=2)
    pipeline.drain(start_at="earliest")
    assert pipeline.outcomes() == ["missing", "missing", "accepted"]


def test_latest_skips_what_is_there_but_only_on_the_first_start(pipeline):
    pipeline.create_topics(2)
    pipeline.send([order("before")])
    pipeline.drain(start_at="latest")
    pipeline.send([order("while down", partition=0), order("also while down", partition=1)])
    pipeline.drain(start_at="latest")
    pipeline.drain(start_at="earliest")
    assert pipeline.outcomes() == ["missing", "accepted", "accepted"]


def test_a_time_starts_each_partition_at_its_first_record_since(pipeline):
    pipeline.create_topics(2)
    start_s = now_ms() // 1000 - 600
    places = [(0, -5), (0, 0), (0, 5), (1, -5)]
    pipeline.send(
        order(n, partition=partition, timestamp_ms=(start_s + second) * 1000)
        for n, (partition, second) in enumerate(places)
    )
    pipeline.drain(start_at=iso_time(start_s * 1000))
    assert pipeline.outcomes() == ["missing", "accepted", "accepted", "missing"]


@pytest.mark.tsan
def test_two_instances_at_once_make_one_deployment(pipeline):
    pipeline.create_topics(2)
    pipeline.send(order(n, partition=n % 2) for n in range(100))
    stages = [pipeline.start(instance=name) for name in "ab"]
    pipeline.wait_decided()
    for stage in stages:
        stage.wait_log("shard 0: following")
    assert [stage.terminate() for stage in stages] == [0, 0]
    # A second deployment in the journal would leave one of these unable to go on, or forgetful.
    for instance in "abc":
        pipeline.send(map(order, range(100)))
        pipeline.drain(instance=instance, start_at=None)
    assert pipeline.outcomes() == ["accepted"] * 100 + ["duplicate"] * 300
