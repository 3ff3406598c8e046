"""The circuit breaker stops a bad gateway release before its orders are turned away."""

from harness import Record, order

BAD = Record(b'{"clientOrderId": 1}')


def test_it_stops_before_committing_and_nothing_is_lost(pipeline):
    pipeline.create_topics()
    pipeline.send([BAD, BAD, order(1), BAD, BAD, order(2)])
    pipeline.drain("--breaker", "3")
    before = ["invalid", "invalid", "accepted"] * 2
    assert pipeline.outcomes() == before

    last = pipeline.send([BAD, BAD, BAD, order(3)])[2]
    stage = pipeline.start("--breaker", "3")
    assert stage.wait_exit() == 3
    assert last.place in stage.wait_log("circuit breaker.*/client_order_id.*--breaker 0")
    assert pipeline.outcomes() == [*before, "missing", "missing", "missing", "missing"]

    pipeline.drain()
    assert pipeline.outcomes() == [*before, "invalid", "invalid", "invalid", "accepted"]


def test_it_counts_across_batches(pipeline):
    pipeline.create_topics()
    pipeline.send([BAD] * 4)
    assert pipeline.start("--breaker", "3", "--batch-records", "1").wait_exit() == 3
    assert pipeline.outcomes() == ["invalid", "invalid", "missing", "missing"]


def test_it_counts_misrouted_records(pipeline):
    pipeline.create_topics(2)
    pipeline.send(order("a", partition=partition) for partition in (0, 0, 1, 1))
    stage = pipeline.start("--breaker", "2", "--shards", "2")
    assert stage.wait_exit() == 3
    assert stage.lines("circuit breaker.*belongs to shard")
    assert "misrouted" not in pipeline.outcomes()
