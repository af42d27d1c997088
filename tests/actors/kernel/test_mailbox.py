import asyncio

import pytest

from fieldhand.actors.kernel.mailbox import Mailbox, Overflow
from fieldhand.actors.kernel.message import Busy, Unavailable
from tests.actors.kernel.sample_actors import Alarm, Clerk, Crash, Echo, Note, Notes


def filled(capacity, overflow, *texts):
    mailbox = Mailbox(capacity, overflow)
    for text in texts:
        mailbox.put_now(Note(text))
    return mailbox


def emptied(mailbox):
    return [getattr(message, "text", message) for message, _ in iter(mailbox.take, None)]


def test_control_overtakes_commands_which_overtake_bulk():
    mailbox = filled(10, Overflow.REFUSE, "a", "b")
    mailbox.put_now(Echo(1))
    mailbox.put_now(Alarm("c"))
    assert emptied(mailbox) == ["c", Echo(1), "a", "b"]


def test_a_full_lane_refuses_and_leaves_the_others_open():
    mailbox = filled(2, Overflow.REFUSE, "a", "b")
    with pytest.raises(Busy):
        mailbox.put_now(Note("c"))
    mailbox.put_now(Echo(1))
    assert (mailbox.refused, len(mailbox)) == (1, 3)


def test_the_latest_of_a_key_wins_and_keeps_its_place():
    mailbox = filled(4, Overflow.MERGE, "a1", "b1", "a2")
    assert (emptied(mailbox), mailbox.merged) == (["a2", "b1"], 1)
    mailbox.put_now(Note("a3"))
    assert emptied(mailbox) == ["a3"]


def test_merging_is_still_bounded():
    with pytest.raises(Busy):
        filled(2, Overflow.MERGE, "a", "b", "c")


def test_dropping_goes_by_weight_and_oldest_first():
    mailbox = filled(5, Overflow.DROP_OLDEST, "aa", "bb", "c", "ddd")
    assert (emptied(mailbox), mailbox.dropped) == (["c", "ddd"], 2)


def test_commands_are_refused_and_never_dropped():
    mailbox = Mailbox(1, Overflow.DROP_OLDEST)
    mailbox.put_now(Echo(1))
    with pytest.raises(Busy):
        mailbox.put_now(Echo(2))
    assert emptied(mailbox) == [Echo(1)]


def test_an_outsize_message_passes_an_empty_lane():
    assert emptied(filled(2, Overflow.REFUSE, "enormous")) == ["enormous"]


async def test_a_dropped_request_is_told_so(supervisor):
    cell = supervisor.spawn("clerk", Clerk, 1, Overflow.DROP_OLDEST)
    cell.tell(Echo(0, pause=1, blocks=True))
    asked = asyncio.create_task(cell.ask(Notes()))
    await asyncio.sleep(0.1)
    cell.tell(Note("a"))
    with pytest.raises(Busy):
        await asked


async def test_a_sender_waits_for_room_and_loses_nothing(supervisor):
    cell = supervisor.spawn("clerk", Clerk, 2, Overflow.WAIT)
    for text in "abcde":
        await cell.send(Note(text))
    assert await cell.ask(Notes()) == list("abcde")
    report = await cell.report()
    assert (report.waits, report.refused, report.depth) == (2, 0, 0)


async def test_nobody_waits_for_room_at_an_actor_that_is_down(supervisor):
    cell = supervisor.spawn("clerk", Clerk, 1, Overflow.WAIT)
    cell.tell(Note("a"))
    cell.tell(Crash())
    with pytest.raises(Unavailable):
        async with asyncio.timeout(0.01):
            await cell.ask(Notes())
