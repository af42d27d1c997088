"""The dispatcher as the ways in see it."""

from collections import Counter
from collections.abc import Callable

from fieldhand.actors.capabilities.capability import AnyCapability, BadRequest, Caller, CapabilityError
from fieldhand.actors.capabilities.changes import UNKNOWN_OUTCOME
from fieldhand.actors.capabilities.registry import Registry
from fieldhand.actors.capabilities.running import failure
from fieldhand.actors.clock import WallClock
from fieldhand.actors.kernel.message import ActorError, Crashed, Priority, Ref, Request
from fieldhand.config.gateway import Agent
from fieldhand.protocols.ean import messages
from fieldhand.protocols.ean.messages import Code, InvokeRequest, InvokeResponse, Malformed

_LANES = {
    "high": Priority.CONTROL,
    "critical": Priority.CONTROL,
    "urgent": Priority.CONTROL,
    "low": Priority.BULK,
}


class Invoke(Request[InvokeResponse]):
    caller: Caller
    request: InvokeRequest

    def priority(self) -> Priority:
        wanted = self.request.options and self.request.options.priority
        return _LANES.get(wanted.lower(), Priority.COMMAND) if isinstance(wanted, str) else Priority.COMMAND


class QueryStatus(Request[InvokeResponse]):
    caller: Caller
    invoke_id: str


DispatcherMessage = Invoke | QueryStatus


class Door:
    """What the ways in hold. It always gives a response, also when the dispatcher is full or restarting."""

    def __init__(self, registry: Registry, clock: WallClock) -> None:
        self.registry = registry
        self.clock = clock
        self.agent = Agent()
        self.responses: Counter[str] = Counter()
        self.dispatcher: Ref[DispatcherMessage]
        # Gives another agent's capability by that agent's id and its name, or raises `CapabilityError`.
        self.remote: Callable[[str, str], AnyCapability]

    async def invoke(self, caller: Caller, request: InvokeRequest) -> InvokeResponse:
        request.invoke_id = request.invoke_id or messages.new_id()
        try:
            response = await self.dispatcher.ask(Invoke(caller, request))
        except ActorError as error:
            response = failure(request.invoke_id, self._explain(error, request), self.clock)
        self.responses[response.status] += 1
        return response

    async def status(self, caller: Caller, invoke_id: str) -> InvokeResponse:
        try:
            return await self.dispatcher.ask(QueryStatus(caller, invoke_id))
        except ActorError as error:
            return failure(invoke_id, error, self.clock)

    def malformed(self, error: Malformed, invoke_id: str = "") -> InvokeResponse:
        self.responses["failed"] += 1
        return failure(invoke_id, BadRequest(f"not a valid request: {error}"), self.clock)

    def _explain(self, error: ActorError, request: InvokeRequest) -> Exception:
        capability = self.registry.find(request.capability or "")
        if isinstance(error, Crashed) and (not capability or capability.is_change):
            return CapabilityError(Code.DEADLINE, str(error), UNKNOWN_OUTCOME)
        return error
