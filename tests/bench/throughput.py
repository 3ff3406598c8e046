"""Orders a second and CPU an order, on a backlog."""

import socket
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

from bench.deployment import NAMES, Contender, Speed, median_speed, memory_target_mib
from bench.relay import HOST
from bench.results import print_row
from bench.rig import Rig
from harness import ROOT
from tools import Tool

QUERY_RATE = 2000
HANGING_CLIENTS = 200


def _run_once(
    rig: Rig, contender: Contender, records: int, flags: Sequence[str] = (), *, check: bool = True
) -> Speed:
    with rig.deploy(contender, records) as deployment:
        stage = deployment.start(*flags)
        speed = deployment.measure(stage)
        stage.terminate()
        if check:
            deployment.check()
    return speed


def _print_speed(label: str, speed: Speed) -> None:
    print_row(label, [speed.orders_per_s, speed.cpu_us, speed.peak_mib])


def _race(rig: Rig, contenders: Sequence[Contender]) -> dict[Contender, Speed]:
    """Contenders take turns, so that a slow spell of the machine is shared between them."""
    rounds: dict[Contender, list[Speed]] = defaultdict(list)
    print_row("", ["orders/s", "CPU us", "peak MiB"])
    for number in range(1, rig.sizes.rounds + 1):
        for contender in contenders:
            kept = contender in ("ours", "streams") and contender not in rig.warm_deployments
            if kept and number == rig.sizes.rounds:
                speed = rig.warm(contender).speed
            else:
                records = rig.sizes.quix_records if contender == "quix" else rig.sizes.records
                speed = _run_once(rig, contender, records)
            rounds[contender].append(speed)
            _print_speed(f"round {number}, {NAMES[contender]}", speed)
            rig.results.keep(f"{contender}_rounds", [asdict(each) for each in rounds[contender]])

    medians = {contender: median_speed(speeds) for contender, speeds in rounds.items()}
    for contender, speed in medians.items():
        _print_speed(f"median, {NAMES[contender]}", speed)
        for name, value in asdict(speed).items():
            rig.results.keep(f"{contender}_{name}", value)
    return medians


def throughput(rig: Rig) -> None:
    """Orders a second and CPU an order, beside a plain copy, Kafka Streams and Quix Streams."""
    contenders = [each for each in NAMES if each not in rig.left_out]
    speeds = _race(rig, contenders)
    ours = speeds["ours"]
    targets: dict[Contender, tuple[float, float]] = {"floor": (0.6, 2.2), "streams": (10, 0.1)}
    for other in contenders[1:]:
        rate_min, cpu_max = targets.get(other, (None, None))
        rig.results.add(
            f"ratio_{other}_throughput",
            ours.orders_per_s / speeds[other].orders_per_s,
            f"orders a second, over {NAMES[other]}",
            at_least=rate_min,
        )
        cpu = ours.cpu_us / speeds[other].cpu_us
        label = f"CPU an order, over {NAMES[other]}"
        rig.results.add(f"ratio_{other}_cpu", cpu, label, at_most=cpu_max)
    target_mib = memory_target_mib(rig.orders(rig.sizes.records).keys)
    rig.results.add("ours_peak_mib", ours.peak_mib, "peak memory, MiB", at_most=target_mib)


def _compare_with_defaults(rig: Rig, name: str, flags: Sequence[str], cpu_ratio_max: float) -> None:
    plain, varied = [], []
    for number in range(rig.sizes.rounds):
        plain.append(_run_once(rig, "ours", rig.sizes.burst, check=False))
        varied.append(_run_once(rig, "ours", rig.sizes.burst, flags, check=number == 0))
    print_row("", ["orders/s", "CPU us", "peak MiB"])
    for label, speeds in (("defaults", plain), (name, varied)):
        _print_speed(label, median_speed(speeds))
        rig.results.keep(f"{name}_{label}_rounds", [asdict(each) for each in speeds])
    ratio = median_speed(varied).cpu_us / median_speed(plain).cpu_us
    rig.results.add(
        f"ratio_{name}_cpu", ratio, "CPU an order, over the defaults", at_most=cpu_ratio_max
    )


