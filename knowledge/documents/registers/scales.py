"""Scale, offset, unit and enumeration, wherever a row says them."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from fieldhand.knowledge.documents.registers.vocabulary import (
    HEADERS,
    WORDS,
    any_of,
    fold,
    is_blank,
    one_line,
    plain,
)

_N = r"(?:[1-9]\d{0,2}(?:[ ']000)+|\d{1,12}(?:[.,] ?\d{1,9})?)"
_FACTOR = (
    rf"(?:10 ?(?:\^|\*\*) ?\(?[-+]?\d\)?|10-\d|1 ?/ ?\d{{1,9}}|\d(?:[.,]\d+)?e[-+]?\d\d?|{_N}|\.\d{{1,9}})"
)
_UNIT = rf"(?P<unit>{any_of('unit')})(?![a-z\d])"
_TEN = r"(?:10{1,6}|0[.,]0{0,5}1)(?![\d.,]\d|\d)"
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:[.,' ]000)+")
_FACTOR_CELL = re.compile(
    rf"(?:{any_of('raw')} ?)?(?P<by>[x*/:]?) ?(?P<n>-?{_FACTOR}) ?(?P<rest>[^\d\s.,=:~-]\D{{0,8}}|m3.*)?",
    re.I,
)
_SCALED_UNIT = re.compile(
    rf"(?:[x*\u00d7]|(?P<by>[/\u00f7]))? ?(?P<n>{_FACTOR}) ?[x*]? ?"
    r"(?P<unit>(?:[^\d\s.,/~=:-][^=:]*?)?)(?:/(?:bit|lsb|digit))?",
    re.I,
)
_UNIT_THEN_SCALE = re.compile(
    rf"(?P<unit>\D*?|m3) ?(?:(?P<by>[x*/\u00d7])|[(,] ?(?P<inner>[x*/]?)) ?(?P<n>{_FACTOR})\)?", re.I
)


def _compiled(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.I) for pattern in patterns]


_OFFSET = rf"(?: ?(?P<offset>[-+] ?{_N})(?![\d*]))?"
_MULTIPLIED = _compiled(
    rf"{any_of('resolution')}[ :=]*(?P<n>{_FACTOR}) ?{_UNIT}",
    rf"(?<![\d.,])(?P<n>{_FACTOR}) ?{_UNIT} ?(?:/|per |pro ) ?(?:bit|lsb|digit|count)",
    rf"(?:^|[(\[]) ?(?!0,\d(?:$|[)\]]))[x*]? ?"
    rf"(?P<n>0[.,]0*[125]|1/10+) ?(?:{_UNIT})? ?(?:$|[)\]])",
    rf"(?:(?<![a-z\d])x|\*|{any_of('resolution')}|{any_of('factor')})[ :=]*"
    rf"(?P<n>0[.,]\d+|1/10+)(?: ?{_UNIT})?{_OFFSET}",
    rf"{any_of('multiply')} ?(?P<n>0[.,]\d+)",
    rf"(?<![\d.,])(?P<n>0[.,]\d+) ?{_UNIT}[ -](?:steps?|increments?|schritten?)\b",
    rf"^[^\d±<>]*(?<!default)(?<!step)[ ,](?P<n>0[.,]0*1) ?{_UNIT}$",
)
_DIVIDED = _compiled(
    rf"(?:{any_of('raw')}(?: ?[hl])?\)? ?/|^[vx] ?/|{any_of('divide')}|(?:^|[(\[]) ?/)"
    rf" ?(?P<n>{_TEN}){_OFFSET}",
    rf"[(\[]{_UNIT} ?/ ?(?P<n>{_TEN})",
)
# "x10" is as often what the device did to the value as what the reader must do.
_EITHER_WAY = _compiled(
    rf"(?:(?<![a-z\d])x|(?<!\d)(?<!\d )\*|{any_of('factor')}|{any_of('multiply')})[ :=]*"
    rf"(?P<n>10{{1,4}})(?![\d.,]\d|\d)",
    r"(?<![\d.])(?P<n>10{1,4}) ?(?:times|倍)",
)
_DIGITS = {"一": "1", "两": "2", "二": "2", "三": "3", "one": "1", "two": "2", "three": "3"}
_DIGITS |= {"eine": "1", "einer": "1", "zwei": "2", "drei": "3"}
_DECIMALS = re.compile(
    rf"(?<![\d.])(?P<n>[1-4]|{'|'.join(_DIGITS)}) ?{any_of('decimals')}|^fix(?P<fix>\d)$", re.I
)
_SHIFTED = re.compile(
    rf"\( ?{any_of('raw')} ?(?P<shift>[-+] ?{_N}) ?\) ?(?P<by>[x*/]) ?(?P<n>{_N})(?: ?{_UNIT})?", re.I
)
_BARE_EXAMPLE = re.compile(
    rf"(?<![\w.,])(?P<raw>[1-9]\d{{1,8}}) ?{any_of('means')} ?(?:[a-z]{{1,8}} ?)?"
    r"(?P<whole>\d{1,9})[.,](?P<part>\d{1,4})(?![\d.,]\d|\d)",
    re.I | re.A,
)
_TENS_IN_WORDS = re.compile(r"(?<![二三四五六七八九十百千])一?([十百千万])(?=倍)")
_TO = r" ?(?:\.\.+|--?|~|to|bis|至|到) ?"
_ANY_UNIT = rf"(?: ?{any_of('unit')}(?![a-z]))?"
_SPANS = re.compile(
    rf"(?<![a-z\d.,])(?:0x[0-9a-f]+ ?\()?(?P<raw_low>[-+]?\d{{1,9}})\)?{_TO}"
    rf"(?:0x[0-9a-f]+ ?\()?(?P<raw_high>[-+]?\d{{1,9}})\)? ?{any_of('means')} ?"
    rf"(?P<low>[-+]?{_N}){_ANY_UNIT}{_TO}(?P<high>[-+]?{_N})(?: ?{_UNIT})?",
    re.I,
)
_EXAMPLE = re.compile(
    rf"(?<![\w.,])(?P<raw>-?\d{{1,9}}) ?(?:lsb |bit |digit |count )?"
    rf"{any_of('means')} ?(?P<n>[-+]?{_N}) ?{_UNIT}",
    re.I | re.A,
)
_NAMED_UNIT = re.compile(
    rf"(?:[(\[](?<![a-z]\((?=[a-z]\).))|\bin |单位[ :为]*|unit ?: ?){_UNIT}(?:[)\],;]|[ *]*$)", re.I
)
_RANGE_UNIT = re.compile(rf"\d ?{_UNIT}$", re.I)
_STATE = re.compile(
    r"(?:^|(?<=[\s,;/|(。、]))(0x[0-9a-f]{1,4}|\d{1,5}) ?(?:[:=]|-+>|-(?= ?[^\d\s])|表示|代表) ?", re.I
)
_RANGE = re.compile(
    rf"\[? ?(?P<low>[-+]? ?{_N})[^\d\s.,~/-]{{0,3}} ?(?:\.\.+|[~,;/-]|to|bis|至) ?(?P<high>[-+]?{_N})"
)
_RANGE_LABEL = re.compile(rf"^[^\W\d]{{0,8}} ?(?:{HEADERS['range'].pattern})[ :]*")
_NO_FACTOR = re.compile(
    rf"(?<![a-z]){any_of('no_factor')}(?: value| is|[值为是 .:=])*[-+]?{_N}"
    r"|(?<![\d.,])\d{1,9}(?:(?:, ?|/)\d{1,9}){2,}"
    r"|(?:^|(?<=[,;(] )|(?<=[,;(]))\d{1,5} ?[:=] ?(?!one\b)(?=[^\W\d])"
)
_ANY_RANGE = re.compile(
    rf"(?<![\d.,])(?P<low>[-+]?{_N}){_ANY_UNIT}(?:{_TO}|(?=[,;] ?{_N}\])[,;] ?)(?P<high>[-+]?{_N})|± ?{_N}"
)
_LONE_FACTOR = re.compile(
    r"(?<![a-wyz\d])(?<![a-z\d]x)(?<!\d[.,])"
    r"(?:1 ?/ ?[1-9]\d+|1(?:[,' ]000)+|10+(?:[.,]0+)?|(?:0[.,]|\.)0*1|1e[-+]?\d)(?![.,]?\d)"
)


class Scaling(NamedTuple):
    scale: float | None = None
    unit: str = ""
    offset: float = 0
    # The scale is as printed, and may be meant to divide.
    either_way: bool = False


def number(text: str) -> float:
    text = text.replace(" ", "").lower()
    if _THOUSANDS.fullmatch(text):
        return float(re.sub("[.,']", "", text))
    if power := re.fullmatch(r"10(?:\^|\*\*|(?=-))\(?([-+]?\d)\)?", text):
        return 10.0 ** int(power[1])
    above, _, below = text.replace(",", ".").partition("/")
    return float(above) / (float(below or 1) or math.inf)


@lru_cache(maxsize=1024)
def read_factor(cell: str) -> Scaling | None:
    """A cell of a scale column. Only an operator or a unit in the cell says which way it goes."""
    if not (match := _FACTOR_CELL.fullmatch(plain(cell.replace("10\u207b", "10^-")))):
        ways = (
            read_unit(cell) if looks_like_unit(cell) else None,
            read_remark(cell),
            scale_of_examples(read_examples(cell), ""),
        )
        return next((said for said in ways if said and said.scale), None)
    value, unit = number(match["n"]), match["rest"] or ""
    if match["by"] in ("/", ":"):
        return Scaling(1 / value if value else None, unit)
    if not WORDS["unit"].fullmatch(unit.lower()):
        unit = ""
    is_said = unit or re.search(r"[/^*]|\d-", match["n"]) or (match["by"] and value < 1)
    return Scaling(value, unit, either_way=not is_said)


@lru_cache(maxsize=4096)
def read_unit(cell: str) -> Scaling:
    """The unit keeps the document's own spelling."""
    text = one_line(cell)
    if text[:1] + text[-1:] in ("[]", "()") and not read_range(text):
        text = text[1:-1]
    if (
        is_blank(text)
        or WORDS["no_unit"].fullmatch(text.lower())
        or len(text) > 20
        or text.count(" ") > 2
        or re.search("[=:\uff1a]", text)
    ):
        return Scaling()
    if (match := _SCALED_UNIT.fullmatch(text)) and (value := number(match["n"])):
        unit = "" if match["unit"].lower() in ("times", "倍") else match["unit"]
        if match["by"]:
            return Scaling(1 / value, unit)
        return Scaling(value, unit, either_way=value > 1 and not unit)
    if (match := _UNIT_THEN_SCALE.fullmatch(text)) and (value := number(match["n"])):
        if "/" in (match["by"], match["inner"]):
            return Scaling(1 / value, match["unit"])
        return Scaling(value, match["unit"], either_way=value > 1)
    return Scaling() if re.match(r"[-+\[]?\d(?!/[a-z])", text) else Scaling(unit=text)


