"""In a module of their own, so that a child process can import them."""

import asyncio
import os

from fieldhand.actors.kernel.actor import Actor, Later
from fieldhand.actors.kernel.message import Message, Priority, Request


class Note(Message):
    text: str

    def merge_key(self):
        return self.text[:1]

    def weight(self):
        return len(self.text)


class Alarm(Note):
    lane = Priority.CONTROL


class Notes(Request[list[str]]):
    lane = Priority.BULK


class Echo(Request[int]):
    """Answers after `pause`, and takes other messages meanwhile unless it `blocks`."""

    number: int
    pause: float = 0
    blocks: bool = False


class Crash(Request[None]):
    pass


class Pid(Request[int]):
    pass


class AskParent(Request[int]):
    number: int


class Flood(Request[None]):
    """Tells the parent this many numbered notes, all in one turn of the loop."""

    count: int
    size: int


class Clerk(Actor):
    def __init__(self, parent=None):
        self.parent = parent
        self.notes = []

    async def receive(self, message):
        match message:
            case Note():
                self.notes.append(message.text)
            case Notes():
                return self.notes
            case Echo():
                answer = asyncio.sleep(message.pause, message.number)
                return await answer if message.blocks else Later(answer)
            case Crash():
                raise ValueError("a bug")
            case Pid():
                return os.getpid()
            case AskParent():
                return Later(self.parent.ask(Echo(message.number)))
            case Flood():
                for n in range(message.count):
                    self.parent.tell(Note(str(n).ljust(message.size)))
        return None

    async def finish(self):
        if self.parent:
            self.parent.tell(Note(f"finished with {len(self.notes)}"))
