import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from fieldhand.actors.kernel import process
from fieldhand.actors.kernel.message import ActorError, Crashed, Unavailable
from fieldhand.actors.kernel.peer import BULK_BACKLOG_BYTES
from fieldhand.actors.kernel.process import ChildProcess, in_this_process
from tests.actors.kernel.sample_actors import AskParent, Clerk, Crash, Echo, Flood, Note, Notes, Pid

pytestmark = pytest.mark.real_time
either_placement = pytest.mark.parametrize("placement", [in_this_process, ChildProcess])


@pytest.fixture
async def parent(supervisor, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    return supervisor.spawn("parent", Clerk, 1 << 30)


async def answer_once_up(cell, request):
    async with asyncio.timeout(20):
        while True:
            with suppress(ActorError):
                return await cell.ask(request)
            await asyncio.sleep(0.01)


@either_placement
async def test_a_reference_works_the_same_wherever_the_actor_lives(supervisor, parent, placement):
    cell = supervisor.spawn("clerk", lambda: placement(Clerk, parent))
    assert await asyncio.gather(cell.ask(Echo(1, pause=0.02)), cell.ask(AskParent(2))) == [1, 2]
    with pytest.raises(Crashed):
        await cell.ask(Crash())
    assert await answer_once_up(cell, Echo(3)) == 3

    for text in "abc":
        cell.tell(Note(text))
    await supervisor.stop(cell)
    assert await parent.ask(Notes()) == ["finished with 3"]
    with pytest.raises(Unavailable):
        await cell.ask(Echo(4))


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["death", "freeze"])
async def test_a_lost_process_fails_its_asks_and_is_replaced(supervisor, parent, monkeypatch, blow):
    monkeypatch.setattr(process, "PING_EVERY", 0.05)
    monkeypatch.setattr(ChildProcess, "missed_pings_before_kill", 40)
    cell = supervisor.spawn("clerk", lambda: ChildProcess(Clerk, parent))
    pid = await answer_once_up(cell, Pid())
    under_way = asyncio.create_task(cell.ask(Echo(1, pause=60)))
    await cell.ask(Echo(2))
    os.kill(pid, blow)
    with pytest.raises(Crashed):
        await under_way
    assert await answer_once_up(cell, Pid()) != pid
    assert not Path(f"/proc/{pid}").exists()


async def test_a_backlog_drops_the_oldest_and_counts_them(supervisor, parent):
    cell, size = supervisor.spawn("clerk", lambda: ChildProcess(Clerk, parent)), 100_000
    count = 2 * BULK_BACKLOG_BYTES // size
    await cell.ask(Flood(count, size))
    [child] = (await cell.report()).children
    await supervisor.stop(cell)
    *arrived, _ = await parent.ask(Notes())
    assert 0 < child.dropped < count
    assert [int(text) for text in arrived] == list(range(child.dropped, count))


async def test_what_cannot_be_encoded_fails_only_its_own_ask(supervisor, parent):
    cell = supervisor.spawn("clerk", lambda: ChildProcess(Clerk, parent))
    pid = await cell.ask(Pid())
    with pytest.raises(Unavailable):
        await cell.ask(Echo(1 << 70))
    assert await cell.ask(Pid()) == pid


async def test_an_actor_parked_in_a_child_is_known_to_the_core(supervisor, parent, monkeypatch):
    monkeypatch.setattr(process, "PING_EVERY", 0.02)
    monkeypatch.setattr(ChildProcess, "missed_pings_before_kill", 1000)
    cell = supervisor.spawn("clerk", lambda: ChildProcess(Clerk, parent))
    name = f"process {await answer_once_up(cell, Pid())}"
    assert await supervisor.parked() == {}
    async with asyncio.timeout(20):
        while not await supervisor.parked():
            # A kill also cuts the backoff short. It would wake a parked actor, so that is left alone.
            if (await cell.report()).children[0].state != "parked":
                await cell.kill([name])
            await asyncio.sleep(0.01)
    assert await supervisor.parked() == {name: "killed"}