def looks_like_unit(cell: str) -> bool:
    return WORDS["unit"].fullmatch(fold(read_unit(cell).unit)) is not None


@lru_cache(maxsize=4096)
def read_remark(cell: str) -> Scaling:
    """What a name or a remark says: `in 0.1 °C`, `Register/100`, `2 decimals`, `Power (kW)`."""
    text = plain(cell)
    if "倍" in text:
        text = _TENS_IN_WORDS.sub(lambda tens: str(10 * 10 ** "十百千万".index(tens[1])), text)
    unit = named["unit"] if (named := _NAMED_UNIT.search(text)) else ""
    if ")" in text and (match := _SHIFTED.search(text)) and (value := number(match["n"])):
        scale = 1 / value if match["by"] == "/" else value
        return Scaling(scale, match["unit"] or unit, round(number(match["shift"]) * scale, 9))
    # Every way to say a scale has one of these, and most names have none.
    if re.search(r"0[.,]|10|1 ?[a-z°%]|de[cz]|komma|小数|fix", text, re.I):
        for patterns in (_DIVIDED, _MULTIPLIED, _EITHER_WAY):
            for pattern in patterns:
                if (match := pattern.search(text)) and (value := number(match["n"])):
                    parts = match.groupdict()
                    scale, offset = (
                        1 / value if patterns is _DIVIDED else value,
                        number(parts.get("offset") or "0"),
                    )
                    return Scaling(scale, parts.get("unit") or unit, offset, patterns is _EITHER_WAY)
        # A remark with several counts is about other registers.
        if len(set(_DECIMALS.findall(text))) == 1 and (match := _DECIMALS.search(text)):
            return Scaling(10.0 ** -int(match["fix"] or _DIGITS.get(match["n"].lower(), match["n"])), unit)
    # In `Voltage (A)` the letter is a phase.
    return Scaling(unit="" if named and unit.upper() in "ACHL" and named[0][0] == "(" else unit)


