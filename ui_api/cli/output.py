"""Results on standard output: a table for people, or JSON and nothing else."""

import json
import sys
from collections.abc import Iterable, Sequence


def print_json(value: object, *, one_line: bool = False) -> None:
    escaped = (sys.stdout.encoding or "").lower() != "utf-8"
    print(json.dumps(value, indent=None if one_line else 2, ensure_ascii=escaped), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[header.upper() for header in headers], *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)
    sys.stdout.writelines(lines)


def cell(value: object) -> str:
    """Text from a device must not drive the terminal."""
    text = "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
