"""Tests wait for conditions, never for time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it is set for the slowest machine.
TIMEOUT_S = 90.0


def wait_for(
    condition: Callable[[], T | None], what: str = "a condition", timeout_s: float = TIMEOUT_S
) -> T:
    """Return the first true value of `condition`, or fail naming `what`."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)
    return value
