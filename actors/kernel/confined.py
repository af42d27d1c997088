"""A child process with a scrubbed environment and caps on its processor time and memory.

The caps are kept from outside, so they hold while the child is deep in a library, and need no cgroup.
"""

import asyncio
import os
import resource
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fieldhand.actors.kernel.message import AnyRef
from fieldhand.actors.kernel.process import ActorClass, ChildProcess
from fieldhand.actors.kernel.supervisor import Failure

LOOK_EVERY = 0.05
# Processor seconds that may be saved up while idle.
BURST = 0.05
# Address space that is reserved and never touched, such as thread stacks and numerical work buffers.
_UNTOUCHED_BYTES = 128 << 20
_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "JOURNAL_STREAM")
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), resource.getpagesize()


class Caps(NamedTuple):
    # Of all the processors together.
    cpu_percent: float
    memory_bytes: int


class ConfinedProcess(ChildProcess):
    # At idle priority on a busy box, even starting can take minutes.
    missed_pings_before_kill = 150

    def __init__(
        self, actor_class: ActorClass, parent: AnyRef, caps: Caps, on_too_large: Callable[[], None]
    ) -> None:
        super().__init__(actor_class, parent)
        self.environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ONE_THREAD
        self._caps = caps
        self._on_too_large = on_too_large

    async def start(self) -> None:
        await super().start()
        assert self._process
        # A backstop for what grows faster than we look.
        most = self._caps.memory_bytes + _UNTOUCHED_BYTES
        resource.prlimit(self._process.pid, resource.RLIMIT_DATA, (most, most))
        self.spawn(self._keep_caps(self._process.pid))

    async def _keep_caps(self, pid: int) -> None:
        """The process is not reaped before `close`, so its id cannot pass to another meanwhile."""
        time, rate = asyncio.get_running_loop().time, self._caps.cpu_percent / 100 * (os.cpu_count() or 1)
        allowed, looked_at = 0.0, time()
        while True:
            await asyncio.sleep(LOOK_EVERY)
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()  # noqa: ASYNC240 (no disk)
            used, resident = sum(map(int, fields[11:15])) / _TICKS, int(fields[21]) * _PAGE
            if resident > self._caps.memory_bytes:
                self._on_too_large()
                raise Failure(f"its process needed more than {self._caps.memory_bytes >> 20} MB")
            allowed, looked_at = min(allowed + (time() - looked_at) * rate, used + BURST), time()
            if used > allowed:
                os.kill(pid, signal.SIGSTOP)
                await asyncio.sleep((used - allowed) / rate)
                os.kill(pid, signal.SIGCONT)
