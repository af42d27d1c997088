"""Finds the units on a link and asks who they are. It only ever reads."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Any

from msgspec import Struct, to_builtins

from fieldhand.config.errors import Invalid, quote
from fieldhand.protocols.driver import DiscoveryFailed
from fieldhand.protocols.modbus import pdu
from fieldhand.protocols.modbus.link import SPARE, Link
from fieldhand.protocols.modbus.pdu import ExceptionReply, LinkDown, Malformed, ModbusError, NoReply

# Each silent unit holds up the polls for this long, and the whole scan must fit an invoke's 5 s.
TIMEOUT_WHILE_POLLING = 0.1
UNITS_WHILE_POLLING = "1-16"
_OBJECT_NAMES = ("vendor_name", "product_code", "revision", "vendor_url", "product_name", "model_name")


class FoundUnit(Struct, omit_defaults=True):
    slave_id: int
    vendor_name: str = ""
    product_code: str = ""
    revision: str = ""
    vendor_url: str = ""
    product_name: str = ""
    model_name: str = ""
    server_id: str = ""


def parse_units(text: str) -> list[int]:
    units: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,3})\s*(?:-\s*([0-9]{1,3})\s*)?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= 255:
            raise Invalid(f"{quote(text)} is not a list of units from 0 to 255, such as 1-12,100")
        units += range(int(match[1]), int(match[2] or match[1]) + 1)
    return list(dict.fromkeys(units))


async def scan_while_polling(link: Link, scope: str, configured: set[int]) -> list[dict[str, Any]]:
    try:
        units = parse_units(scope) if scope else sorted({*configured, *parse_units(UNITS_WHILE_POLLING)})
        found = [unit async for unit in scan(link, units, TIMEOUT_WHILE_POLLING, patient_with=configured)]
    except (Invalid, LinkDown) as error:
        raise DiscoveryFailed(str(error)) from None
    return [
        to_builtins(unit) | {"diff_status": "existing" if unit.slave_id in configured else "new"}
        for unit in found
    ]


async def scan(
    link: Link, units: Iterable[int], timeout: float, patient_with: Iterable[int] = ()
) -> AsyncIterator[FoundUnit]:
    """Raises `LinkDown`. Units in `patient_with` get the link's own timeout to answer."""
    for unit in units:
        if await answers(link, unit, link.timeout if unit in patient_with else timeout):
            yield await identify(link, unit, timeout)


async def answers(link: Link, unit: int, timeout: float) -> bool:
    """A refusal shows that a unit is there as well as data does."""
    if unit == 0 and link.has_broadcast:
        return False
    try:
        await _ask(link, unit, pdu.read("holding", 0, 1), timeout)
    except ExceptionReply as refusal:
        return not refusal.from_bridge
    except (NoReply, pdu.Corrupt):
        return False
    except Malformed:
        pass
    return True


async def identify(link: Link, unit: int, timeout: float) -> FoundUnit:
    objects: dict[int, str] = {}
    for level in (1, 2):  # basic, then regular
        with suppress(ModbusError):
            first: int | None = 0 if level == 1 else 3
            for _ in _OBJECT_NAMES:  # bounds a device that always says "more follows"
                if first is not None:
                    first = _take_objects(
                        await _ask(link, unit, pdu.identification(level, first), timeout), objects
                    )
        if not objects:
            break
    found = FoundUnit(unit, *(objects.get(number, "") for number in range(len(_OBJECT_NAMES))))
    if not objects:
        with suppress(ModbusError):
            found.server_id = _text((await _ask(link, unit, pdu.report_server_id(), timeout))[1:])
    return found


def _take_objects(data: bytes, objects: dict[int, str]) -> int | None:
    """Adds one reply's objects. Returns the next to ask for, if more follow."""
    if len(data) < 5:
        return None
    _, _, more, following, _ = data[:5]
    at = 5
    while at + 2 <= len(data):
        end = at + 2 + data[at + 1]
        objects[data[at]] = _text(data[at + 2 : end])
        at = end
    return following if more else None


def _text(data: bytes) -> str:
    return "".join(c for c in data.decode(errors="ignore") if c.isprintable()).strip()


async def _ask(link: Link, unit: int, request: pdu.Request, timeout: float) -> bytes:
    return await link.hold(unit, SPARE, lambda: link.exchange(unit, request, timeout=timeout))
