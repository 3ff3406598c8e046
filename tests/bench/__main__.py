"""Measure order-dedup on a local Kafka. Exits 1 if a scenario fails or the oracle has a finding;
a missed target is only reported. Run it on a machine that is doing nothing else."""

import argparse
import json
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from bench import chart, growth, latency, recovery, throughput
from bench.results import Results, machine
from bench.rig import Rig, Sizes
from harness import ROOT

# In running order. Those that add keys to the shared deployment come after those that count them.
SCENARIOS: dict[str, Callable[[Rig], None]] = {
    scenario.__name__: scenario
    for scenario in (
        throughput.throughput,
        latency.latency,
        growth.disk,
        recovery.restart,
        recovery.failover,
        throughput.storms,
        throughput.queries,
        throughput.rules,
        throughput.shards,
        growth.memory,
        growth.scale,
    )
}
FULL = Sizes(10_000_000, rounds=3, scale_steps=11, latency_s=8, commit_intervals_ms=(5, 10, 25))
QUICK = Sizes(3_000_000, rounds=1, scale_steps=3, latency_s=5, commit_intervals_ms=(10, 25))
QUICK_SCENARIOS = ["throughput", "latency"]
RECORDS_MIN = 500_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="scenarios:\n"
        + "\n".join(f"  {name:<12}{run.__doc__}" for name, run in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    add("--quick", action="store_true", help="one round of 3M; by default throughput and latency")
    add("--json", action="store_true", help="end with one line that holds every figure")
    add("--records", type=int, help="size of the main input; the others follow from it")
    add("--rounds", type=int, help="how often each comparison is repeated")
    add("--scale-steps", type=int, help="how many times `scale` sends the main input's size")
    add("--without", nargs="+", default=[], choices=["floor", "streams", "quix"])
    add("--dir", type=Path, help="where topics and state go (default: the temporary directory)")
    results = ROOT / "build" / "bench.json"
    add("--results", type=Path, default=results, help="where to save (default: build/bench.json)")
    add("--chart", type=Path, metavar="SVG", help="measure nothing: draw the saved results")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is called {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    if arguments.records is not None and arguments.records < RECORDS_MIN:
        parser.error(f"--records must be at least {RECORDS_MIN}: fewer are gone too soon to time")
    if arguments.chart and not arguments.results.exists():
        parser.error(f"there are no results in {arguments.results}: run the benchmark first")
    return arguments


def attempt(name: str, step: Callable[[], None]) -> bool:
    """A scenario that fails does not cost the others their turn."""
    print(f"\n{name}")
    began_s = time.monotonic()
    try:
        step()
    except Exception:
        traceback.print_exc(file=sys.stdout)
        return False
    finally:
        print(f"  ({time.monotonic() - began_s:.0f} s)")
    return True


def run(rig: Rig, names: list[str]) -> list[str]:
    """Return what failed."""
    failed = []
    for name in names:
        rig.results.begin(name, **asdict(rig.sizes))
        if not attempt(f"{name}: {SCENARIOS[name].__doc__}", partial(SCENARIOS[name], rig)):
            failed.append(name)
            rig.discard_warm()
    if rig.warm_deployments and not attempt("oracle, on the shared deployments", rig.check_warm):
        failed.append("oracle")
    return failed


def main() -> int:
    arguments = parse_arguments()
    if arguments.chart:
        arguments.chart.write_text(chart.draw(json.loads(arguments.results.read_text())))
        return 0
    given = {name: getattr(arguments, name) for name in ("records", "rounds", "scale_steps")}
    sizes = replace(QUICK if arguments.quick else FULL, **{k: v for k, v in given.items() if v})
    wanted = arguments.scenarios or (QUICK_SCENARIOS if arguments.quick else SCENARIOS)
    results = Results(arguments.results)

    print(f"{machine()}; {sizes.records:,} records, {sizes.rounds} round(s)")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as cleanup:
        scratch = tempfile.TemporaryDirectory(prefix="order-dedup-bench-", dir=arguments.dir)
        directory = Path(cleanup.enter_context(scratch)).resolve()
        rig = Rig(sizes, results, directory, cleanup, arguments.without)
        failed = run(rig, [name for name in SCENARIOS if name in wanted])

    print(f"\nsaved in {results.path}")
    for line in [f"missed: {each}" for each in results.missed] + [f"FAILED: {f}" for f in failed]:
        print(line)
    if arguments.json:
        print(json.dumps({**results.figures, "failed": failed}))
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
