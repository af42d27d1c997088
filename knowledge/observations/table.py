"""Finds the readings in a table: one on each row, or a trend export with a column for each tag."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from fieldhand.config.decoding import decode_text
from fieldhand.config.errors import ConfigError, Invalid, Problem, quote
from fieldhand.config.text_cells import from_text_cell
from fieldhand.knowledge.documents.containers import read_content
from fieldhand.knowledge.documents.containers.kinds import kind_of
from fieldhand.knowledge.documents.containers.reading import bytes_of
from fieldhand.knowledge.observations.numbers import decimal_mark, shown_number
from fieldhand.knowledge.observations.photo import read_display
from fieldhand.knowledge.observations.times import Time, day_comes_first, parse_time
from fieldhand.knowledge.observations.words import words

LARGEST_FILE = 8 << 20
MOST_LABELS = 1000
_MOST_ROWS_ABOVE_HEADER = 50

Rows = list[list[str]]


class Observation(Struct, frozen=True, gc=False):
    label: str
    # As shown, without the unit.
    text: str
    # None for a state, such as ON.
    value: float | None
    # One step of the last digit.
    resolution: float = 1
    unit: str = ""
    # Unix seconds by the observer's clock, which may be wrong.
    time: float | None = None
    time_resolution: float = 1
    time_text: str = ""


class _Cell(NamedTuple):
    row: int
    label: str
    value: str
    unit: str
    time: str


def read_observations(source: Path | bytes, name: str = "observations") -> list[Observation]:
    """Raises `MissingExtra`, or `ConfigError` with the file (or else `name`), the row and the cause."""
    name = str(source) if isinstance(source, Path) else name
    try:
        source = bytes_of(source)
        if kind_of(source) == "image":
            return _photographed(source)
        if len(source) > LARGEST_FILE:
            raise Invalid(
                f"it is larger than {LARGEST_FILE >> 20} MB; keep the rows around the time of the capture"
            )
        for rows, mark in _tables(source):
            if (cells := _cells(rows)) is not None:
                return _observations(cells, mark)
        raise Invalid("no header found; name the columns label and value, or time and then each tag")
    except Invalid as error:
        raise ConfigError([Problem(error.field, str(error))], name) from None


def is_photo(file: Path) -> bool:
    """Never for a pipe, which can be read only once."""
    return file.is_file() and kind_of(bytes_of(file)) == "image"


def _photographed(data: bytes) -> list[Observation]:
    readings, taken = read_display(data)
    mark = decimal_mark({reading.value for reading in readings}, ".")
    seconds = None
    with suppress(Invalid):
        seconds = parse_time(taken, day_first=True).seconds
    found = []
    for label, text, unit in readings:
        number = None
        with suppress(Invalid):  # refusing the photo would leave nothing to correct
            number = shown_number(text, mark)
        value, resolution, text, _ = number or (None, 1, text, "")
        found.append(Observation(label, text, value, resolution, unit, seconds, 1, taken if seconds else ""))
    return found


def _tables(data: bytes) -> Iterator[tuple[Rows, str | None]]:
    """Each way to see the file as a table, with the decimal mark that such a table usually has."""
    if kind_of(data) != "text":
        for block in read_content(data).blocks:
            rows = {row.number: row.cells for row in block.rows}
            yield [rows.get(number, []) for number in range(1, max(rows) + 1)], "."
        return
    if (text := decode_text(data)) is None:
        raise Invalid("this is not text, a spreadsheet or a photo; save the table as CSV UTF-8")
    # Decimal commas cut some lines too, so the separator that is in the most lines goes first.
    head = text.split("\n", 2 * _MOST_ROWS_ABOVE_HEADER)[: 2 * _MOST_ROWS_ABOVE_HEADER]
    for separator in sorted(",;\t|", key=lambda mark: -sum(mark in line for line in head)):
        lines = io.StringIO(text, newline="")
        with suppress(csv.Error):
            yield (
                list(csv.reader(lines, delimiter=separator, skipinitialspace=True)),
                None if separator == ";" else ".",
            )


def _role(title: str) -> str | None:
    bare = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", title).casefold())
    return next((role for role, names in words().headers.items() if bare in names), None)


def _cells(rows: Rows) -> list[_Cell] | None:
    """None if no row is a header."""
    numbered = [
        (number, [" ".join(from_text_cell(cell).replace("\0", "").split()) for cell in row])
        for number, row in enumerate(rows, 1)
        if "".join(row).strip()
    ]
    headers = [
        (index, [_role(title) for title in row])
        for index, (_, row) in enumerate(islice(numbered, _MOST_ROWS_ABOVE_HEADER))
    ]
    for index, roles in headers:
        if "label" in roles and "value" in roles:
            return list(_listed(roles, _body(numbered, index)))
    for index, roles in headers:
        titles = numbered[index][1]
        if len(titles) > 1 and not _is_time(titles[0]) and not _is_time(titles[1]):
            if (
                "time" not in roles
                and "date" not in roles
                and any(_is_time(row[0]) for _, row in numbered[index + 1 : index + 2])
            ):
                roles[0] = "time"
            if ("time" in roles or "date" in roles) and any(
                role is None and title for role, title in zip(roles, titles, strict=True)
            ):
                return list(_trend(titles, roles, _body(numbered, index)))
    return None


def _is_time(text: str) -> bool:
    with suppress(Invalid):
        return ":" in text and bool(parse_time(text, day_first=day_comes_first([text])))
    return False


def _body(numbered: list[tuple[int, list[str]]], header: int) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each as wide as it."""
    titles = numbered[header][1]
    for number, row in numbered[header + 1 :]:
        if any(row[len(titles) :]):
            hint = "if a number has a decimal comma, put it in quotes or separate the columns with semicolons"
            raise Invalid(f"it has more cells than the header; {hint}", f"row {number}")
        if row != titles:
            yield number, (row + [""] * len(titles))[: len(titles)]


