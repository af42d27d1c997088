"""A spreadsheet's cells as text, with the digits that the spreadsheet shows."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date, time
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook

from fieldhand.config.errors import Invalid

_LARGEST_UNPACKED = 200 << 20
_MOST_CELLS = 5_000_000
_BUILT_IN_FORMATS = {"1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "9": "0%", "10": "0.00%"}
_FIXED_DIGITS = re.compile(r"[#,]*0+(?:\.(0+))?(%?)")


def sheets(data: bytes) -> Iterator[list[list[str]]]:
    try:
        formats = _formats(data) if data.startswith(b"PK") else {}
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            sheet, shown = book.get_sheet_by_name(name, load_merged_cells=False), formats.get(name, {})
            if sheet.total_height * sheet.total_width > _MOST_CELLS:
                raise Invalid(
                    f"a sheet has more than {_MOST_CELLS:,} cells; keep the rows around the capture"
                )
            rows = sheet.to_python(skip_empty_area=False)
            yield [
                [_text(cell, shown.get((r, c), "")) for c, cell in enumerate(row)]
                for r, row in enumerate(rows)
            ]
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError, IndexError) as error:
        raise Invalid(
            f"this spreadsheet is damaged or encrypted ({error}); save it again, or as CSV"
        ) from None


def _text(cell: object, number_format: str) -> str:
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return str(cell)
    if fixed := _FIXED_DIGITS.match(number_format):
        return f"{cell * (100 if fixed[2] else 1):.{len(fixed[1] or '')}f}{fixed[2]}"
    return f"{cell:.15g}"


def _formats(data: bytes) -> dict[str, dict[tuple[int, int], str]]:
    """By sheet, row and column. Calamine gives 50.00 as 50, and the zeros tell the display's resolution."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise Invalid(f"this spreadsheet unpacks to more than {_LARGEST_UNPACKED >> 20} MB")
        if "xl/styles.xml" not in archive.namelist():
            return {}

        def find(member: str, path: str) -> list[ElementTree.Element]:
            return ElementTree.fromstring(archive.read(member)).findall(path)

        codes = _BUILT_IN_FORMATS | {
            f.attrib["numFmtId"]: f.attrib["formatCode"] for f in find("xl/styles.xml", "{*}numFmts/*")
        }
        styles = [codes.get(style.get("numFmtId", ""), "") for style in find("xl/styles.xml", "{*}cellXfs/*")]
        if not any(map(_FIXED_DIGITS.match, styles)):
            return {}
        targets = {link.get("Id"): link.attrib["Target"] for link in find("xl/_rels/workbook.xml.rels", "*")}
        formats = {}
        for sheet in find("xl/workbook.xml", "{*}sheets/*"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            with archive.open("xl/" + targets[link].removeprefix("/").removeprefix("xl/")) as member:
                formats[sheet.attrib["name"]] = found = dict[tuple[int, int], str]()
                for _, element in ElementTree.iterparse(member):
                    place = re.fullmatch(r"([A-Z]+)(\d+)", element.get("r", ""))
                    if place and element.get("s", "").isdecimal():
                        column = sum(
                            (ord(letter) - 64) * 26**power for power, letter in enumerate(place[1][::-1])
                        )
                        found[int(place[2]) - 1, column - 1] = styles[int(element.attrib["s"])]
                    element.clear()
        return formats
