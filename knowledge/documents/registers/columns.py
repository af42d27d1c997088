"""What each column of a table holds: by its header where the cells bear that out, else by the cells alone."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from fieldhand.knowledge.documents.content import Row
from fieldhand.knowledge.documents.registers.addresses import labelled_bits, read_addresses, read_bits
from fieldhand.knowledge.documents.registers.datatypes import (
    looks_like_type,
    read_access,
    read_function,
    read_type,
    tables_named,
)
from fieldhand.knowledge.documents.registers.scales import looks_like_unit, read_range
from fieldhand.knowledge.documents.registers.vocabulary import HEADERS, first_found, fold, is_blank

ADDRESS_ROLES = ("address", "register")
TEXT_ROLES = ("name", "description", "text", "remark")
_SAMPLED_ROWS = 300
_NOISE = re.compile(r"[\s._*:\ufffe\xad-]+")
_BRACKETED = re.compile(r"[(\[].*?[)\]]")
_POWER_OF_TEN = re.compile(r"[x*]?(?:10*|0[.,]0*1|1/10+)")
_PARAMETER_CODE = re.compile(r"[A-Za-z]{1,2}\d*[-.]?\d\d+")
_LETTERS = re.compile(r"[^\W\d_]{2}|[\u4e00-\u9fff]")


@dataclass(frozen=True)
class Columns:
    labels: tuple[str, ...]
    # A key of the vocabulary's `headers`, "group" for a name's first part, "text" for other words, or "".
    roles: tuple[str, ...]
    # Nothing but its ascending numbers suggests the address column.
    is_guess: bool = False

    def of(self, *roles: str) -> list[int]:
        return [column for role in roles for column, its in enumerate(self.roles) if its == role]

    def fit(self, rows: Sequence[Row]) -> bool:
        """Whether rows with no header of their own can be more of this table."""
        if not rows or max(len(row.cells) for row in rows) != len(self.roles):
            return False
        checks: dict[str, Callable[[str], object]] = {
            "address": _is_place,
            "type": read_type,
            "access": read_access,
        }
        cells = _by_column(rows, len(self.roles))
        return any(cells[column] for column in self.of("address")) and all(
            _share(cells[column], check) >= 0.5
            for role, check in checks.items()
            for column in self.of(role)
            if cells[column]
        )


@lru_cache(maxsize=4096)
def header_role(label: str) -> str:
    if len(label) > 80:
        return ""
    text = _NOISE.sub("", fold(label))
    # A bilingual header has a line for each language.
    lines = [_NOISE.sub("", fold(line)) for line in re.split(r"[\n/]", label)]
    roles = (first_found(HEADERS, part) for part in (_BRACKETED.sub("", text), text, *lines))
    return next(filter(None, roles), "")


def is_header(row: Row, *, is_first: bool) -> bool:
    """A header that names no address counts only before any other, since a row of words can look like one."""
    if any(
        (cell[:1].isdecimal() or cell[3:][-1:].isdecimal()) and read_addresses(cell) for cell in row.cells
    ):
        return False
    roles = [header_role(cell) for cell in row.cells if cell.strip()]
    known = set(roles) - {""}
    if known.intersection(ADDRESS_ROLES):
        return (len(known) >= 2 and roles.count("") <= len(roles) * 0.6) or (
            is_first and len(set(row.cells) - {""}) > 1 and all(len(cell) < 40 for cell in row.cells)
        )
    if not is_first:
        return (
            "" not in roles and len(known) >= 2 and header_role(row.cells[0]) in ("code", "function", "bit")
        )
    return len(known) >= 2 and roles.count("") <= len(roles) / 2


def is_second_level(upper: Row, lower: Row) -> bool:
    filled = [cell for cell in lower.cells if cell.strip()]
    if len(filled) < 2 or any(map(read_addresses, filled)):
        return False
    return sum(bool(header_role(cell)) or cell in upper.cells for cell in filled) > len(filled) / 2


def labels_of(header: Sequence[Row], width: int) -> tuple[list[str], list[str]]:
    """Each column's label, and the role that it suggests. A lower level refines the one above it."""
    labels, roles = [""] * width, [""] * width
    for row in header:
        above = list(zip(labels, roles, strict=True))
        for column, cell in enumerate(row.cells[:width]):
            if not cell.strip():
                continue
            label, role = next((pair for pair in reversed(above[: column + 1]) if pair[0]), ("", ""))
            own = header_role(cell)
            if role in ("ignored", "range") or not own or (own == "register" and role):
                own = own if role == "range" and own in ("minimum", "maximum") else role
            labels[column], roles[column] = cell if cell == label else f"{label} {cell}".strip(), own
    return labels, roles


