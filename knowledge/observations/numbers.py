"""A displayed number: its value, how finely it is shown, and the unit behind it."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from fieldhand.config.errors import Invalid, quote

_NUMBER = re.compile(
    r"([-+]?) ?"
    r"((?:\d+(?:[ '\u2019]\d{3}(?!\d))*|(?=[.,]\d))(?:[.,]\d+)*)[.,]?"  # digits, perhaps in groups
    r"(e[-+]?\d{1,2})?"
    r"\s*([^\d.,:\s-].*|1/.+|)",  # a unit
    re.I,
)
_HEX = re.compile(r"0x[0-9a-f]{1,16}", re.I)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{2,3})*[.,]\d{3}")
_MOST_DIGITS = 30


class Shown(NamedTuple):
    value: float
    resolution: float
    digits: str
    unit: str


def _parts(text: str) -> re.Match[str] | None:
    # A leading apostrophe is how a spreadsheet is told to leave digits alone.
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip().removeprefix("'")
    # Spreadsheets and some exports write -8.4 as (8.4) or 8.4-.
    return _NUMBER.fullmatch(re.sub(r"^\((\d[\d.,]*)\)|^(\d[\d.,]*)-$", r"-\1\2", plain))


def _own_mark(digits: str) -> str | None:
    """The decimal mark, if the number alone tells."""
    marks = re.findall("[.,]", digits)
    if not marks or _MAYBE_THOUSANDS.fullmatch(digits):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def decimal_mark(texts: Iterable[str], usual: str | None) -> str | None:
    """The one that the file's numbers show. `usual` holds if none does, and None stands for either."""
    numbers = [parts[2] for text in texts if (parts := _parts(text))]
    if marks := set(map(_own_mark, numbers)) - {None}:
        return marks.pop() if len(marks) == 1 else None
    return None if any("," in digits for digits in numbers) else usual


def shown_number(text: str, mark: str | None) -> Shown | None:
    """None for a word."""
    if _HEX.fullmatch(text):
        return Shown(int(text, 16), 1, text, "")
    if not (parts := _parts(text)):
        if re.fullmatch(r"[-+.,\d\s]+", text):
            raise Invalid(f"{quote(text)} is not a number; write it as the display shows it, such as 230.1")
        return None
    sign, digits, exponent, unit = parts.groups("")
    if not (mark := _own_mark(digits) or mark) and _MAYBE_THOUSANDS.fullmatch(digits):
        whole, decimal = re.sub("[.,]", "", digits), digits.replace(",", ".")
        raise Invalid(
            f"{quote(text)} may be {whole} or {decimal}; write the one that is meant, such as {decimal}0"
        )
    whole, _, fraction = digits.partition(mark or ".")
    if (
        len(digits) > _MOST_DIGITS
        or re.search("[.,]", fraction)
        or (re.search("[.,]", whole) and not _GROUPED.fullmatch(whole))
    ):
        raise Invalid(f"{quote(text)} is not a number; write it as the display shows it, such as 230.1")
    number = Decimal(f"{sign}{re.sub(r'[^0-9]', '', whole) or 0}.{fraction}{exponent}")
    return Shown(float(number), float(f"1e{number.as_tuple().exponent}"), f"{number:f}", unit.strip())
