"""Runs a change at most once: under its lock, with its intent on disk before it and its result after."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from weakref import WeakValueDictionary

from msgspec import Raw, json

from fieldhand.actors.capabilities.capability import Call, Caller, CapabilityError
from fieldhand.actors.capabilities.invocations import Invocation
from fieldhand.actors.capabilities.registry import Registry
from fieldhand.actors.capabilities.running import failure, respond
from fieldhand.actors.clock import WallClock
from fieldhand.actors.kernel.message import ActorError, Ref
from fieldhand.actors.storage.ledger import Entry, Find, LedgerMessage, Record, RecordRefusal, Unfinished
from fieldhand.protocols.ean.messages import INVOKE_RESPONSE, NULL, Code, InvokeResponse, encode
from fieldhand.protocols.turns import Turns

log = logging.getLogger(__name__)

UNKNOWN_OUTCOME = {"outcome": "unknown"}
MOST_REFUSED_ARGUMENT_BYTES = 1024
_RECOVERY = Caller("recovery", "gateway", "read")
_READ_BACK_WITHIN = 10.0
_RETRY_LEDGER_AFTER = 1.0


def conflict(invoke_id: str) -> CapabilityError:
    return CapabilityError(
        Code.DUPLICATE, f"invoke_id {invoke_id!r} was used for another call; use a new one"
    )


def _identity(entry: Entry) -> tuple[object, ...]:
    return entry.capability, entry.arguments, entry.digest


def _not_kept(value: bytes | Raw) -> Raw:
    return NULL if value == NULL else Raw(encode(f"{len(value)} bytes, not kept"))


class Changes:
    def __init__(self, ledger: Ref[LedgerMessage], registry: Registry, clock: WallClock) -> None:
        self._ledger = ledger
        self._registry = registry
        self._clock = clock
        self._locks: WeakValueDictionary[str, Turns] = WeakValueDictionary()
        # The invoke ids whose intent this run has recorded, and whose result it has not.
        self._begun: set[str] = set()
        # Results that the ledger has yet to take, by invoke id.
        self._unrecorded: dict[str, Entry] = {}
        self._ledger_failed = asyncio.Event()

    async def run(self, invocation: Invocation, handicap: float | None) -> InvokeResponse:
        """`handicap` is its place in the queue for its lock. With None it takes no lock."""
        call, capability = invocation.call, invocation.capability
        entry = self._entry(call.invoke_id, call.caller, capability.id, invocation.arguments)
        try:
            if earlier := await self._find(call.invoke_id):
                if _identity(earlier) != _identity(entry):
                    raise conflict(call.invoke_id)
                return self._response_of(earlier)
            async with self._locked(invocation, handicap):
                return await self._run_recorded(invocation, entry)
        except ActorError as error:
            refusal = CapabilityError(
                Code.FAILED, f"nothing was done, because it cannot be recorded: {error}"
            )
            return failure(call.invoke_id, refusal, self._clock)
        except (CapabilityError, LookupError) as error:
            response = failure(call.invoke_id, error, self._clock)
            self.record_refusal(call.caller, capability.id, invocation.arguments, response)
            return response

    def record_refusal(
        self, caller: Caller, capability: str, arguments: object, response: InvokeResponse
    ) -> None:
        entry = self._entry(response.invoke_id, caller, capability, arguments)
        if len(entry.arguments) > MOST_REFUSED_ARGUMENT_BYTES:
            entry.arguments = bytes(_not_kept(entry.arguments))
        entry.response = encode(response)
        with suppress(ActorError):
            self._ledger.tell(RecordRefusal(entry))

    async def recall(self, invoke_id: str) -> tuple[str, str, InvokeResponse] | None:
        """A recorded change's capability, its caller's id and its response."""
        entry = await self._find(invoke_id)
        return (
            (entry.capability, entry.caller.partition(" (")[0], self._response_of(entry)) if entry else None
        )

    async def settle_open_intents(self) -> None:
        """At the start, and again after each failure of the ledger."""
        while True:
            self._ledger_failed.clear()
            try:
                await self._settle_all()
            except ActorError:
                await asyncio.sleep(_RETRY_LEDGER_AFTER)
            else:
                await self._ledger_failed.wait()

    async def _settle_all(self) -> None:
        for entry in list(self._unrecorded.values()):
            await self._ledger.ask(Record(entry))
            del self._unrecorded[entry.invoke_id]
        unfinished = await self._ledger.ask(Unfinished())
        # Chosen at once, because a change that is running now may end during a read-back.
        ours = self._begun | self._unrecorded.keys()
        for entry in unfinished:
            if entry.invoke_id not in ours:
                await self._settle(entry)

    async def _settle(self, entry: Entry) -> None:
        """An intent with no result may or may not have happened. It is read back, and never sent again."""
        log.warning("%s %r was cut off, and its outcome is unknown", entry.capability, entry.invoke_id)
        found = await respond(entry.invoke_id, self._read_back(entry), self._clock)
        entry.response = encode(self._cut_off(entry, UNKNOWN_OUTCOME | {"read_back": found.result.values}))
        await self._ledger.ask(Record(entry))

    async def _read_back(self, entry: Entry) -> object:
        capability = self._registry.find(entry.capability)
        if not (capability and capability.read_back):
            return None
        call = Call(_RECOVERY, entry.invoke_id, asyncio.get_running_loop().time() + _READ_BACK_WITHIN)
        return await capability.read_back(call, capability.decoder.decode(entry.arguments))

    async def _find(self, invoke_id: str) -> Entry | None:
        return self._unrecorded.get(invoke_id) or await self._ledger.ask(Find(invoke_id))

    async def _run_recorded(self, invocation: Invocation, entry: Entry) -> InvokeResponse:
        call = invocation.call
        self._begun.add(call.invoke_id)
        try:
            entry.number = await self._ledger.ask(Record(entry))
            work = invocation.capability.handler(call, invocation.arguments)
            response = await respond(call.invoke_id, work, self._clock)
            response.latency_ms = round(1000 * (asyncio.get_running_loop().time() - invocation.started))
            entry.response = encode(response)
            await self._record_result(entry)
        except ActorError:
            self._ledger_failed.set()  # the intent may be on the disk all the same
            raise
        finally:
            self._begun.discard(call.invoke_id)
        return response

    async def _record_result(self, entry: Entry) -> None:
        try:
            await self._ledger.ask(Record(entry))
        except ActorError as error:
            log.error("the result of %r is not recorded yet: %s", entry.invoke_id, error)
            self._unrecorded[entry.invoke_id] = entry
            self._ledger_failed.set()

    @asynccontextmanager
    async def _locked(self, invocation: Invocation, handicap: float | None) -> AsyncIterator[None]:
        if handicap is None or not invocation.capability.lock:
            yield
            return
        name = invocation.capability.lock(invocation.call, invocation.arguments)
        lock = self._locks.setdefault(name, Turns())
        try:
            async with asyncio.timeout_at(invocation.call.deadline):
                await lock.take(handicap)
        except TimeoutError:
            raise CapabilityError(
                Code.BUSY, f"{name} stayed locked by other calls, so nothing was done"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _entry(self, invoke_id: str, caller: Caller, capability: str, arguments: object) -> Entry:
        entry = Entry(
            invoke_id, self._clock.now_ms(), caller.label, caller.kind, capability, encode(arguments)
        )
        # Another agent's capability, `agent/name`, holds the same secrets as ours of that name.
        declared = self._registry.find(capability.rpartition("/")[2])
        if declared and declared.withheld:
            fields = json.decode(entry.arguments, type=dict[str, Raw])
            withheld = {name: _not_kept(fields[name]) for name in declared.withheld if name in fields}
            entry.digest, entry.arguments = sha256(entry.arguments).digest(), encode(fields | withheld)
        return entry

    def _response_of(self, entry: Entry) -> InvokeResponse:
        return (
            INVOKE_RESPONSE.decode(entry.response)
            if entry.response
            else self._cut_off(entry, UNKNOWN_OUTCOME)
        )

    def _cut_off(self, entry: Entry, values: object) -> InvokeResponse:
        message = "the call was cut off and may have taken effect; it is not repeated"
        return InvokeResponse.error(
            entry.invoke_id, Code.DEADLINE, message, self._clock.now_ms(), Raw(encode(values))
        )
