"""Puts an actor in a child process, behind the same kind of reference as any other."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fieldhand.actors.kernel.actor import Actor, Later
from fieldhand.actors.kernel.message import ActorError, AnyRef, Message, Priority, Request
from fieldhand.actors.kernel.peer import Peer
from fieldhand.actors.kernel.supervisor import ActorReport, Failure

ActorClass = Callable[[AnyRef], Actor[Any]]
Placement = Callable[[ActorClass, AnyRef], Actor[Any]]

PING_EVERY = 2.0
REPORT_WITHIN = 1.0
EXIT_WITHIN = 2.0


class Ping(Request[dict[str, str]]):
    """The reply names the parked actors, which saves waking the process to ask."""

    lane = Priority.CONTROL


class Report(Request[ActorReport]):
    lane = Priority.CONTROL


class Kill(Request[bool]):
    lane = Priority.CONTROL
    path: list[str]


class Stop(Message):
    """Travels as bulk, behind everything that was sent before it."""


def in_this_process(actor_class: ActorClass, parent: AnyRef) -> Actor[Any]:
    return actor_class(parent)


class ChildProcess(Actor[Message]):
    """Stands for `actor_class(parent)` in a process of its own, and crashes when that dies or freezes."""

    missed_pings_before_kill = 5
    # None is this process's own.
    environment: dict[str, str] | None = None

    def __init__(self, actor_class: ActorClass, parent: AnyRef) -> None:
        self._target = f"{actor_class.__module__}:{actor_class.__name__}"
        self._peer = Peer(parent)
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = False
        self._parked: dict[str, str] = {}

    async def start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps the working folder's modules out. Its own group spares it the terminal's Ctrl-C.
            command = [sys.executable, "-P", "-m", f"{__package__}.child", self._target, str(theirs.fileno())]
            self._process = subprocess.Popen(  # noqa: ASYNC220 (a vfork, quicker than the loop's own fork)
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env=self.environment,
            )
        await asyncio.get_running_loop().create_unix_connection(lambda: self._peer, sock=ours)
        self.spawn(self._watch())

    async def receive(self, message: Message) -> Any:
        if isinstance(message, Request):
            return Later(self._peer.ask(message))
        return self._peer.tell(message)

    async def finish(self) -> None:
        self._stopping = True
        self._peer.tell(Stop())
        await asyncio.wait([self._peer.lost], timeout=EXIT_WITHIN)

    async def close(self) -> None:
        if self._process:
            self._process.kill()
            await asyncio.to_thread(self._process.wait)

    async def report_children(self) -> list[ActorReport]:
        with suppress(ActorError, TimeoutError):
            async with asyncio.timeout(REPORT_WITHIN):
                return [await self._peer.ask(Report())]
        return []

    async def parked_children(self) -> dict[str, str]:
        return self._parked

    async def kill_child(self, path: list[str]) -> bool:
        return await self._peer.ask(Kill(path))

    async def _watch(self) -> None:
        """Counts missed pings and not seconds, so that a stall of this process condemns no child."""
        while not self._peer.lost.done():
            ping = self.spawn(self._ping())
            for _ in range(self.missed_pings_before_kill):
                await asyncio.wait([self._peer.lost], timeout=PING_EVERY)
                if ping.done() or self._peer.lost.done():
                    break
            else:
                raise Failure("its process stopped answering")
        if not self._stopping:
            raise Failure("its process died")

    async def _ping(self) -> None:
        with suppress(ActorError):
            self._parked = await self._peer.ask(Ping())
