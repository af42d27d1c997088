"""The main program of a child process: `python -m ... module:ActorClass descriptor`."""

import asyncio
import ctypes
import os
import signal
import socket
import sys
from pkgutil import resolve_name
from typing import Any

from fieldhand.actors.kernel import runtime
from fieldhand.actors.kernel.message import Message, Request
from fieldhand.actors.kernel.peer import Peer
from fieldhand.actors.kernel.process import ActorClass, Kill, Ping, Report, Stop
from fieldhand.actors.kernel.supervisor import Supervisor

_PR_SET_PDEATHSIG = 1


class _Host:
    """Answers the kernel's own messages, and passes the rest to the hosted actor."""

    def __init__(self, actor_class: ActorClass) -> None:
        self.peer = Peer(self)
        self.told_to_stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.supervisor = Supervisor()
        self._actor_class = actor_class

    def start(self) -> None:
        self._cell = self.supervisor.spawn(
            f"process {os.getpid()}", lambda: self._actor_class(self.peer), 1024
        )

    def tell(self, message: Message) -> None:
        if isinstance(message, Stop):
            self.told_to_stop.set_result(None)
        else:
            self._cell.tell(message)

    async def ask(self, request: Request[Any]) -> Any:
        match request:
            case Ping():
                return await self._cell.parked()
            case Report():
                report = await self._cell.report()
                report.dropped += self.peer.dropped
                return report
            case Kill():
                return await self.supervisor.kill(request.path)
        return await self._cell.ask(request)


async def _serve(actor_class: ActorClass, connection: socket.socket) -> None:
    host = _Host(actor_class)
    host.start()
    await asyncio.get_running_loop().create_unix_connection(lambda: host.peer, sock=connection)
    await asyncio.wait([host.told_to_stop, host.peer.lost], return_when=asyncio.FIRST_COMPLETED)
    await host.supervisor.stop_all()
    host.peer.close()
    await host.peer.lost


def main() -> None:
    # Even a child that is frozen, or busy in a library, must die with the core.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # The core decides when its children stop, also when a signal goes to all of them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    actor_class = resolve_name(sys.argv[1])
    actor_class.prepare_process()
    runtime.run(_serve(actor_class, socket.socket(fileno=int(sys.argv[2]))))


if __name__ == "__main__":
    main()