def rules(rig: Rig) -> None:
    """CPU an order with the quick start's rules, against none."""
    settings = ROOT / "schemas" / "examples" / "orders.json"
    _compare_with_defaults(rig, "rules", ["--config", str(settings)], 1.1)


def shards(rig: Rig) -> None:
    """CPU an order with four shards in one process, against one."""
    _compare_with_defaults(rig, "shards", ["--shards", "4"], 1.25)


def storms(rig: Rig) -> None:
    """The rate under 90% retries, and under 10% retries of hours-old orders."""
    deployment = rig.warm("ours").deployment
    stage = deployment.start()
    stage.wait_owning()
    # Retries reach into the first half of the main input, which is three to six hours old.
    records = min(rig.sizes.burst, rig.sizes.records * 2 // 5)

    usual = deployment.measure_backlog(stage, records)
    rig.results.add("storm_usual_orders_per_s", usual.orders_per_s, "orders a second, as usual")
    recent = deployment.measure_backlog(stage, records, retry_percent=90)
    old = deployment.measure_backlog(
        stage,
        records,
        retry_distance_min=deployment.records + records - rig.sizes.records // 2,
        retry_distance_max=deployment.records,
    )
    for name, label, speed in (("storm", "90% retries", recent), ("old", "old retries", old)):
        ratio = speed.orders_per_s / usual.orders_per_s
        rig.results.add(f"ratio_{name}_throughput", ratio, f"{label}, over usual", at_least=0.5)
    stage.terminate()


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _hanging_clients(port: int) -> Iterator[None]:
    """Each sends half a request and then nothing."""
    with ExitStack() as clients:
        for _ in range(HANGING_CLIENTS):
            client = clients.enter_context(socket.socket())
            client.settimeout(0.01)
            # Past the stage's connection limit, clients wait in the kernel or are refused.
            if client.connect_ex((HOST, port)) == 0:
                client.send(b"GET /v1/orders?key=")
        yield


def queries(rig: Rig) -> None:
    """The rate beside 2,000 status queries a second, or clients that hang; the queries' p99."""
    deployment = rig.warm("ours").deployment
    port = _free_port()
    stage = deployment.start("--listen", f"{HOST}:{port}")
    stage.wait_owning()
    records = max(rig.sizes.burst // 2, 300_000)
    speeds: dict[str, list[Speed]] = defaultdict(list)
    answers = []
    for _ in range(rig.sizes.rounds):
        speeds["quiet"].append(deployment.measure_backlog(stage, records))
        with ExitStack() as clients:
            with deployment.feed(records, held=True):
                asker = Tool("ask", port=port, records=rig.sizes.records, rate=QUERY_RATE)
                clients.enter_context(asker)
            speeds["queries"].append(deployment.measure(stage))
            answers.append(asker.stop())
        with ExitStack() as clients:
            with deployment.feed(records, held=True):
                clients.enter_context(_hanging_clients(port))
            speeds["hanging"].append(deployment.measure(stage))
    stage.terminate()

    assert all(each["found"] == each["queries"] > 0 == each["failed"] for each in answers), answers
    print_row("", ["orders/s", "CPU us", "peak MiB"])
    medians = {name: median_speed(each) for name, each in speeds.items()}
    for name, speed in medians.items():
        _print_speed(name, speed)
    for name in ("queries", "hanging"):
        ratio = medians[name].orders_per_s / medians["quiet"].orders_per_s
        rig.results.add(f"ratio_{name}_throughput", ratio, f"{name}, over quiet", at_least=0.9)
    for name in ("p50", "p99"):
        worst_ms = max(each[f"{name}_ms"] for each in answers)
        rig.results.add(f"query_{name}_ms", worst_ms, f"query {name} at peak order rate, ms")
