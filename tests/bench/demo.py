"""Send a retry storm through order-dedup on a local Kafka, and kill it with -9 in the middle."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from harness import Kafka, LocalCluster, Pipeline, wait_for
from tools import Report, Tool

RECORDS = 300_000
RATE = 50_000
RETRY_PERCENT = 50


def storm(pipeline: Pipeline) -> Report:
    pipeline.create_topics(partitions=6)
    pipeline.add_input("more-orders", partitions=6)
    stage = pipeline.start()
    stage.wait_owning()
    brokers, inputs = pipeline.bootstrap, pipeline.inputs
    with Tool(
        "oracle",
        brokers=brokers,
        input=inputs,
        engine=pipeline.engine,
        verdicts=pipeline.verdicts,
        live=True,
        progress_ms=50,
    ) as oracle:

        def decided() -> int:
            progress = oracle.latest()
            return int(progress["engine"] + progress["verdicts"])

        print(f"sending {RECORDS:,} records, about half of them retries, over 12 partitions")
        with Tool(
            "load",
            brokers=brokers,
            topics=inputs,
            records=RECORDS,
            rate=RATE,
            retry_percent=RETRY_PERCENT,
        ) as load:
            wait_for(lambda: decided() >= RECORDS // 3, "a third of the records")
            stage.kill()
            print(f"kill -9 after about {decided():,} records; starting the stage again")
            stage = pipeline.start()
            load.wait()
        wait_for(lambda: decided() >= RECORDS, "the last record")
        assert stage.terminate() == 0, stage.log
        report = oracle.stop()
        print(oracle.log, end="")
    return report


def print_report(report: Report) -> None:
    print("\nAs an independent read_committed consumer saw it:\n")
    for name, label in [
        ("input", "records went in"),
        ("orders", "distinct orders were among them"),
        ("engine", "reached the engine"),
        ("duplicate", "were turned away as duplicates, each with a reason"),
        ("doubled", "doubled"),
        ("missing", "missing"),
        ("altered", "altered"),
        ("reordered", "reordered"),
    ]:
        print(f"{report[name]:>11,}  {label}")
    print("\nFAILED" if report["findings"] else "\nEvery order reached the engine exactly once.")


def main() -> int:
    argparse.ArgumentParser(prog="scripts/demo", description=__doc__).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("starting a local Kafka")
    with (
        tempfile.TemporaryDirectory(prefix="order-dedup-demo-") as directory,
        LocalCluster(Path(directory, "kafka")) as cluster,
    ):
        pipeline = Pipeline(Kafka(cluster.bootstrap, {"log_level": 0}), Path(directory))
        try:
            report = storm(pipeline)
        except AssertionError:
            pipeline.close()  # shows the stage's logs
            raise
        finally:
            for stage in pipeline.stages:
                stage.kill()
    print_report(report)
    return 1 if report["findings"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
