"""What scenarios share: the broker, loaded topics, and deployments that already hold keys."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.deployment import NAMES, PARTITIONS, TOPIC_CONFIG, Contender, Deployment, Orders, Speed
from bench.relay import HOST, Relay
from bench.results import Results
from harness import Kafka, LocalCluster, now_ms
from tools import run_tool

HISTORY_MS = 6 * 3600 * 1000

# Group and transaction timers are Kafka's own, but for the wait of an empty group.
BROKER_OPTIONS = [
    *("--full-speed", "--stock-groups", "--heap", "2g"),
    *("--set", "group.initial.rebalance.delay.ms=0"),
    *("--set", "log.retention.check.interval.ms=2000"),
    *("--set", "log.segment.delete.delay.ms=0"),
]


@dataclass(frozen=True)
class Sizes:
    records: int  # of the main input, and of each step of `scale`
    rounds: int
    scale_steps: int
    latency_s: float
    commit_intervals_ms: tuple[int, ...]  # that Kafka Streams is tried at

    @property
    def burst(self) -> int:
        """For comparisons of the stage with itself, which need only a few seconds."""
        return max(self.records // 5, 300_000)

    @property
    def quix_records(self) -> int:
        return max(self.records // 100, 50_000)


@dataclass(frozen=True)
class Warm:
    """A stopped deployment that has decided the main input, and how it did."""

    deployment: Deployment
    speed: Speed


class Rig:
    """Everything it starts or creates is ended by `cleanup`."""

    def __init__(
        self,
        sizes: Sizes,
        results: Results,
        directory: Path,
        cleanup: ExitStack,
        left_out: Sequence[Contender],
    ) -> None:
        self.left_out = left_out
        self.sizes = sizes
        self.results = results
        self.directory = directory
        self.cleanup = cleanup
        self.warm_deployments: dict[Contender, Warm] = {}
        self._orders: dict[int, Orders] = {}

        # Only an instance whose network is to be cut goes through the relay.
        self.relay = cleanup.enter_context(Relay())
        options = [*BROKER_OPTIONS, "--advertise", str(self.relay.port)]
        cluster = cleanup.enter_context(LocalCluster(directory / "kafka", *options))
        self.relay.target_port = cluster.ports()[0]
        self.bootstrap = f"{HOST}:{cluster.ports('DIRECT')[0]}"
        self.kafka = Kafka(self.bootstrap, {"log_level": 0})

    def orders(self, records: int) -> Orders:
        """A topic keyed by order id, with 10% retries and timestamps over the past six hours."""
        if records not in self._orders:
            topic = self.kafka.create_topic(f"orders-{records}", PARTITIONS, TOPIC_CONFIG)
            report = run_tool(
                "load",
                brokers=self.bootstrap,
                topics=topic,
                records=records,
                partition_by="id",
                start_ms=now_ms() - HISTORY_MS,
                step_us=HISTORY_MS * 1000 // records,
            )
            self._orders[records] = Orders(topic, records, report["orders"])
        return self._orders[records]

    def deploy(
        self, contender: Contender, records: int = 0, partitions: int = PARTITIONS
    ) -> Deployment:
        """For a `with` block. `records` are waiting for it, in a shared topic."""
        base = self.orders(records) if records else None
        return Deployment(contender, self.bootstrap, self.directory, base, partitions)

    def warm(self, contender: Contender) -> Warm:
        """Scenarios leave it drained. The oracle judges it once, after the last of them."""
        if contender not in self.warm_deployments:
            deployment = self.cleanup.enter_context(self.deploy(contender, self.sizes.records))
            stage = deployment.start()
            self.warm_deployments[contender] = Warm(deployment, deployment.measure(stage))
            stage.terminate()
        self.warm_deployments[contender].deployment.kill_all()
        return self.warm_deployments[contender]

    def check_warm(self) -> None:
        for contender, warm in self.warm_deployments.items():
            warm.deployment.check()
            print(f"  {NAMES[contender]}: no finding in {warm.deployment.records:,} records")

    def discard_warm(self) -> None:
        """After a failure they may be in any state, so the next scenario makes its own."""
        for warm in self.warm_deployments.values():
            warm.deployment.print_logs()
            warm.deployment.kill_all()
        self.warm_deployments.clear()
