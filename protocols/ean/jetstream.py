"""Publishing to JetStream, with an acknowledgement for each message."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from fieldhand.protocols.ean import topics
from fieldhand.protocols.ean.broker import NotKept, Outgoing, Refusals

ANSWERS_WITHIN = 3.0
_HEADER_BYTES = len("NATS/1.0\r\nNats-Msg-Id: \r\n\r\n")
_OVER_THE_STREAMS_SIZE_LIMIT = 10054
_MOST_ANSWERS_REMEMBERED = 20_000


class _Error(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Answer(msgspec.Struct):
    stream: str = ""
    error: _Error | None = None


_decode_answer = msgspec.json.Decoder(_Answer).decode


class JetStream:
    """nats-py's `publish_async` reports a stream's refusal only as silence."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._inbox = ""
        self._patterns: list[str] = []
        self.stores = lru_cache(maxsize=4096)(self._stores)
        # By message id. The result is None once the message is stored.
        self._answers: dict[str, asyncio.Future[_Error | None]] = {}

    async def prepare(self, subject: str) -> None:
        # What is stored is not sent again: a full stream may hold us up beyond its duplicate window.
        stored = [(id_, a) for id_, a in self._answers.items() if a.done() and a.result() is None]
        self._answers = dict(stored[-_MOST_ANSWERS_REMEMBERED:])
        manager, seen, patterns = self._client.jsm(timeout=ANSWERS_WITHIN), 0, list[str]()
        try:
            if not self._inbox:
                self._inbox = self._client.new_inbox()
                await self._client.subscribe(f"{self._inbox}.>", cb=self._answered)
            while streams := await manager.streams_info(offset=seen):
                patterns += [pattern for stream in streams for pattern in stream.config.subjects or ()]
                seen += len(streams)
        except (nats.errors.Error, KeyError, TypeError, ValueError) as error:
            raise NotKept(
                f"JetStream does not list its streams ({error}); is it on, and may this user use it?"
            ) from None
        self._patterns = patterns
        self.stores.cache_clear()
        if not self.stores(subject):
            raise NotKept(f"no JetStream stream takes {subject}; create one")

    async def publish(self, subject: str, message: Outgoing) -> None:
        if message.id in self._answers:
            return
        # The server counts the headers too, and hangs up. The client counts only the payload.
        if len(message.payload) + len(message.id) + _HEADER_BYTES > self._client.max_payload:
            raise nats.errors.MaxPayloadError
        self._answers[message.id] = asyncio.get_running_loop().create_future()
        reply = f"{self._inbox}.{message.id}"
        await self._client.publish(subject, message.payload, reply, {"Nats-Msg-Id": message.id})

    def awaits(self, message: Outgoing) -> bool:
        return message.id in self._answers

    async def stored(self, messages: Sequence[Outgoing]) -> Refusals:
        """For messages that the server is known to have received."""
        answers = {m.id: self._answers[m.id] for m in messages if self.awaits(m)}
        while unanswered := [answer for answer in answers.values() if not answer.done()]:
            answered, _ = await asyncio.wait(unanswered, timeout=ANSWERS_WITHIN)
            if not answered:
                raise NotKept("JetStream did not store a message: no answer")
        errors = {id_: error for id_, answer in answers.items() if (error := answer.result())}
        for error in errors.values():
            if error.err_code != _OVER_THE_STREAMS_SIZE_LIMIT:
                raise NotKept(f"JetStream did not store a message: {error.description}")
        for id_ in answers:
            del self._answers[id_]
        return dict.fromkeys(errors, "it is over the stream's max_msg_size")

    def _stores(self, subject: str) -> bool:
        return any(topics.matches(pattern, subject) for pattern in self._patterns)

    async def _answered(self, reply: Msg) -> None:
        awaited = self._answers.get(reply.subject[len(self._inbox) + 1 :])
        if not awaited or awaited.done():
            return
        if reply.headers and not reply.data:
            awaited.set_result(_Error(description="no stream takes its subject"))
            return
        try:
            answer = _decode_answer(reply.data)
        except (msgspec.DecodeError, UnicodeError):  # an ordinary subscriber may reply as well
            return
        if answer.stream or answer.error:
            awaited.set_result(answer.error)
