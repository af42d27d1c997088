"""An actor owns its state and takes its messages one at a time."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from fieldhand.actors.kernel.message import Message

if TYPE_CHECKING:
    from fieldhand.actors.kernel.supervisor import ActorReport, Supervisor

M = TypeVar("M", bound=Message)
T = TypeVar("T")


class Later(NamedTuple):
    """Returned from `receive`: the reply is this coroutine's result, and the next message need not wait."""

    work: Coroutine[Any, Any, Any]


class Actor(Generic[M]):
    """An exception from any of its methods or tasks crashes it, and a new instance takes its place."""

    # Set before `start`. Both end with the actor.
    tasks: asyncio.TaskGroup
    children: "Supervisor"

    @staticmethod
    def prepare_process() -> None:
        """Runs once in a process that exists for this actor."""

    async def start(self) -> None:
        """Runs before the first message."""

    async def receive(self, message: M) -> Any:
        """Returns the reply to a request."""
        raise NotImplementedError

    async def finish(self) -> None:
        """On a graceful stop only: the mailbox is empty, and the actor's tasks still run."""

    async def close(self) -> None:
        """Frees what it holds, after a stop or a crash, even a crash in `start`."""

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self.tasks.create_task(work)

    async def report_children(self) -> list["ActorReport"]:
        return await self.children.report()

    async def parked_children(self) -> dict[str, str]:
        return await self.children.parked()

    async def kill_child(self, path: list[str]) -> bool:
        return await self.children.kill(path)
