"""Early takeover. The sessions here outlast every wait, so the election never does it instead."""

import contextlib

import pytest
from confluent_kafka import ConsumerGroupState

from chaos.proxy import Proxy
from chaos.roles import owned, wait_election, wait_spread
from chaos.traffic import Traffic
from harness import order, wait_for
from harness.kafka import offset_metadata

LONG_SESSION = ("-X", "session.timeout.ms=300000")
EARLY = "taking over early"
WATCHING = "watching the heartbeats"


def wait_heartbeats(pipeline, count):
    """Wait until the owner of shard 0 has sent that many more heartbeats."""
    seen = set()

    def enough():
        offsets = pipeline.kafka.committed(f"{pipeline.app}-heartbeats")
        seen.update(offset_metadata(each, ending="}") for each in offsets if each.partition == 0)
        return len(seen) > count

    wait_for(enough, "heartbeats")


def start_standby(pipeline, *flags):
    standby = pipeline.start(*flags, instance="b")
    standby.wait_log("shard 0: following")
    return standby


@pytest.mark.tsan
@pytest.mark.parametrize("fault", ["freeze", "cut"])
def test_a_silent_owner_is_replaced_and_leaves_the_shard_to_its_successor(pipeline, fault):
    pipeline.create_topics(2)
    with Proxy(pipeline.kafka) as proxy:
        owner = proxy.start(pipeline, *LONG_SESSION, instance="a")
        owner.wait_owning()
        standby = start_standby(pipeline, *LONG_SESSION)
        with Traffic(pipeline) as traffic:
            standby.wait_log(WATCHING)
            with contextlib.ExitStack() as outage:
                if fault == "cut":
                    outage.enter_context(proxy.cut_off())
                else:
                    owner.freeze()
                    outage.callback(owner.thaw)
                standby.wait_owning()
                traffic.wait_flowing()
            owner.wait_log("shard 0: following", 2)
            wait_heartbeats(pipeline, 10)
            assert len(standby.lines(EARLY)) == len(standby.lines("owning")) == 1
            assert len(owner.lines("owning")) == 1
            assert standby.terminate() == 0
            owner.wait_owning(count=2)
            traffic.assert_exact()


@pytest.mark.usefixtures("each_writer")
def test_the_shards_of_a_killed_owner_are_taken_over_and_spread_again(pipeline):
    pipeline.create_topics(4)
    flags = (*LONG_SESSION, "--shards", "4")
    victim, survivor = pipeline.start(*flags, instance="a"), start_standby(pipeline, *flags)
    wait_spread([victim, survivor], 4)
    with Traffic(pipeline) as traffic:
        for shard in owned(victim):
            survivor.wait_log(f"shard {shard}: {WATCHING}")
        wait_heartbeats(pipeline, 10)
        victim.kill()
        wait_for(lambda: len(owned(survivor)) == 4, "the takeover")
        assert len(survivor.lines(EARLY)) == 2
        traffic.wait_flowing()
        wait_spread([pipeline.start(*flags, instance="a"), survivor], 4)
        traffic.assert_exact()


def test_a_handover_does_not_wait_for_an_open_rebalance(pipeline):
    pipeline.create_topics()
    owner = pipeline.start(*LONG_SESSION, instance="a")
    owner.wait_owning()
    sleeper = pipeline.start(*LONG_SESSION, instance="c")
    wait_election(pipeline, ConsumerGroupState.STABLE, members=2)
    sleeper.freeze()
    standby = start_standby(pipeline, *LONG_SESSION)
    wait_election(pipeline, ConsumerGroupState.PREPARING_REBALANCING, members=3)
    standby.wait_log(WATCHING)
    owner.process.terminate()
    standby.wait_owning()
    pipeline.send([order(1)])
    pipeline.wait_decided()
    assert standby.lines(EARLY)
    assert not standby.lines("assigned to this instance")


def test_an_owner_without_heartbeats_is_left_to_the_election(pipeline):
    pipeline.create_topics()
    owner = pipeline.start("--takeover-after", "off", instance="a")
    owner.wait_owning()
    standby = start_standby(pipeline)
    owner.kill()
    pipeline.send([order(1)])
    pipeline.wait_decided()
    assert standby.lines("assigned to this instance")
    assert not standby.lines(EARLY)
