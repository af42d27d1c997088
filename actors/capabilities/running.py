"""Runs a handler, and turns however it ends into a response."""

import logging
from collections.abc import Awaitable
from typing import Any

from msgspec import Raw

from fieldhand.actors.capabilities.capability import BadRequest, CapabilityError
from fieldhand.actors.clock import WallClock
from fieldhand.actors.kernel.message import ActorError, Busy
from fieldhand.actors.site import UnknownDevice, UnknownPoint
from fieldhand.protocols.ean.messages import NULL, Code, InvokeResponse, Result, encode

log = logging.getLogger(__name__)


async def respond(invoke_id: str, work: Awaitable[Any], clock: WallClock) -> InvokeResponse:
    try:
        values = Raw(encode(await work))
    except Exception as error:  # noqa: BLE001 (one call's bug must not take the others down)
        return failure(invoke_id, error, clock)
    return InvokeResponse(invoke_id, "completed", Result(True, clock.now_ms(), values))


def failure(invoke_id: str, error: Exception, clock: WallClock) -> InvokeResponse:
    code, message, values = Code.FAILED, str(error), NULL
    match error:
        case CapabilityError():
            code, values = error.code, NULL if error.values is None else Raw(encode(error.values))
        case TimeoutError():
            code, message = Code.DEADLINE, "the deadline passed"
        case UnknownDevice():
            code = Code.UNKNOWN_DEVICE
        case Busy():
            code = Code.BUSY
        case UnknownPoint() | ActorError():
            pass
        case _:
            log.error("invoke %r failed unexpectedly", invoke_id, exc_info=error)
            message = "an internal error, which the gateway's log describes"
    bad_request = isinstance(error, BadRequest | UnknownPoint)
    return InvokeResponse(
        invoke_id, code.status, Result(False, clock.now_ms(), values, message, code, bad_request)
    )
