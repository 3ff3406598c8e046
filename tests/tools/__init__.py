"""The C tools of this folder as processes. They are built beside the program under test."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from harness import binary, wait_for
from harness.waiting import TIMEOUT_S

Report = dict[str, Any]
Flag = str | int | bool | Sequence[str]


class Tool:
    """A running `order-NAME`, whose flags are keywords: `retry_percent=90`, `live=True`.

    Leaving a `with` block kills it.
    """

    def __init__(self, name: str, **flags: Flag) -> None:
        self.name = f"order-{name}"
        command = [str(binary().with_name(self.name))]
        for flag, value in flags.items():
            if value is not False:
                command.append("--" + flag.replace("_", "-"))
            if not isinstance(value, bool):
                command.append(str(value) if isinstance(value, str | int) else ",".join(value))
        self._directory = tempfile.TemporaryDirectory(prefix=f"{self.name}-")
        self._stdout = Path(self._directory.name, "stdout")
        self._stderr = Path(self._directory.name, "stderr")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(command, stdout=stdout, stderr=stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._directory.cleanup()

    @property
    def log(self) -> str:
        return self._stderr.read_text(errors="replace")

    def latest(self) -> Report:
        """The last whole line printed. Waits for the first, which an oracle prints when ready."""

        def last_line() -> list[str]:
            ended = self.process.poll() is not None
            lines = self._stdout.read_text().split("\n")[-2:-1]
            assert lines or not ended, f"{self.name} failed: {self.log}"
            return lines

        report: Report = json.loads(wait_for(last_line, f"a line from {self.name}")[0])
        return report

    def wait(self, timeout_s: float | None = TIMEOUT_S) -> Report:
        """The final report. An oracle's findings are in it; any other failure is raised."""
        status = self.process.wait(timeout_s)
        assert status in (0, 1), f"{self.name} ended with {status}: {self.log}"
        report = self.latest()
        assert status == bool(report.get("findings")), f"{self.name} failed: {self.log}"
        return report

    def stop(self, timeout_s: float | None = TIMEOUT_S) -> Report:
        """Ask for the final report with SIGTERM."""
        self.process.terminate()
        return self.wait(timeout_s)


def run_tool(name: str, **flags: Flag) -> Report:
    """Run a tool to its end, however long its work takes. Each has time limits of its own."""
    with Tool(name, **flags) as tool:
        return tool.wait(None)
