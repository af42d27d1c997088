"""Turns a list's tags into points, observations and skipped rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fieldhand.config.errors import Invalid, quote
from fieldhand.knowledge.documents.exports.draft import MODBUS, Draft, Skip
from fieldhand.knowledge.documents.exports.modbus_tags import (
    ModbusTag,
    ask_about,
    locate_modbus,
    parse_modbus,
)
from fieldhand.knowledge.documents.exports.s7_addresses import (
    S7Address,
    locate_s7,
    parse_s7,
    s7_location,
    s7_size,
)
from fieldhand.knowledge.documents.exports.tag import Location, Tag, array_of, tag_type
from fieldhand.knowledge.documents.exports.text import maybe_integer
from fieldhand.knowledge.documents.exports.vocabulary import bare, vocabulary
from fieldhand.knowledge.observations.numbers import decimal_mark, shown_number
from fieldhand.knowledge.proposal import ProposedPoint

BLOCK = re.compile(r"%?(?:DB|FB|FC|OB|SFB|SFC|UDT|VAT)\s*\d+", re.IGNORECASE)
_LOGIX = re.compile(r"\{?(?:::)?\[[^\]]+\]((?:Program:)?[A-Za-z_][\w.\[\],]*)\}?")
_DEVICE = re.compile(r"\[([^\]]+)\]\w|^([^.%]+)\.(?:DB\d+|[IQMV])\.[A-Za-z]")
_LONGEST_ADDRESS = 200
_RANGE = ("raw_low", "raw_high", "low", "high")


def add_tags(draft: Draft, tags: list[Tag]) -> None:
    numbers = {text for _, cells in tags for role in (*_RANGE, "scale") if (text := cells.get(role))}
    mark = decimal_mark(numbers, ".")
    on_modbus: dict[str, list[tuple[ProposedPoint, ModbusTag]]] = defaultdict(list)
    for tag in tags:
        source, cells = tag
        name, printed = cells.get("name", ""), cells.get("address", "")
        try:
            if not name or (len(cells) == 1 and not printed) or name.startswith(("#", "//")):
                raise Skip("it names no tag")
            if not printed:
                draft.observe(source, name, cells.get("unit", ""), "the list gives it no address")
                continue
            at = _parse(cells)
            for suffix, location in _locations(draft, tag, at):
                point = _add(draft, tag, suffix, location, mark)
                if isinstance(at, ModbusTag):
                    on_modbus[point.channel].append((point, at))
        except Skip as reason:
            draft.skip(source, " ".join(filter(None, (name, printed))) or " ".join(cells.values()), reason)
    for placed in on_modbus.values():
        ask_about(draft, placed)


def _parse(cells: dict[str, str]) -> S7Address | ModbusTag | str:
    printed = cells["address"]
    if len(printed) > _LONGEST_ADDRESS:
        raise Skip("it is too long for an address")
    if BLOCK.fullmatch(printed):
        raise Skip("it names a block, not a value")
    link = (cells.get("connection", "") + cells.get("driver", "")).lower()
    # %MW10 and C10 are spellings of both protocols.
    at: S7Address | ModbusTag | None
    if "modbus" in link or "modicon" in link:
        at = parse_modbus(printed) or parse_s7(printed)
    else:
        at = parse_s7(printed) or parse_modbus(printed)
    if at is not None:
        return at
    if logix := _LOGIX.fullmatch(printed):
        return logix[1]
    raise Skip("the address is in no known spelling of S7, Modbus or Logix")


def _printed_type(cells: dict[str, str]) -> str:
    """WinCC's FloatToSignedWord shows as a float what the PLC holds as a signed word."""
    if held := cells.get("adaptation", "").lower().partition("to")[2]:
        return held
    printed = cells.get("type", "")
    if bare(cells.get("coding", "")) == "bcd" and (kind := tag_type(printed)):
        return f"{kind.bits}-bit BCD"
    return printed


def _locations(draft: Draft, tag: Tag, at: S7Address | ModbusTag | str) -> Iterator[tuple[str, Location]]:
    printed_type, length = _printed_type(tag.cells), maybe_integer(tag.cells.get("length", ""))
    if isinstance(at, ModbusTag):
        yield "", locate_modbus(at, printed_type, length)
    elif isinstance(at, str):
        if not (kind := tag_type(printed_type)):
            raise Skip("no known type is given")
        yield (
            "",
            Location("ethernet-ip", at, kind.datatype, doubt="taken for a Logix tag by its spelling alone"),
        )
    elif (array := array_of(printed_type)) and (kind := tag_type(array[1])):
        size = s7_size(kind)
        stride = size + -size % 16 if size > 8 else size
        for step in range(draft.elements_to_list(tag.source, tag.cells["name"], len(array[0]))):
            yield (
                f"[{array[0][step]}]",
                s7_location(at.area, 8 * at.byte + (at.bit or 0) + step * stride, kind),
            )
    else:
        yield "", locate_s7(at, printed_type, length)


def _add(draft: Draft, tag: Tag, suffix: str, location: Location, mark: str | None) -> ProposedPoint:
    source, cells = tag
    named = _DEVICE.search(cells["address"])
    device = draft.device(
        location.protocol, cells.get("connection") or (named and (named[1] or named[2])) or ""
    )
    doubt, scaling = location.doubt, {}
    if location.datatype not in ("bool", "string"):
        try:
            scaling = _scaling(cells, mark)
        except Invalid as error:
            doubt = f"it is proposed unscaled: {error}"
    fixed = location.protocol == MODBUS and location.address.startswith(("input", "discrete"))
    return draft.add(
        device,
        cells["name"] + suffix,
        location.address,
        location.datatype,
        cells["address"],
        source,
        description=cells.get("description", ""),
        doubt=doubt,
        settings=location.settings,
        unit=cells.get("unit", location.unit),
        access="R" if fixed else _access(cells),
        **scaling,
    )


def _access(cells: dict[str, str]) -> str | None:
    words = vocabulary().tags
    if "access" in cells:
        return "R" if bare(cells["access"]) in words.read_only else "RW"
    if "read_only" in cells:
        return "R" if bare(cells["read_only"]) in words.yes else "RW"
    if "writable" in cells:
        return "RW" if bare(cells["writable"]) in words.yes else "R"
    return None


def _scaling(cells: dict[str, str], mark: str | None) -> dict[str, Any]:
    """The `scale` and `offset`. Raises `Invalid` where they cannot say what the HMI does."""
    words = vocabulary().tags

    def number(role: str) -> float:
        if not (shown := shown_number(cells.get(role, ""), mark)):
            raise Invalid("its scaling lacks a number")
        return shown.value

    if "scaling" not in cells and not all(role in cells for role in _RANGE):
        return {"scale": factor} if "scale" in cells and (factor := number("scale")) else {}
    if (switch := bare(cells.get("scaling", "linear"))) in words.no:
        return {}
    if switch not in words.yes:
        raise Invalid(f"its scaling is {quote(cells['scaling'])}, not linear")
    raw_low, raw_high, low, high = map(number, _RANGE)
    if (raw_low, raw_high) == (low, high):
        return {}
    if raw_low == raw_high or low == high:
        raise Invalid("a range of its scaling is empty")
    sign = -1 if bare(cells.get("negate", "")) in words.yes else 1
    scale = (high - low) / (raw_high - raw_low)
    return {"scale": float(f"{sign * scale:.14g}"), "offset": round(sign * (low - raw_low * scale), 10) + 0}
