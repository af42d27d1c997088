"""`copilot.verify`: a proposal's devices, live, against its validation cases."""

import asyncio
from typing import Annotated

from msgspec import Meta, Raw, Struct, json

from fieldhand.actors.capabilities.capability import Call
from fieldhand.actors.capabilities.door import Door
from fieldhand.config.devices import Value
from fieldhand.knowledge.production.plan import PlannedDevice, Verdict
from fieldhand.knowledge.proposal import Proposal, ProposedPoint
from fieldhand.protocols.ean.messages import InvokeRequest, Options, Result, encode

_ASK_AGAIN_AFTER = 0.25
# For a read that began just before the wait ran out, and then for the reply.
_TIME_TO_READ, _TIME_TO_REPLY = 5.0, 0.5
_DEVICES_AT_ONCE = 16


class VerifyArguments(Struct):
    proposal: Proposal
    devices: Annotated[
        Annotated[list[PlannedDevice], Meta(max_length=1024)] | None,
        Meta(description="As copilot.apply gave them. By default, those named as in the proposal"),
    ] = None
    wait_sec: Annotated[float, Meta(ge=0, le=60, description="How long a point may take to get a value")] = 3


class CheckedPoint(Struct):
    device_id: str
    point_id: str
    verdict: Verdict
    value: Value | None
    # What the display last showed.
    expected: Value | None
    unit: str
    detail: str


class Verification(Struct):
    # Every point has a value, and none `differs`.
    all_good: bool
    points: list[CheckedPoint]


class _LiveValue(Struct):
    point_id: str
    value: Value | None
    reason: str = ""


class _LiveValues(Struct):
    values: list[_LiveValue]


async def invoke_as(door: Door, call: Call, capability: str, arguments: object, deadline: float) -> Result:
    """Through the dispatcher, so that the caller's rights hold and the ledger names the caller."""
    options = Options(timeout_sec=min(max(deadline - asyncio.get_running_loop().time(), 0.01), 3600))
    request = InvokeRequest(capability=capability, arguments=Raw(encode(arguments)), options=options)
    return (await door.invoke(call.caller, request)).result


async def verify(door: Door, call: Call, arguments: VerifyArguments) -> Verification:
    from fieldhand.knowledge.production.cases import cases_by_point, judge

    proposal, cases = arguments.proposal, cases_by_point(arguments.proposal)
    ticked: dict[str, list[ProposedPoint]] = {}
    for point in proposal.points:
        if point.is_ticked and point.readwrite != "W":
            ticked.setdefault(point.channel, []).append(point)
    until, room = asyncio.get_running_loop().time() + arguments.wait_sec, asyncio.Semaphore(_DEVICES_AT_ONCE)

    async def check(device: PlannedDevice) -> list[CheckedPoint]:
        points, checked = ticked.get(device.proposed_as, []), []
        async with room:
            live = await _read(door, call, device.device_id, [point.id.strip() for point in points], until)
        for point, found in zip(points, live, strict=True):
            its_cases = cases.get((point.channel, point.id), []) if device.is_recorded else []
            verdict: Verdict = "no_value"
            detail, expected = found.reason, its_cases[-1].expected_value if its_cases else None
            if found.value is not None:
                verdict, detail = judge(found.value, point.unit, its_cases)
            checked.append(
                CheckedPoint(device.device_id, point.id, verdict, found.value, expected, point.unit, detail)
            )
        return checked

    devices = arguments.devices or [PlannedDevice(name, name) for name in ticked]
    points = [point for some in await asyncio.gather(*map(check, devices)) for point in some]
    return Verification(
        bool(points) and all(p.verdict not in ("no_value", "differs") for p in points), points
    )


async def _read(
    door: Door, call: Call, device_id: str, point_ids: list[str], until: float
) -> list[_LiveValue]:
    """A link may still be connecting, and a listener has values only once the other master has asked."""
    now = asyncio.get_running_loop().time
    while True:
        deadline = min(max(until, now()) + _TIME_TO_READ, call.deadline - _TIME_TO_REPLY)
        result = await invoke_as(
            door, call, "read_points", {"device_id": device_id, "point_ids": point_ids}, deadline
        )
        found = json.decode(result.values, type=_LiveValues | None)
        live = found.values if found else [_LiveValue(name, None, result.error or "") for name in point_ids]
        in_time = now() + _ASK_AGAIN_AFTER < min(until, deadline)
        if not in_time or result.bad_request or all(one.value is not None for one in live):
            return live
        await asyncio.sleep(_ASK_AGAIN_AFTER)