def find_columns(header: Sequence[Row], rows: Sequence[Row]) -> Columns | None:
    """None if this is no register table."""
    width = max(len(row.cells) for row in (*header, *rows))
    labels, hinted = labels_of(header, width)
    if "frame" in hinted:
        return None
    rows = [row for row in rows[:: len(rows) // _SAMPLED_ROWS + 1] if sum(map(bool, row.cells)) > 1]
    cells = _by_column(rows, width)
    addresses, is_named = _address_columns(hinted, cells)
    if not addresses or (len(rows) < 2 and not {"name", "description"}.intersection(hinted)):
        return None
    cells = _by_column(
        [row for row in rows if any(read_addresses(cell_at(row, c)) for c in addresses)], width
    )
    roles = ["address" if c in addresses else _role(hinted[c], cells[c], len(rows)) for c in range(width)]
    if not _choose_name(roles, cells):
        return None
    _split_name(roles, [*header, *rows])
    if not is_named:
        is_marked = _share(cells[addresses[0]], _is_unmistakable) > 0.8 and "code" not in hinted
        if not (is_marked or {"type", "access", "function"}.intersection(roles)):
            return None
    return Columns(tuple(labels), tuple(roles), not is_named and _counts_rows(cells[addresses[0]]))


def cell_at(row: Row, column: int) -> str:
    return row.cells[column].strip() if column < len(row.cells) else ""


def _address_columns(hinted: list[str], cells: list[list[str]]) -> tuple[list[int], bool]:
    """Also whether a header names any of them. Corrects `hinted`."""
    named = [
        c for c, role in enumerate(hinted) if role in ADDRESS_ROLES and _share(cells[c], _is_place) >= 0.5
    ]
    for column in list(named):
        # Beside an address, `Registers` counts them.
        if (
            len(named) > 1
            and hinted[column] == "register"
            and len(cells[column]) > 2
            and not _ascends(cells[column])
        ):
            named.remove(column)
            hinted[column] = "size" if all(len(cell) < 3 for cell in cells[column]) else "ignored"
    possible = ("", "offset") if named else ("", "offset", "serial", "name")
    rising = [c for c, role in enumerate(hinted) if role in possible and _ascends(cells[c])]
    return named + [c for c in rising if not _counts_rows(cells[c])] or rising[:1], bool(named)


def _role(hinted: str, cells: list[str], rows: int) -> str:
    if hinted in ("ignored", "serial", "high_byte", "low_byte", "end", "order") or not cells:
        return "" if hinted in ADDRESS_ROLES else hinted
    if hinted in ("", "type", "access", "function", "size", "description", "remark", *ADDRESS_ROLES):
        if _share(cells, read_access) >= 0.7:
            return "access"
        if (
            hinted != "description"
            and _share(cells, lambda cell: len(cell) < 25 and tables_named(cell)) >= 0.7
        ):
            return "function"
        if (
            hinted not in ("size", "description")
            and len(cells) > rows / 2
            and _share(cells, looks_like_type) >= 0.7
        ):
            return "type"
    if hinted == "function" and _share(cells, read_function) < 0.5:
        hinted = "description"
    if hinted == "bit" and _share(cells, read_bits) < 0.5:
        hinted = ""
    if hinted == "size" and _share(cells, lambda cell: cell[0].isdecimal()) < 0.5:
        hinted = "type" if _share(cells, looks_like_type) >= 0.5 else "name"
    is_text = _share(cells, _LETTERS.search) >= 0.5 or (
        hinted == "name" and _share(cells, lambda cell: cell[0].isalpha()) >= 0.5
    )
    if hinted in ("name", "description", "code", *ADDRESS_ROLES):
        return "" if not is_text else {"name": "name", "description": "description"}.get(hinted, "text")
    if hinted:
        return hinted
    if _share(cells, looks_like_unit) >= 0.6:
        return "unit"
    if _share(cells, _POWER_OF_TEN.fullmatch) >= 0.9 and set(cells) != {"1"}:
        return "gain"
    if _share(cells, read_range) >= 0.6:
        return "range"
    return "text" if is_text else ""


def _choose_name(roles: list[str], cells: list[list[str]]) -> bool:
    """Leaves one column as the name. One that repeats a few words groups the rows, whatever its header."""
    variety = {c: len(set(cells[c])) for role in TEXT_ROLES for c, its in enumerate(roles) if its == role}
    rows = max(map(len, cells))
    if not variety or (most := max(variety.values())) < min(3, rows / 2):
        return False
    varied = [column for column, count in variety.items() if count >= most / 2]
    chosen = min(varied, key=lambda column: _share(cells[column], _PARAMETER_CODE.fullmatch) > 0.8)
    for column in variety:
        if column == chosen:
            roles[column] = "name"
        elif roles[column] == "name":
            roles[column] = "text"
    return True


def _split_name(roles: list[str], rows: Sequence[Row]) -> None:
    """Under a cell that spans two columns, a name may have a group on the left and a member on the right."""
    name = roles.index("name")
    for left in (name, name - 1):
        is_spanned = any(row.spans and row.spans.get(left) == 2 for row in rows)
        if is_spanned and roles[left : left + 2] in (["name", "text"], ["name", ""], ["text", "name"]):
            roles[left : left + 2] = "group", "name"
            return


def _by_column(rows: Sequence[Row], width: int) -> list[list[str]]:
    return [[cell for row in rows if not is_blank(cell := cell_at(row, column))] for column in range(width)]


def _share(cells: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(cell)) for cell in cells) / len(cells) if cells else 0


def _is_place(cell: str) -> bool:
    return bool(read_addresses(cell) or labelled_bits(cell) or set(cell) <= set(".…"))


def _numbers(cells: list[str]) -> list[int]:
    return [int(found[0].digits, 16) for cell in cells if (found := read_addresses(cell))]


def _ascends(cells: list[str]) -> bool:
    numbers = _numbers(cells)
    steps = [after > before for before, after in pairwise(numbers) if after != before]
    return (
        len(numbers) >= 0.7 * len(cells)
        and len(steps) >= max(2, len(numbers) / 4)
        and sum(steps) >= 0.75 * len(steps)
    )


def _counts_rows(cells: list[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 7]
    return (
        len(numbers) > 0.9 * len(cells)
        and cells[0] == "1"
        and all(b - a == numbers[1] - 1 for a, b in pairwise(numbers))
        if len(numbers) > 1
        else False
    )


def _is_unmistakable(cell: str) -> bool:
    found = read_addresses(cell)
    return bool(found) and (
        len(found[0].digits) == 4
        if found[0].is_hex
        else len(found[0].digits) in (5, 6) and found[0].digits[0] in "34"
    )
