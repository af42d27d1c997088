"""Results on standard output: a table for people, or JSON and nothing else."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec


def print_json(value: object, *, one_line: bool = False) -> None:
    """The standard library indents slowly, so it serves only where the text must be escaped."""
    if (sys.stdout.encoding or "").lower() == "utf-8":
        with suppress(UnicodeEncodeError):  # a file's name may be no valid text
            print(
                msgspec.json.format(msgspec.json.encode(value), indent=0 if one_line else 2).decode(),
                flush=True,
            )
            return
    print(json.dumps(msgspec.to_builtins(value), indent=None if one_line else 2), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[header.upper() for header in headers], *(list(map(cell, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)
    sys.stdout.write("".join(lines))  # a terminal would otherwise be sent each line alone


def cell(value: object) -> str:
    """Text from a device must not drive the terminal."""
    text = "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
