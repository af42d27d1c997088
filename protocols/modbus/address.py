"""Modbus addresses: the four tables, and the spellings that manuals use for a place in them."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from fieldhand.config.convert import choice
from fieldhand.config.errors import Invalid, quote

Table = Literal["coil", "discrete", "input", "holding"]
BIT_TABLES: frozenset[Table] = frozenset(("coil", "discrete"))
WRITABLE_TABLES: frozenset[Table] = frozenset(("coil", "holding"))
TABLE_SIZE = 0x10000
_DIGITS: dict[Table, str] = {"coil": "0", "discrete": "1", "input": "3", "holding": "4"}
_OTHER_NAMES: dict[Table, tuple[str, ...]] = {
    "coil": ("coils", "coils (outputs)", "0x"),
    "discrete": ("discrete input", "discrete inputs", "1x"),
    "input": ("input register", "input registers", "3x"),
    "holding": ("holding register", "holding registers", "4x"),
}
parse_table = choice(
    {table: table for table in get_args(Table)},
    {name: table for table, names in _OTHER_NAMES.items() for name in names},
)
_SPELLING = re.compile(r"(?:([^:]+?)\s*:\s*)?(0x[0-9a-f]{1,8}|[0-9]{1,9})(?:\.([0-9]{1,2}))?")


class Address(NamedTuple):
    table: Table
    offset: int
    bit: int | None = None

    def __str__(self) -> str:
        return f"{self.table}:{self.offset}" + ("" if self.bit is None else f".{self.bit}")


@lru_cache(maxsize=4096)
def parse_address(text: str, register_type: Table | None = None, base: int = 0) -> Address:
    """`base` is what the manual calls the first register, and applies only to a plain number."""
    if not (match := _SPELLING.fullmatch(text.strip().lower())):
        raise Invalid(f"{quote(text)} is not a Modbus address; write holding:0, input:0x20, coil:5 or 40001")
    prefix, digits, bit = match.groups()
    number = int(digits, 16 if digits.startswith("0x") else 10)
    table: Table
    if prefix:
        table, offset = parse_table(prefix), number
        if register_type not in (None, table):
            raise Invalid(f"the address says {table} and register_type says {register_type}; remove one")
    elif (referenced := referenced_table(digits)) and (
        register_type == referenced or (register_type is None and referenced != "coil")
    ):
        table, offset = referenced, int(digits[1:]) - 1
        if offset < 0:
            raise Invalid(f"references count from 1: the first is {digits[:-1]}1, which is {table}:0")
    elif register_type:
        table, offset = register_type, number - base
        if offset < 0:
            raise Invalid(f"{digits} is below address_base, which is {base}")
    else:
        raise Invalid(_ambiguous(digits, number))
    if offset >= TABLE_SIZE:
        raise Invalid(f"{table}:{offset} is past the table's end at {TABLE_SIZE - 1}")
    if bit and table in BIT_TABLES:
        raise Invalid(f"a {table} is one bit already; write {table}:{offset}")
    return Address(table, offset, int(bit) if bit else None)


def referenced_table(digits: str) -> Table | None:
    if len(digits) in (5, 6) and digits.isdecimal():
        return next((table for table, digit in _DIGITS.items() if digits[0] == digit), None)
    return None


def _ambiguous(digits: str, number: int) -> str:
    if number > TABLE_SIZE:
        return f"{digits} is no reference (40001-465536) and no offset (holding:0 to holding:65535)"
    meanings = ", ".join(f"{table}:{number}" for table in reversed(_DIGITS))
    from_one = f", or holding:{number - 1} and so on if the manual counts from 1" if number else ""
    return f"{digits} does not say which table; write one of {meanings}{from_one}"
