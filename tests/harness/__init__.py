"""What black-box tests share: a real Kafka, the stage as a process, and waiting for conditions."""

from harness.cluster import LocalCluster
from harness.kafka import HOUR_MS, MINUTE_MS, Kafka, Record, now_ms, order
from harness.pipeline import Pipeline
from harness.stage import NEEDS_OPERATOR, ROOT, Stage, binary, run_cli
from harness.waiting import wait_for

__all__ = [
    "HOUR_MS",
    "MINUTE_MS",
    "NEEDS_OPERATOR",
    "ROOT",
    "Kafka",
    "LocalCluster",
    "Pipeline",
    "Record",
    "Stage",
    "binary",
    "now_ms",
    "order",
    "run_cli",
    "wait_for",
]
