"""Latency from an order's intended send time to a `read_committed` reader, at a fixed rate."""

import time
from collections import defaultdict
from statistics import median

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


def _record(rig: Rig, name: str, label: str, reports: list[Report]) -> float:
    """Return the median p99."""
    medians = {each: median(report[each] for report in reports) for each in PERCENTILES}
    print_row(f"median, {label}", list(medians.values()))
    for each, value in medians.items():
        rig.results.keep(f"{name}_{each}", value)
    rig.results.keep(f"{name}_p99_ms_rounds", [report["p99_ms"] for report in reports])
    return float(medians["p99_ms"])


def latency(rig: Rig) -> None:
    """Percentiles at 10,000 orders a second beside Kafka Streams, and at half of our peak rate."""
    peak = rig.results.figures.get("ours_orders_per_s") or rig.warm("ours").speed.orders_per_s
    half_peak = int(peak / 2)
    rig.results.keep("half_peak_orders_per_s", half_peak)
    intervals_ms = () if "streams" in rig.left_out else rig.sizes.commit_intervals_ms
    labels = {"ours": "order-dedup", "half_peak": f"order-dedup, {half_peak:,}/s"}
    labels |= {f"streams_{each}ms": f"Kafka Streams, {each} ms" for each in intervals_ms}
    rounds: dict[str, list[Report]] = defaultdict(list)

    def add(name: str, report: Report) -> None:
        rounds[name].append(report)
        label = f"round {len(rounds[name])}, {labels[name]}"
        print_row(label, [report[each] for each in PERCENTILES])

    print_row("", ["p50 ms", "p99 ms", "p99.9 ms"])
    for number in range(rig.sizes.rounds):
        # The very first run warms the broker for everyone.
        add("ours", _ours(rig, RATE, SETTLE_S if number else BROKER_SETTLE_S, rig.sizes.latency_s))
        add("half_peak", _ours(rig, half_peak, SETTLE_S, rig.sizes.latency_s / 2))
        for interval_ms in intervals_ms:
            add(f"streams_{interval_ms}ms", _streams(rig, interval_ms))

    p99_ms = {name: _record(rig, name, labels[name], reports) for name, reports in rounds.items()}
    if intervals_ms:
        best_ms = min(p99_ms[f"streams_{each}ms"] for each in intervals_ms)
        rig.results.keep("streams_p99_ms", best_ms)
        label = "p99, over Kafka Streams at its best interval"
        rig.results.add("ratio_streams_p99", p99_ms["ours"] / best_ms, label, at_most=0.5)
