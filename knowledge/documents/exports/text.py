"""An export's bytes as text, and its numbers."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from fieldhand.config.decoding import decode_text
from fieldhand.config.errors import Invalid, quote

_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,80}encoding\s*=\s*["']((?!utf)[\w-]+)""", re.IGNORECASE)
_NAME = re.compile(r'\n|"name"\s*:\s*"([^"\n]*)"')
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[.,'\s][0-9]{3}){1,5}")
_INTEGER = re.compile(r"\s*([-+]?)(?:0x([0-9a-f]{1,16})|([0-9]{1,20})(?:[.,]0+)?)\s*", re.IGNORECASE)


def as_text(data: bytes) -> str:
    """Every line ends in a newline alone."""
    return _decoded(data).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\0\x1a")


def _decoded(data: bytes) -> str:
    # UTF-8 comes before what an XML file declares, since an editor that saves it leaves the declaration.
    if declared := _DECLARED.match(data):
        for encoding in ("utf-8", declared[1].decode()):
            with suppress(LookupError, UnicodeError):
                return data.decode(encoding)
    if (text := decode_text(data)) is None:
        raise Invalid("it starts as an export, but has bytes that are not text; export the file again")
    return text


def decode_json(text: str, shape: Any) -> Any:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"the JSON is damaged: {error}") from None


def name_lines(text: str) -> dict[str, int]:
    """The line on which each `name` first stands, since the JSON decoder gives no places."""
    lines: dict[str, int] = {}
    line = 1
    for match in _NAME.finditer(text):
        if match[1] is None:
            line += 1
        else:
            lines.setdefault(match[1], line)
    return lines


def maybe_integer(text: str) -> int | None:
    """Decimal or with 0x. A spreadsheet may have added `.0`, or grouped the digits."""
    if _GROUPED.fullmatch(text):
        is_ambiguous = text[-4:] in (".000", ",000") and text[:-4].isdecimal()
        return None if is_ambiguous else int(re.sub(r"\D", "", text))
    if not (match := _INTEGER.fullmatch(text)):
        return None
    return int(match[1] + match[2], 16) if match[2] else int(match[1] + match[3])


def natural(text: str, line: int) -> int:
    if (number := maybe_integer(text)) is None or number < 0:
        raise damaged(f"{quote(text)} stands where a whole number belongs", line)
    return number


def damaged(cause: str, line: int) -> Invalid:
    return Invalid(f"line {line}: {cause}; export the file again")
