"""What one row says of its value. Its neighbours and the prose have their say later."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from fieldhand.knowledge.documents.registers.addresses import labelled_bits, read_bits
from fieldhand.knowledge.documents.registers.columns import TEXT_ROLES, cell_at
from fieldhand.knowledge.documents.registers.datatypes import (
    Type,
    access_beside,
    read_access,
    read_function,
    read_order,
    read_type,
)
from fieldhand.knowledge.documents.registers.listings import Line, Listing
from fieldhand.knowledge.documents.registers.locating import Place
from fieldhand.knowledge.documents.registers.row_scale import Cells, ScaleReader
from fieldhand.knowledge.documents.registers.scales import Scaling, decimals_of_range, read_range, read_states
from fieldhand.knowledge.documents.registers.vocabulary import WORDS, any_of, fold, is_blank, one_line
from fieldhand.protocols.modbus.address import Table

_FOOTNOTE = re.compile(r"(?:[ *†‡]|[¹²³⁴]\)|\[\^?\d\](?<=\^\d\]))+$|^\*+")
_CLAUSE = re.compile("[\uff0c\uff1b。]|, (?=unsigned|signed|unit)|(?<=[\u4e00-\u9fff]),")
_SIZE = re.compile(r"(\d{1,4})(?:[.,]0+)?(?![\d/.,]) ?(?:个)?(?:(bytes?|字节|b$)|(bits?|位)|(w|reg|字|寄))?")
_BROKEN_WORD = re.compile(
    rf"(?<=[A-Za-z]{{4}})\n(?!(?:{any_of('short')}|(?i:{any_of('unit')}))\b)(?=[a-z]{{1,2}}\b|[a-z]{{1,4}}[A-Z])"
)
_LEGIBLE = 0.85


@dataclass(slots=True)
class Entry:
    line: Line
    place: Place
    name: str
    notes: list[str]
    type: Type | None
    # By the row's own word.
    registers: int | None
    bits: range | None
    table: Table | None
    access: str | None
    order: str | None
    scaling: Scaling
    states: dict[int, str] | None
    is_signed: bool | None
    doubts: list[str]
    # Those that its range is printed with.
    decimals: int = 0
    remarks: list[str] = field(default_factory=list)
    # Registers past its place, for an element of an array or of a repeated block.
    shift: int = 0
    # What the row comes to.
    datatype: str = ""
    width: int = 1

    @property
    def number(self) -> int:
        return self.place.number + self.shift


class RowReader:
    def __init__(self, listing: Listing, places: list[Place | None]) -> None:
        self._columns = listing.columns
        self._roles = list(enumerate(listing.columns.roles))
        self.cells = [self._cells(line) for line in listing.lines]
        placed = [(cells, place) for cells, place in zip(self.cells, places, strict=True) if place]
        self._shared = _shared_addresses(self.cells)
        self._size_bits = self._calibrated_size(placed)
        self._scales = ScaleReader(listing.columns, [cells for cells, _ in placed])

    def _cells(self, line: Line) -> Cells:
        cells: Cells = {}
        for column, role in self._roles:
            if not is_blank(cell := cell_at(line.row, column)):
                cells.setdefault(role, []).append(cell)
        if "group" in cells:
            cells["name"] = [" ".join(dict.fromkeys([*cells["group"], *cells.get("name", ())]))]
        return cells

    def _calibrated_size(self, placed: list[tuple[Cells, Place]]) -> int:
        """The bits in 1 of the length column. Types and address steps are surer than its header."""
        if not (columns := self._columns.of("size")):
            return 16
        votes: Counter[float] = Counter()
        for (cells, place), (_, after) in pairwise([*placed[:500], *placed[-1:]]):
            if (size := _SIZE.match(fold(cells.get("size", [""])[0]))) and (count := int(size[1])):
                if (kind := _type_of(cells)) and kind.bits and kind.bits > 8 and not kind.length:
                    votes[kind.bits / count] += 1
                votes[16 * (after.number - place.number) / count] += 1
        said = 8 if WORDS["bytes"].search(fold(self._columns.labels[columns[0]])) else 16
        return max((said, 16, 8, 1), key=lambda bits: votes[bits] + (bits == said) / 2)

    def bits_of(self, cells: Cells) -> tuple[range, str] | None:
        """The bits that a row stands for, and its name if they share a cell."""
        if "bit" in cells and (bits := read_bits(cells["bit"][0])):
            return bits, ""
        for role in ("address", "type", "size", *TEXT_ROLES):
            for cell in cells.get(role, ()):
                found = labelled_bits(cell) if cell[0] in "bB" else None
                # A remark on a whole word may mention one of its bits, and `Bit16` is also a type.
                is_own = role in ("address", "name") or "address" not in cells
                if found and not is_own and len(cell) < 12:
                    is_bool = (kind := _type_of(cells)) is not None and kind.kind == "bool"
                    is_own = not found[1] or is_bool or cells["address"][0] in self._shared
                if found and is_own and (role != "type" or found[0].start not in (16, 32)):
                    return found
        return None

    def read(self, line: Line, cells: Cells, place: Place) -> Entry:
        bits, bit_name = self.bits_of(cells) or (place.bits, "")
        texts = [cell for role in TEXT_ROLES for cell in cells.get(role, ())]
        named = [cell for cell in texts if cell[0] not in "bB" or not labelled_bits(cell)] if bits else texts
        name, rest = _name(
            bit_name or (named[0] if named and (bits or texts[0] not in cells.get("remark", ())) else "")
        )
        notes = [*filter(None, [rest]), *(named if bit_name or not name else named[1:])]
        said = fold(" ".join([name, *notes, *cells.get("type", ())]))
        doubts = [place.doubt] if place.doubt else []
        kind = _type_of(cells)
        if "type" not in cells and (
            named_type := WORDS["type"].search(f"{said} {fold(cells.get('unit', [''])[0])}")
        ):
            kind = read_type(named_type[0])
        elif kind is None and "type" in cells:
            doubts.append(f"its type {one_line(cells['type'][0])!r} is not known")
        if not bits and not (kind and kind.kind in ("int", "float")) and WORDS["sign_bit"].search(said):
            doubts.append("a remark gives it a sign bit, which may or may not mean two's complement")
        if line.row.legibility < _LEGIBLE:
            doubts.append("it was hard to read in the image")
        if self._columns.is_guess:
            doubts.append("its address may be only the row's number")
        listed = (read_states(cell) for role in ("unit", "range") for cell in cells.get(role, ()))
        return Entry(
            line,
            place,
            name,
            notes,
            kind,
            self._registers(cells) or place.registers,
            bits,
            place.table or next(filter(None, map(read_function, cells.get("function", ()))), None),
            self._access(cells),
            next(filter(None, map(read_order, [*cells.get("order", ()), *cells.get("type", ())])), None),
            self._scales.read(cells, [name, *notes], doubts),
            next(filter(None, [*listed, *map(read_states, notes)]), None),
            _is_signed(cells, said, notes),
            doubts,
            max(map(decimals_of_range, [*cells.get("range", ()), *notes]), default=0),
        )

    def _registers(self, cells: Cells) -> int | None:
        if "size" not in cells or not (size := _SIZE.match(fold(cells["size"][0]))):
            return None
        each = 8 if size[2] else 1 if size[3] else 16 if size[4] else self._size_bits
        return -(-int(size[1]) * each // 16) or None

    def _access(self, cells: Cells) -> str | None:
        if said := {access for cell in cells.get("access", ()) if (access := read_access(cell))}:
            return said.pop() if len(said) == 1 else "RW"
        if self._columns.of("writable"):
            return "RW" if WORDS["yes"].fullmatch(fold(cells.get("writable", [""])[0])) else "R"
        beside = (cell for role in ("type", "address") for cell in cells.get(role, ()) if not cell.isalnum())
        return next(filter(None, map(access_beside, beside)), None)


def _shared_addresses(rows: list[Cells]) -> set[str]:
    """Those with several rows: printed again, or left blank in a row of a bit below."""
    counts: Counter[str] = Counter()
    address = ""
    for cells in rows:
        address = cells.get("address", [address])[0]
        counts[address] += "address" in cells or any(labelled_bits(each[0]) for each in cells.values())
    return {address for address, count in counts.items() if count > 1}


def _type_of(cells: Cells) -> Type | None:
    """Of a type column and a format column, one may have the width and the other the kind."""
    types = [kind for cell in cells.get("type", ()) if (kind := read_type(cell))]
    if len(types) < 2:
        return types[0] if types else None
    chosen = next((kind for kind in types if kind.kind != "word"), types[0])
    return chosen._replace(bits=chosen.bits or next((kind.bits for kind in types if kind.bits), None))


def _name(cell: str) -> tuple[str, str]:
    """The name, and what follows it where one sentence has name, type and unit."""
    if "\n" in cell:
        # Deleting one language of a bilingual cell leaves its digits on a line of their own.
        first, _, others = cell.partition("\n")
        cell = others if not any(map(str.isalpha, first)) and others.strip() else cell
        cell = _BROKEN_WORD.sub("", cell)
    text = one_line(cell)
    if (clause := _CLAUSE.search(text)) and clause.start():
        return text[: clause.start()].strip(), text[clause.end() :]
    return _FOOTNOTE.sub("", text).strip("`"), ""


def _is_signed(cells: Cells, said: str, notes: list[str]) -> bool | None:
    if "signed" in cells:
        text = fold(cells["signed"][0])
        return bool(WORDS["yes"].fullmatch(text) or WORDS["signed"].search(text) or text == "s")
    if WORDS["unsigned"].search(said):
        return False
    if WORDS["signed"].search(said) or fold(cells.get("minimum", [""])[0]).startswith("-"):
        return True
    limits = read_range(cells["range"][0]) if "range" in cells else None
    if limits:
        return limits[0] < 0
    if cells.get("minimum", [""])[0][:1].isdecimal() and "type" not in cells:
        return False
    return any((noted := read_range(note)) and noted[0] < 0 < noted[1] for note in notes) or None
