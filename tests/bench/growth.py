"""How CPU, pauses, memory and disk go as keys and partitions grow."""

import signal
import time

from bench.deployment import Deployment, cpu_s, memory_mib, memory_target_mib, stop_cleanly
from bench.results import print_row
from bench.rig import Rig
from harness import now_ms, wait_for
from tools import Tool

IDLE_S = 2.0
WINDOWS = 10
WINDOW_MS = 3600 * 1000


def _wait_read(oracle: Tool, records: int) -> None:
    def has_read() -> bool:
        progress = oracle.latest()
        return bool(progress["input"] == records <= progress["engine"] + progress["verdicts"])

    wait_for(has_read, "the oracle to catch up", timeout_s=600)


def _ends(deployment: Deployment) -> dict[str, list[int]]:
    topics = (deployment.live, deployment.engine, deployment.verdicts)
    return {topic: deployment.kafka.end_offsets(topic) for topic in topics}


def _trim(deployment: Deployment, ends: dict[str, list[int]]) -> None:
    for topic, offsets in ends.items():
        for partition, offset in enumerate(offsets):
            # A reader may not yet have stepped over the transaction markers at the end.
            deployment.kafka.delete_records(topic, partition, max(offset - 100, 0))


def scale(rig: Rig) -> None:
    """CPU an order, pauses, memory and disk from 10 to 100 million keys, in one process."""
    step_records = rig.sizes.records
    steps = []
    with rig.deploy("ours") as deployment:
        stage = deployment.start()
        stage.wait_owning()
        print_row("keys", ["orders/s", "CPU us", "peak MiB", "disk B/key"])
        with Tool("oracle", live=True, progress_ms=200, **deployment.oracle_flags()) as oracle:
            for _ in range(rig.sizes.scale_steps):
                # The oracle reads the last step while the next is loaded, and is stopped while the
                # stage works. CPU counts from before the load, to include trailing compactions.
                began_cpu_s, ends = cpu_s(stage), _ends(deployment)
                with deployment.feed(step_records, held=True):
                    _wait_read(oracle, deployment.records)
                    _trim(deployment, ends)
                    oracle.process.send_signal(signal.SIGSTOP)
                speed = deployment.measure(stage)
                step = {
                    "orders_per_s": speed.orders_per_s,
                    "cpu_us": (cpu_s(stage) - began_cpu_s) / step_records * 1e6,
                    "peak_mib": speed.peak_mib,
                    "disk_bytes_per_key": deployment.state_bytes() / deployment.keys,
                }
                oracle.process.send_signal(signal.SIGCONT)
                print_row(f"{deployment.keys:,}", list(step.values()))
                steps.append({"keys": deployment.keys, **step})
                rig.results.keep("scale_steps", steps)
            summary = stop_cleanly(stage)
            deployment.check(oracle.stop(timeout_s=None))

    add, last = rig.results.add, steps[-1]
    ratio = last["cpu_us"] / steps[0]["cpu_us"]
    add("ratio_scale_cpu", ratio, "CPU an order, last step over first", at_most=1.25)
    pause_ms = float(summary["slowest_apply_ms"])
    add("slowest_apply_ms", pause_ms, "longest pause in the store, ms", at_most=100)
    add("slowest_turn_ms", float(summary["slowest_turn_ms"]), "slowest batch, broker included, ms")
    target_mib = memory_target_mib(deployment.keys)
    add("scale_peak_mib", last["peak_mib"], "peak memory, MiB", at_most=target_mib)


def memory(rig: Rig) -> None:
    """Memory when idle and empty, and under load, with 1 and with 64 partitions."""
    for partitions in (1, 64):
        with rig.deploy("ours", partitions=partitions) as deployment:
            stage = deployment.start()
            stage.wait_owning()
            time.sleep(IDLE_S)
            idle_mib = memory_mib(stage, peak=False)
            deployment.backlog(rig.sizes.burst // 2)
            deployment.drain()
            peak_mib = memory_mib(stage, peak=True)
            target_mib = memory_target_mib(deployment.keys)
        name, label = f"{partitions}_partitions", f"{partitions} partition(s)"
        rig.results.add(f"idle_mib_{name}", idle_mib, f"{label}: idle, MiB", at_most=64)
        rig.results.add(f"peak_mib_{name}", peak_mib, f"{label}: peak, MiB", at_most=target_mib)


def _ten_windows(rig: Rig) -> list[float]:
    """The state directory's size after each window of synthetic time, in MiB."""
    records = rig.sizes.burst // 4
    clock = {"start_ms": now_ms() - WINDOWS * WINDOW_MS, "step_us": WINDOW_MS * 1000 // records}
    sizes_mib = []
    with rig.deploy("ours") as deployment:
        stage = deployment.start("--window", "1h", "--grace", "5m")
        stage.wait_owning()
        for _ in range(WINDOWS):
            deployment.backlog(records, retry_distance_max=records // 10, **clock)
            deployment.drain()
            sizes_mib.append(deployment.state_bytes() / 2**20)
        pause_ms = float(stop_cleanly(stage)["slowest_apply_ms"])
        deployment.check()
    label = "longest pause in the store while expiring, ms"
    rig.results.add("expiry_slowest_apply_ms", pause_ms, label, at_most=100)
    return sizes_mib


def disk(rig: Rig) -> None:
    """Bytes on disk for a key, and whether the state levels off over ten windows."""
    deployment = rig.warm("ours").deployment
    per_key = deployment.state_bytes() / deployment.keys
    rig.results.add("disk_bytes_per_key", per_key, "disk, bytes a key", at_most=80)

    sizes_mib = _ten_windows(rig)
    rig.results.keep("window_sizes_mib", sizes_mib)
    print("  MiB after each window: " + " ".join(f"{size:.0f}" for size in sizes_mib))
    # With no expiry this would be 2.
    ratio = max(sizes_mib[5:]) / max(sizes_mib[:5])
    rig.results.add("ratio_window_disk", ratio, "disk, windows 6-10 over 1-5", at_most=1.25)