@lru_cache(maxsize=4096)
def read_examples(cell: str) -> list[tuple[float, float, str]]:
    """Each `325 = 32.5 °C` as the raw number, the value and the unit."""
    found = _EXAMPLE.finditer(plain(cell))
    return [(float(match["raw"]), number(match["n"]), match["unit"]) for match in found if int(match["raw"])]


@lru_cache(maxsize=4096)
def read_spans(cell: str) -> list[Scaling]:
    """Each `0-1000 = 0-100.0 %` as the line through its ends."""
    lines = []
    for match in _SPANS.finditer(plain(cell)):
        raw_low, raw_high, low, high = (number(match[end]) for end in ("raw_low", "raw_high", "low", "high"))
        if raw_low < raw_high and low < high:
            scale = (high - low) / (raw_high - raw_low)
            lines.append(Scaling(scale, match["unit"] or "", round(low - raw_low * scale, 9)))
    return lines


def scale_of_bare_example(cell: str) -> Scaling | None:
    """`314 = 31.4` has no unit, but the same digits on both sides."""
    match = _BARE_EXAMPLE.search(plain(cell))
    if not match or read_states(cell) or int(match["raw"]) != int(match["whole"] + match["part"]):
        return None
    return Scaling(10.0 ** -len(match["part"]))


