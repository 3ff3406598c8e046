"""What an operator sees: exit codes, one-line errors, log lines."""

import socket

import pytest

from harness import Stage, order

FAILED, WRONG_USAGE = 1, 2


def assert_one_line(stage: Stage, exit_code: int, *words: str) -> None:
    assert stage.wait_exit() == exit_code
    [line] = stage.lines()
    for word in words:
        assert word in line


@pytest.mark.tsan
def test_sigterm_under_load_exits_0_and_leaves_no_transaction_open(pipeline):
    pipeline.create_topics(3)
    stage = pipeline.start()
    stage.wait_owning()
    pipeline.send(order(n, partition=n % 3) for n in range(5000))
    assert stage.terminate() == 0
    written = pipeline.kafka.read(pipeline.engine, committed=False)
    assert pipeline.kafka.read(pipeline.engine) == written
    assert sum(pipeline.kafka.group_offsets(pipeline.app).values()) == len(written)
    pipeline.drain()
    assert pipeline.outcomes() == ["accepted"] * 5000


def test_a_broker_that_is_down_is_named(pipeline):
    with socket.socket() as deaf:  # bound and not listening, so connections are refused
        deaf.bind(("127.0.0.1", 0))
        pipeline.bootstrap = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert_one_line(pipeline.start(), FAILED, pipeline.bootstrap, "refused", "--brokers")


@pytest.mark.parametrize(("present", "missing"), [("orders", "engine"), ("engine", "orders")])
def test_a_missing_topic_is_named_and_not_created(pipeline, present, missing):
    pipeline.kafka.create_topic(present)
    assert_one_line(pipeline.start(), WRONG_USAGE, pipeline.kafka.name(missing), "create")
    assert pipeline.kafka.name(missing) not in pipeline.kafka.topics()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--window", "soon"], ["--window", "soon"]),
        (["--windw", "5m"], ["--windw"]),
        (["--key", "client_order_id"], ["client_order_id", "/"]),
        (["-X", "no.such.property=1"], ["no.such.property"]),
        (["-X", "isolation.level=read_uncommitted"], ["isolation.level"]),
        (["-X", "transactional.id=mine"], ["transactional.id"]),
        (["-X", "acks=1"], ["acks"]),
    ],
    ids=lambda each: each[-1],
)
def test_a_wrong_setting_is_named(pipeline, flags, words):
    assert_one_line(pipeline.start(*flags), WRONG_USAGE, *words)


def test_the_summary_counts_each_verdict(pipeline):
    pipeline.create_topics()
    stage = pipeline.start("--summary-interval", "1s")
    pipeline.send([order(1), order(2), order(3), order(1), order(1), order(None)])
    stage.wait_log("summary: records=6 accepted=3 duplicate=2 invalid=1 ")


def test_a_restore_reports_its_progress(pipeline):
    pipeline.create_topics()
    pipeline.send(map(order, range(100)))
    pipeline.drain("--batch-records", "1")
    pipeline.wipe_state()
    # Each fetch brings one journal record, and the broker holds it for a tenth of a second.
    slow = ["max.partition.fetch.bytes=1", "fetch.min.bytes=100000", "fetch.wait.max.ms=100"]
    stage = pipeline.start(*(f"-X{each}" for each in slow))
    stage.wait_log("restoring from the journal's earliest offset")
    stage.wait_log(r"restoring: \d+% .* about \d+ s left")


def test_secrets_stay_out_of_the_log(pipeline, tmp_path):
    pipeline.create_topics()
    properties = tmp_path / "client.properties"
    properties.write_text("sasl.username=stage\nsasl.password=from-the-file\n")
    pipeline.send([order(1)])
    flags = ["-F", properties, "-X", "ssl.key.password=from-the-flag", "-X", "debug=conf"]
    good = pipeline.drain(*flags)
    properties.write_text("sasl.password from-the-file\n")
    bad = pipeline.start(*flags)
    assert bad.wait_exit() == WRONG_USAGE
    assert "from-the-" not in good.log + bad.log
