"""A point that a Go client sends to our REST API, without the keys that only repeat the others."""

import re
from contextlib import suppress
from typing import Any

from fieldhand.config.errors import Invalid
from fieldhand.config.spelling import Node
from fieldhand.knowledge.edgecore.raw_types import known_type
from fieldhand.knowledge.edgecore.registers import by_range, table_named
from fieldhand.protocols.modbus import pdu
from fieldhand.protocols.modbus.address import Address, Table, parse_address

_NUMBER_OR_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*[0-9]+\s*)?")
_WRITE_FUNCTIONS: dict[Table, tuple[int, ...]] = {"coil": (5, 15), "holding": (6, 16)}


def in_our_words(point: Node) -> Node:
    point = dict(point)
    order = point.pop("word_order", None)
    if order and point.setdefault("byte_order", order) != order:
        point["word_order"] = order
    if str(point.get("format")).lower() not in ("hex", "binary"):
        point.pop("format", None)
    _settle_type(point)
    if declared := table_named(point.get("register_type")):
        _settle_address(point, declared)
    return point


def _settle_type(point: Node) -> None:
    """`parse_type` is the raw type. BCD and `_SWAP` are left, since the Go gateway does not apply them."""
    raw, shown = known_type(str(point.get("parse_type"))), known_type(str(point.get("datatype")))
    if raw and not raw.startswith("bcd") and (raw == shown or shown not in ("bool", "string")):
        point["datatype"] = raw
        del point["parse_type"]


def _settle_address(point: Node, declared: Table) -> None:
    """Holding is also what Go writes when nobody chose, so it gives way to a table that the address names."""
    text: Any = point.get("address")
    table: Table | None = None
    if match := _NUMBER_OR_RANGE.fullmatch(str(text)):
        text, table = match[1], declared
        # Not Go's coils from 1001 to 10000: nobody who writes holding 2000 means one.
        if (ranged := by_range(int(text))) and ranged.table != "coil":
            table = ranged.table if declared == "holding" else declared
            if parse_address(text, table) != (meant := Address(table, ranged.offset)):
                text = str(meant)
        point |= {"address": text, "register_type": table}
    else:
        with suppress(Invalid):
            table = parse_address(str(text)).table
        if declared in ("holding", table):
            point.pop("register_type", None)
        else:
            point["register_type"] = declared
    if table and point.get("function_code") in (pdu.READ_FUNCTIONS[table], *_WRITE_FUNCTIONS.get(table, ())):
        del point["function_code"]
