"""CSV cells that a spreadsheet leaves as they are."""

import re

# A formula, spaces at an end, or digits that would become another number or a date: 007, 3.10, 1e5, 1-2.
_NOT_SAFE_AS_TEXT = re.compile(r"'*(?:[=+\-@\s]|(?![1-9]\d{0,10}\Z|0\Z)\d[\d.,:/eE+-]*\Z)|.*\s\Z", re.DOTALL)


def as_text_cell(text: str) -> str:
    return f"'{text}" if _NOT_SAFE_AS_TEXT.match(text) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NOT_SAFE_AS_TEXT.match(cell[1:]) else cell
