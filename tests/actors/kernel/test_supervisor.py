import asyncio
from itertools import pairwise

import pytest

from fieldhand.actors.kernel import supervisor as limits
from fieldhand.actors.kernel.actor import Later
from fieldhand.actors.kernel.message import Busy, Crashed, Unavailable
from tests.actors.kernel.sample_actors import Clerk, Crash, Echo, Note, Notes
from tests.support.modbus_bus import now

FOR_EVER = 10**6


class Diarist(Clerk):
    """Notes each step of its life in `diary`. A step that is named pauses that long, or raises."""

    def __init__(self, diary, child=None, **steps):
        super().__init__()
        self.diary, self.child, self.steps = diary, child, steps

    async def _step(self, name):
        if isinstance(plan := self.steps.get(name, 0), BaseException):
            raise plan
        await asyncio.sleep(plan)
        self.diary.append(name)

    async def start(self):
        if self.child:
            self.children.spawn("child", self.child)
        await self._step("start")

    async def finish(self):
        await self._step("finish")

    async def close(self):
        await self._step("close")


def failing_factory(tries):
    def create():
        tries.append(now())
        raise OSError("no disk")

    return create


async def test_slow_work_that_is_put_off_delays_no_other_message(supervisor):
    cell, began = supervisor.spawn("clerk", Clerk), now()
    assert await asyncio.gather(*(cell.ask(Echo(n, pause=1)) for n in range(3))) == [0, 1, 2]
    assert now() - began == 1


async def test_a_crash_fails_each_ask_at_once_and_says_whether_it_was_seen(supervisor):
    cell, began = supervisor.spawn("clerk", Clerk), now()
    under_way = asyncio.create_task(cell.ask(Echo(1, pause=60)))
    await asyncio.sleep(0.5)
    errors = await asyncio.gather(under_way, cell.ask(Crash()), cell.ask(Echo(2)), return_exceptions=True)
    assert [type(error) for error in errors] == [Crashed, Crashed, Unavailable]
    assert now() - began == 0.5


async def test_an_actor_restarts_alone_afresh_and_with_its_waiting_messages(supervisor):
    cell, other = supervisor.spawn("clerk", Clerk), supervisor.spawn("other", Clerk)
    cell.tell(Note("before"))
    other.tell(Note("kept"))
    await asyncio.sleep(0.01)
    cell.tell(Note("waiting"))
    cell.tell(Crash())
    await asyncio.sleep(0.1)
    assert (await cell.ask(Notes()), await other.ask(Notes())) == (["waiting"], ["kept"])
    assert [(r.restarts, r.last_error) for r in await supervisor.report()] == [
        (1, "ValueError('a bug')"),
        (0, ""),
    ]


async def test_backoff_doubles_until_the_actor_is_parked_and_even_then_it_is_retried(supervisor):
    cell = supervisor.spawn("clerk", failing_factory(tries := []))
    await asyncio.sleep(700)
    assert [b - a for a, b in pairwise(tries)] == pytest.approx([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 600])
    with pytest.raises(Unavailable, match=r"parked.*no disk"):
        await cell.ask(Notes())


async def test_a_kill_wakes_a_parked_actor(supervisor):
    supervisor.spawn("clerk", failing_factory(tries := []))
    await asyncio.sleep(10)
    assert await supervisor.kill(["clerk"])
    await asyncio.sleep(0.01)
    assert len(tries) == limits.CRASHES_BEFORE_PARKING + 1


async def test_rare_crashes_never_park_an_actor(supervisor):
    cell = supervisor.spawn("clerk", Clerk)
    for _ in range(20):
        await asyncio.sleep(31)
        cell.tell(Crash())
    await asyncio.sleep(0.06)
    assert await cell.ask(Echo(1)) == 1


