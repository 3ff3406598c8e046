"""A Kafka cluster of a test's own, for tests that harm brokers or set them up specially."""

import json
import os
import subprocess
from pathlib import Path
from typing import Self

from harness.stage import ROOT


class LocalCluster:
    """Runs `scripts/kafka start OPTIONS` in `directory`. Leaving a `with` block stops it."""

    def __init__(self, directory: Path, *options: str) -> None:
        self.directory = directory
        self.bootstrap = self._script("start", *options).splitlines()[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _script(self, command: str, *options: str) -> str:
        script = ROOT / "scripts" / "kafka"
        return subprocess.check_output(
            [script, command, "--dir", self.directory, *options], text=True
        )

    def ports(self, listener: str = "PLAINTEXT") -> list[int]:
        """The port on which each node really listens, whatever it advertises."""
        cluster = json.loads((self.directory / "cluster.json").read_text())
        return [node[listener] for node in cluster["ports"]]

    def address(self, listener: str) -> str:
        return ",".join(f"127.0.0.1:{port}" for port in self.ports(listener))

    def signal(self, node: int, number: int) -> None:
        """Signal one broker. Nodes count from 1."""
        os.kill(int((self.directory / f"node-{node}" / "pid").read_text()), number)

    def restart(self, *nodes: int) -> None:
        self._script("restart", *map(str, nodes))

    def stop(self) -> None:
        self._script("stop")