@lru_cache(maxsize=4096)
def decimals_of_range(cell: str) -> int:
    """`0.00-50.00 Hz` has 2."""
    match = _RANGE.match(_RANGE_LABEL.sub("", fold(cell)))
    # `0,1,2` and `0-4,5` are lists.
    if not match or ("," in match[0] and not re.fullmatch(r"[^,]*,\d+[^,\d]+\d+,\d+", match[0])):
        return 0
    ends = [end for end in match.groups() if not _THOUSANDS.fullmatch(end)]
    return max((len(end.replace(",", ".").partition(".")[2].strip()) for end in ends), default=0)


@lru_cache(maxsize=4096)
def stray_factor(cell: str) -> str:
    """A power of ten or a fraction that is no part of a range, a default or an enumeration."""
    if not _LONE_FACTOR.search(text := fold(cell)) or read_states(cell):
        return ""
    # `10-2` is a power, and no range.
    text = _ANY_RANGE.sub(
        lambda ends: ends[0] if re.fullmatch(r"10-\d", ends[0]) else " ", _NO_FACTOR.sub(" ", text)
    )
    return match[0] if (match := _LONE_FACTOR.search(text)) else ""


def is_factor_with_words(cell: str) -> bool:
    """`1 dp` in a scale column starts with a number, which need not be the factor."""
    rest = match["rest"] if (match := _FACTOR_CELL.fullmatch(fold(cell))) else None
    return bool(rest and rest.strip("x*()倍") and not looks_like_unit(rest))


def is_power_of_ten(ratio: float) -> bool:
    return ratio > 0 and abs(math.log10(ratio) - round(math.log10(ratio))) < 1e-6


def scale_of_examples(examples: list[tuple[float, float, str]], unit: str) -> Scaling | None:
    """They must agree on a power of ten, and be in the row's unit if it has one."""
    ratios = {round(value / raw, 9) for raw, value, _ in examples}
    if len(ratios) != 1 or not is_power_of_ten(ratio := ratios.pop()):
        return None
    theirs = examples[0][2]
    return Scaling(ratio, unit or theirs) if not unit or fold(theirs)[0] == fold(unit)[0] else None


@lru_cache(maxsize=4096)
def read_states(cell: str) -> dict[int, str] | None:
    """`0=Off; 1=On`, on one line or several."""
    parts = _STATE.split(text := plain(cell))
    if len(parts) < 5 or re.search(r"bit ?\d", text, re.I):
        return None
    keys = [int(key, 16 if "x" in key.lower() else 10) for key in parts[1::2]]
    states = dict(zip(keys, (label.strip(" ,;/|。、") for label in parts[2::2]), strict=True))
    return {key: label for key, label in states.items() if label} if len(states) == len(keys) else None


def unit_of_range(cell: str) -> str:
    match = _RANGE_UNIT.search(text := one_line(cell)) if cell else None
    return (
        match["unit"]
        if match and read_range(text) and "0x" not in text.lower() and match["unit"] != "H"
        else ""
    )


@lru_cache(maxsize=4096)
def read_range(cell: str) -> tuple[float, float] | None:
    text = _RANGE_LABEL.sub("", fold(cell))
    if text.startswith("±"):
        text = f"-{text[1:]}".split()[0] + "~" + text[1:]
    # In `[0,100]` the comma separates.
    match = _RANGE.match(text.replace(",", ";") if re.fullmatch(r"\[[^,]*,[^,]*\]", text) else text)
    return (number(match["low"]), number(match["high"])) if match else None


@lru_cache(maxsize=4096)
def is_never_negative(remark: str) -> bool:
    """It starts with a rising range from zero or above, or is a list of such numbers."""
    text = _RANGE_LABEL.sub("", fold(remark)).lstrip("([")
    if re.fullmatch(r"\d+(?:, ?\d+){2,}", text):
        return True
    ends = _ANY_RANGE.match(text)
    return bool(ends and ends["low"] and 0 <= number(ends["low"]) < number(ends["high"]))
