"""A rebuild that is killed, or meets an instance, leaves one valid generation."""

import signal

import pytest

from harness import NEEDS_OPERATOR, order
from harness.recovery import engine_ids, rebuild, routed, start_rebuild, stop_line

NEW_KEY = ["--key", "/account,/client_order_id"]


# A small rebuild commits three times: its announcement, its entries and its completion.
@pytest.mark.parametrize(
    ("fault", "counts"), [("committed:2", "old"), ("journaled:3", "old"), ("committed:3", "new")]
)
def test_a_killed_rebuild_counts_only_once_its_completion_is_committed(pipeline, fault, counts):
    pipeline.create_topics()
    pipeline.send([order(1, account="a")])
    pipeline.drain()
    killed = rebuild(pipeline, *NEW_KEY, fault=f"{fault}:kill", exit_code=-signal.SIGKILL)
    assert killed.lines("fault fired")
    pipeline.send([order(1, account="a"), order(1, account="b")])
    pipeline.drain(*(NEW_KEY if counts == "new" else []))
    other_account = "accepted" if counts == "new" else "conflict"
    assert pipeline.outcomes() == ["accepted", "duplicate", other_account]


def test_a_live_owner_is_left_alone_and_a_frozen_one_is_fenced(pipeline):
    pipeline.create_topics()
    pipeline.send([order(1, account="a")])
    owner = pipeline.start(fault="journaled:2:freeze")
    pipeline.wait_decided()
    assert "live owner" in rebuild(pipeline, *NEW_KEY, exit_code=NEEDS_OPERATOR).lines()[-1]
    pipeline.send([order(2, account="a")])
    owner.wait_fault()
    assert len(owner.lines("shard 0: owning")) == 1

    assert "remembers 1 keys" in rebuild(pipeline, *NEW_KEY).lines()[-1]
    owner.thaw()
    assert "key settings" in stop_line(owner)
    assert engine_ids(pipeline) == [1]
    pipeline.drain(*NEW_KEY)
    assert pipeline.outcomes() == ["accepted", "accepted"]


@pytest.mark.parametrize("moment", ["begun:1", "begun:4"], ids=["unannounced", "about to complete"])
def test_an_instance_that_starts_meanwhile_ends_the_rebuild(pipeline, moment):
    pipeline.create_topics(2)
    pipeline.flags += ["--shards", "2", "--partitioner", "crc32"]
    names = [f"order-{n}" for n in range(20)]
    pipeline.send(routed(name, 2) for name in names[:10])
    pipeline.drain()
    rebuilding = start_rebuild(pipeline, fault=f"{moment}:freeze")
    rebuilding.wait_fault()
    pipeline.send(routed(name, 2) for name in names[10:])
    pipeline.drain()
    rebuilding.thaw()
    assert "has taken over" in stop_line(rebuilding)
    pipeline.wipe_state()
    pipeline.send(routed(name, 2) for name in names)
    pipeline.drain()
    assert pipeline.outcomes() == ["accepted"] * 20 + ["duplicate"] * 20
