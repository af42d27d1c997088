"""Waiting on other processes."""

import time

# Generous, because it only matters when a test fails.
PATIENCE = 30.0


def wait_until(condition, what="", timeout=PATIENCE):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what or condition}"
        time.sleep(0.02)
    return result
