"""Disks that are lost, old, damaged or full; hung gateways; and state that must stay bounded."""

import contextlib
import math
import resource
import shutil
import signal
from pathlib import Path

import pytest
from confluent_kafka import KafkaException

from harness import HOUR_MS, binary, now_ms, order, wait_for
from tools import run_tool


def load(pipeline, **flags):
    return run_tool("load", brokers=pipeline.bootstrap, topics=pipeline.inputs, **flags)


def assert_exact(pipeline, orders):
    topics = {"input": pipeline.inputs, "engine": pipeline.engine, "verdicts": pipeline.verdicts}
    report = run_tool("oracle", brokers=pipeline.bootstrap, **topics)
    assert (report["findings"], report["engine"]) == (0, orders)


def test_a_disk_is_wiped_while_the_old_owners_transaction_is_open(pipeline):
    pipeline.create_topics()
    pipeline.send(map(order, range(5)))
    pipeline.drain()
    pipeline.send(map(order, range(10)))
    stage = pipeline.start(fault="journaled:1:kill")
    stage.wait_fault()
    assert stage.wait_exit() == -signal.SIGKILL
    assert len(pipeline.kafka.read(pipeline.engine, committed=False)) == 10
    assert len(pipeline.kafka.read(pipeline.engine, settled=False)) == 5
    pipeline.wipe_state()
    pipeline.send(map(order, range(10)))
    pipeline.drain()
    expected = ["accepted"] * 5 + ["duplicate"] * 5 + ["accepted"] * 5 + ["duplicate"] * 10
    assert pipeline.outcomes() == expected


def test_an_old_copy_of_the_disk_comes_back(pipeline, tmp_path):
    pipeline.create_topics()
    pipeline.send([order("old")])
    pipeline.drain()
    shutil.copytree(pipeline.state_dir(), tmp_path / "backup")
    pipeline.send([order("new")])
    pipeline.drain()
    pipeline.wipe_state()
    (tmp_path / "backup").rename(pipeline.state_dir())
    pipeline.send([order("old"), order("new"), order("newer")])
    pipeline.drain()
    assert pipeline.outcomes() == ["accepted", "accepted", "duplicate", "duplicate", "accepted"]


@pytest.mark.parametrize("damage", ["overwritten", "cut short", "deleted"])
def test_a_damaged_table_file_is_restored_from_the_journal(pipeline, damage):
    pipeline.create_topics()
    sent = load(pipeline, records=20_000)
    pipeline.drain()
    table = max(pipeline.state_dir().rglob("*.sst"), key=lambda path: path.stat().st_size)
    content = table.read_bytes()
    middle = len(content) // 2
    table.unlink()
    if damage == "overwritten":
        table.write_bytes(content[:middle] + b"\xaa" * 64 + content[middle + 64 :])
    elif damage == "cut short":
        table.write_bytes(content[:middle])
    load(pipeline, records=20_000)
    assert pipeline.drain().lines("(?i)corrupt|damaged")
    assert_exact(pipeline, sent["orders"])


def test_a_full_disk_is_named_and_a_restart_is_exact(pipeline):
    """A limit on the size of files fails writes as a full disk does, and needs no privilege."""
    pipeline.create_topics()
    without_signal = ["--ignore-signal=XFSZ", binary(), *pipeline.arguments()]
    stage = pipeline.spawn([*without_signal, "--state-dir", pipeline.state_dir()], program="env")
    stage.wait_owning()
    resource.prlimit(stage.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    sent = load(pipeline, records=20_000)
    assert stage.wait_exit() == 1
    assert stage.lines(f"{pipeline.state_dir()}.*File too large")
    pipeline.drain()
    assert_exact(pipeline, sent["orders"])


def test_a_hung_gateway_holds_up_only_its_partition_and_its_retries_are_caught(pipeline):
    pipeline.create_topics(2)
    pipeline.flags += ["--window", "1h", "--grace", "10m"]
    start_ms = now_ms() - 12 * HOUR_MS
    pipeline.send([order("x", timestamp_ms=start_ms)])
    gateway = pipeline.kafka.begin_transaction()
    held = [order(name, partition=1, timestamp_ms=start_ms + 1000) for name in "xy"]
    held = pipeline.kafka.produce(pipeline.orders, held, gateway)
    stage = pipeline.start()
    # The other partition runs many windows ahead, which would expire x if nothing held it.
    for step in range(1, 6):
        stamp_ms = start_ms + step * 2 * HOUR_MS
        pipeline.send(order(f"{step}-{n}", timestamp_ms=stamp_ms) for n in range(250))
        pipeline.wait_decided()
    assert pipeline.outcomes() == ["accepted"] * 1251

    gateway.commit_transaction()
    pipeline.sent += held
    pipeline.wait_decided()
    assert pipeline.outcomes()[-2:] == ["duplicate", "accepted"]
    assert stage.terminate() == 0


def memory_bytes(stage):
    status = Path(f"/proc/{stage.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def disk_bytes(pipeline):
    total = 0
    for table in pipeline.state_dir().rglob("*.sst"):
        with contextlib.suppress(FileNotFoundError):
            total += table.stat().st_size
    return total


def journal_bytes(pipeline):
    """Infinite if a trim overtakes the reading."""
    try:
        return sum(len(record.value) for record in pipeline.kafka.read(pipeline.journal))
    except KafkaException:
        return math.inf


def test_disk_memory_and_journal_level_off_over_ten_windows(pipeline):
    records = 30_000
    pipeline.create_topics()
    pipeline.flags += ["--window", "1h", "--grace", "5m"]
    clock = {"start_ms": now_ms() - 12 * HOUR_MS, "step_us": HOUR_MS * 1000 // records}
    stage = pipeline.start("--memory", "16MiB", "--batch-records", "5000")
    orders, memory = 0, []
    for window in range(10):
        sent = load(pipeline, first=window * records, records=records, retry_percent=5, **clock)
        orders += sent["orders"]
        wanted = {(pipeline.orders, 0): (window + 1) * records}
        wait_for(lambda wanted=wanted: pipeline.kafka.group_offsets(pipeline.app) == wanted)
        memory.append(memory_bytes(stage))
        if window == 0:
            one_window_bytes = journal_bytes(pipeline)
    wait_for(lambda: journal_bytes(pipeline) < 2 * one_window_bytes, "a trimmed journal")
    wait_for(lambda: 0 < disk_bytes(pipeline) < 4 * one_window_bytes, "expired keys to go")
    assert min(memory[7:]) < 1.25 * max(memory[:4])
    assert stage.terminate() == 0
    assert_exact(pipeline, orders)
