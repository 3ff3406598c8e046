"""Latency from an order's intended send time to a `read_committed` reader, at a fixed rate."""

import time

from bench import peers
from bench.deployment import Deployment
from bench.results import print_row
from bench.rig import Rig
from tools import Report

RATE = 10_000
SETTLE_S = 1.0
# For the JIT: a backlog for the path of each record, then the real rate for that of each commit.
JVM_WARM_UP_RECORDS = 300_000
JVM_SETTLE_S = 10.0
# The broker is a JVM too, and a backlog makes too few commits to warm its commit path.
BROKER_SETTLE_S = 25.0
PERCENTILES = ["p50_ms", "p99_ms", "p999_ms"]


def _offer(deployment: Deployment, rate: int, settle_s: float, measure_s: float) -> Report:
    """The reader joins once the load has run for `settle_s`, and stays for the last order."""
    with deployment.feed(int(rate * (settle_s + measure_s)), rate=rate) as load:
        time.sleep(settle_s)
        with deployment.reader() as reader:
            load.wait()
            deployment.drain()
            time.sleep(0.2)
            report = reader.stop()
    assert report["engine"] > rate * measure_s / 2, f"the reader saw too little: {report}"
    deployment.kill_all()
    deployment.check()
    return report


def _ours(rig: Rig, rate: int, settle_s: float, measure_s: float) -> Report:
    with rig.deploy("ours") as deployment:
        deployment.start().wait_owning()
        return _offer(deployment, rate, settle_s, measure_s)


def _streams(rig: Rig, commit_interval_ms: int) -> Report:
    with rig.deploy("streams") as deployment:
        settings = {**peers.STREAMS_FOR_LATENCY, "commit.interval.ms": commit_interval_ms}
        deployment.start(streams=settings)
        deployment.backlog(JVM_WARM_UP_RECORDS)
        deployment.drain()
        return _offer(deployment, RATE, JVM_SETTLE_S, rig.sizes.latency_s)


def _record(rig: Rig, name: str, label: str, report: Report) -> float:
    print_row(label, [report[each] for each in PERCENTILES])
    for each in PERCENTILES:
        rig.results.keep(f"{name}_{each}", report[each])
    return float(report["p99_ms"])


def latency(rig: Rig) -> None:
    """Percentiles at 10,000 orders a second beside Kafka Streams, and at half of our peak rate."""
    peak = rig.results.figures.get("ours_orders_per_s") or rig.warm("ours").speed.orders_per_s
    half_peak = int(peak / 2)
    rig.results.keep("half_peak_orders_per_s", half_peak)
    print_row("", ["p50 ms", "p99 ms", "p99.9 ms"])
    # This goes first, and warms the broker for everyone.
    report = _ours(rig, RATE, BROKER_SETTLE_S, rig.sizes.latency_s)
    ours_ms = _record(rig, "ours", f"order-dedup at {RATE:,}/s", report)
    report = _ours(rig, half_peak, SETTLE_S, rig.sizes.latency_s / 2)
    _record(rig, "half_peak", f"order-dedup at {half_peak:,}/s", report)
    if "streams" in rig.left_out:
        return

    streams_ms = {}
    for interval_ms in rig.sizes.commit_intervals_ms:
        label = f"Kafka Streams, commit every {interval_ms} ms"
        report = _streams(rig, interval_ms)
        streams_ms[interval_ms] = _record(rig, f"streams_{interval_ms}ms", label, report)
    best_ms = min(streams_ms.values())
    rig.results.keep("streams_p99_ms", best_ms)
    label = "p99, over Kafka Streams at its best interval"
    rig.results.add("ratio_streams_p99", ours_ms / best_ms, label, at_most=0.5)
