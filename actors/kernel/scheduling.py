"""A process's standing with the operating system's scheduler. Each change is made where it is allowed."""

import asyncio
import ctypes
import os
import platform
import time
from contextlib import suppress
from pathlib import Path

# Above this share of a core, running first would starve the process that takes our results.
MOST_URGENT_SHARE = 0.25
REVIEW_EVERY = 2.0
_IOPRIO_SET = {"x86_64": 251, "aarch64": 30, "armv7l": 314, "armv6l": 314, "riscv64": 30}
_IO_IDLE_CLASS = 3 << 13


async def run_first_while_light() -> None:
    """Niceness is not enough: a busy neighbour still keeps its core until the next tick, 4 ms away."""
    with suppress(PermissionError):
        is_light = True
        while True:
            policy = os.SCHED_RR if is_light else os.SCHED_OTHER
            os.sched_setscheduler(0, policy | os.SCHED_RESET_ON_FORK, os.sched_param(int(is_light)))
            used, began = time.process_time(), time.monotonic()
            await asyncio.sleep(REVIEW_EVERY)
            is_light = time.process_time() - used < MOST_URGENT_SHARE * (time.monotonic() - began)


def run_last() -> None:
    """Takes only the processor and disk time that nobody else wants, and is the first killed for memory."""
    os.nice(19)
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    if call := _IOPRIO_SET.get(platform.machine()):
        ctypes.CDLL(None).syscall(call, 1, 0, _IO_IDLE_CLASS)