async def test_a_graceful_stop_empties_the_mailbox_and_refuses_new_asks(supervisor):
    clerk = Diarist(diary := [], finish=1)
    cell = supervisor.spawn("clerk", lambda: clerk)
    cell.tell(Note("a"))
    stopping = asyncio.create_task(supervisor.stop(cell))
    await asyncio.sleep(0.5)
    with pytest.raises(Unavailable, match="stopping"):
        await cell.ask(Notes())
    await stopping
    assert (clerk.notes, diary, await supervisor.report()) == (["a"], ["start", "finish", "close"], [])


async def test_a_stop_is_limited_in_time_even_if_its_caller_gives_up(supervisor):
    diary = []
    cell = supervisor.spawn("clerk", lambda: Diarist(diary, finish=FOR_EVER))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(supervisor.stop(cell), 1)
    await asyncio.sleep(limits.FINISH_WITHIN)
    assert (diary, cell.state) == (["start", "close"], "stopped")


async def test_a_child_that_will_not_finish_does_not_keep_its_parent_from_closing(supervisor):
    own, childs = [], []
    supervisor.spawn("parent", lambda: Diarist(own, lambda: Diarist(childs, finish=FOR_EVER), finish=1))
    await supervisor.stop_all()
    assert (own, childs) == (["start", "finish", "close"], ["start", "close"])


@pytest.mark.parametrize("trouble", [OSError("stuck"), asyncio.CancelledError(), FOR_EVER])
async def test_a_close_that_fails_hides_no_crash_and_prevents_no_restart(supervisor, trouble):
    cell = supervisor.spawn("clerk", lambda: Diarist([], close=trouble))
    cell.tell(Crash())
    await asyncio.sleep(limits.CLOSE_WITHIN + 1)
    assert await cell.ask(Echo(1)) == 1
    assert (await cell.report()).last_error == "ValueError('a bug')"


async def test_an_actor_that_crashes_in_start_is_closed(supervisor):
    diary = []
    supervisor.spawn("clerk", lambda: Diarist(diary, start=OSError()))
    await asyncio.sleep(0.01)
    assert diary == ["close"]


@pytest.mark.parametrize("interrupt", ["kill", "stop"])
async def test_nothing_cuts_a_close_short(supervisor, interrupt):
    diary = []
    cell = supervisor.spawn("clerk", lambda: Diarist(diary, close=6))
    cell.tell(Crash())
    await asyncio.sleep(1)
    await (cell.kill([]) if interrupt == "kill" else cell.stop())
    await asyncio.sleep(6)
    assert diary[:2] == ["start", "close"]


async def test_a_descendant_is_killed_by_its_path(supervisor):
    supervisor.spawn("parent", lambda: Diarist([], Clerk))
    await asyncio.sleep(0.01)
    assert not await supervisor.kill(["parent", "nobody"])
    assert await supervisor.kill(["parent", "child"])
    await asyncio.sleep(0.1)
    [root] = await supervisor.report()
    assert [(path, r.restarts) for path, r in root.walk()] == [(["parent"], 0), (["parent", "child"], 1)]


async def test_a_request_whose_asker_has_given_up_is_not_begun(supervisor):
    cell = supervisor.spawn("clerk", Clerk)
    cell.tell(Echo(0, pause=2, blocks=True))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(cell.ask(Crash()), 1)
    assert await cell.ask(Echo(1)) == 1


async def test_work_that_is_cancelled_under_an_actor_still_answers(supervisor):
    class Waiter(Clerk):
        async def receive(self, message):
            never = asyncio.get_running_loop().create_future()
            never.cancel()
            return Later(asyncio.wait_for(never, None))

    with pytest.raises(Crashed):
        await asyncio.wait_for(supervisor.spawn("clerk", Waiter).ask(Notes()), 1)


async def test_work_that_is_put_off_is_bounded(supervisor, monkeypatch):
    monkeypatch.setattr(limits, "MOST_REPLIES_OWED", 2)
    cell = supervisor.spawn("clerk", Clerk)
    under_way = asyncio.gather(*(cell.ask(Echo(n, pause=1)) for n in range(2)))
    await asyncio.sleep(0.1)
    with pytest.raises(Busy):
        await cell.ask(Echo(2))
    assert await under_way == [0, 1]
