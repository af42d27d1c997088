import asyncio
import threading

import pytest

from fieldhand.actors.kernel.blocking import BlockingActor
from fieldhand.actors.kernel.message import Crashed, Request


class Run(Request[object]):
    job: object


class Runner(BlockingActor):
    async def receive(self, message):
        return await self.blocking(message.job)


async def test_the_loop_goes_on_while_a_job_blocks(supervisor):
    cell, release = supervisor.spawn("runner", Runner), threading.Event()
    blocked = asyncio.create_task(cell.ask(Run(lambda: release.wait(5))))
    for _ in range(20):
        await asyncio.sleep(0)
    release.set()
    assert await blocked is True


async def test_jobs_share_one_thread_which_ends_with_a_crash(supervisor):
    cell = supervisor.spawn("runner", Runner)
    thread = await cell.ask(Run(threading.current_thread))
    assert await cell.ask(Run(threading.current_thread)) is thread is not threading.current_thread()
    with pytest.raises(Crashed):
        await cell.ask(Run(lambda: 1 / 0))
    await asyncio.sleep(0.1)
    thread.join(5)
    assert not thread.is_alive()
    assert await cell.ask(Run(lambda: 1)) == 1