def _time_text(roles: list[str | None], row: list[str]) -> str:
    return " ".join(row[roles.index(role)] for role in ("date", "time") if role in roles).strip("' ")


def _listed(roles: list[str | None], body: Iterator[tuple[int, list[str]]]) -> Iterator[_Cell]:
    for number, row in body:
        label, value, unit = (
            row[roles.index(role)] if role in roles else "" for role in ("label", "value", "unit")
        )
        if re.search(r"\d", value) and not label:
            raise Invalid(f"the value {quote(value)} has no label", f"row {number}")
        if unit.isdecimal() and unit != "1" and value.lstrip("-").isdecimal():
            raise Invalid(
                f"a comma seems to cut {value},{unit} in two; put the number in quotes", f"row {number}"
            )
        if label:
            yield _Cell(number, label, value, unit, _time_text(roles, row))


def _trend(
    titles: list[str], roles: list[str | None], body: Iterator[tuple[int, list[str]]]
) -> Iterator[_Cell]:
    tags = [column for column, role in enumerate(roles) if titles[column] and role in (None, "value")]
    if repeated := next((titles[c] for c in tags if titles.count(titles[c]) > 1), None):
        raise Invalid(f"two columns are named {quote(repeated)}; give each tag a name of its own")
    units = [""] * len(titles)
    for position, (number, row) in enumerate(body):
        time = _time_text(roles, row)
        if re.search(r"\d", time):
            yield from (_Cell(number, titles[column], row[column], units[column], time) for column in tags)
        elif position == 0:
            units = [unit.strip("[]()") for unit in row]


@contextmanager
def _at(row: int) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(str(error), f"row {row}") from None


def _observations(cells: list[_Cell], usual_mark: str | None) -> list[Observation]:
    gaps = words().gaps
    cells = [cell for cell in cells if cell.value and cell.value.casefold() not in gaps]
    if not cells:
        raise Invalid("there are no readings below the header")
    if len({cell.label for cell in cells}) > MOST_LABELS:
        raise Invalid(f"there are more than {MOST_LABELS} labels; keep those of the captured devices")
    mark = decimal_mark({cell.value for cell in cells}, usual_mark)
    day_first = day_comes_first({cell.time for cell in cells})
    number_of = cache(lambda text: shown_number(text, mark))
    time_of = cache(lambda text: parse_time(text, day_first))
    found = []
    for row, label, text, unit, time_text in cells:
        with _at(row):
            number = number_of(text)
            time: Time | None = time_of(time_text) if time_text else None
        value, resolution, text, own_unit = number or (None, 1, text, "")
        seconds, vagueness = time or (None, 1)
        unit = own_unit or ("" if unit in gaps else unit)
        found.append(Observation(label, text, value, resolution, unit, seconds, vagueness, time_text))
    return found
