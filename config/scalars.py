"""Single values as people write them. Each parser takes text and raises `Invalid` with the fix."""

import math
import re
from sys import intern
from typing import Annotated

from msgspec import Meta

from fieldhand.config.errors import Invalid, quote

# What 64 bits hold, signed or not, and so what can travel between processes and to the disk.
WHOLE_NUMBERS = range(-(1 << 63), 1 << 64)
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_DURATION_PART = re.compile(rf"\s*({_NUMBER})\s*(ns|us|μs|ms|min|s|m|h|d)\s*")
_SIZE = re.compile(rf"({_NUMBER})\s*([kmg]?)i?b?")
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_INTEGER = re.compile(r"[-+]?(?:(0[xX][0-9a-fA-F]{1,16})|[0-9]{1,20})")


def boolean(text: str) -> bool:
    try:
        return _TRUTH[text.strip().lower()]
    except KeyError:
        raise Invalid(f"{quote(text)} is neither true nor false") from None


def integer(text: str) -> int:
    """Decimal even with a leading zero, which YAML would read as octal. Spreadsheets export 2 as 2.0."""
    if match := _INTEGER.fullmatch(text.strip().removesuffix(".0")):
        if (value := _whole(match)) not in WHOLE_NUMBERS:
            raise Invalid(f"{quote(text)} does not fit in 64 bits")
        return value
    raise Invalid(f"{quote(text)} is not a whole number, such as 502 or 0x1F6")


def number(text: str) -> int | float:
    """Keeps a whole number exact, up to 64 bits."""
    if (match := _INTEGER.fullmatch(text.strip())) and (whole := _whole(match)) in WHOLE_NUMBERS:
        return whole
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        hint = "; write decimals with a point and no thousands separator" if "," in text else ""
        raise Invalid(f"{quote(text)} is not a number{hint}")
    return value


def _whole(match: re.Match[str]) -> int:
    return int(match[0], 16 if match[1] else 10)


def duration(text: str) -> float:
    """Seconds, from Go's spelling: `500ms`, `1m30s`."""
    folded = text.strip().casefold()
    if folded == "0":
        return 0.0
    if re.fullmatch(_NUMBER, folded):
        if len(folded) < 20 and folded.isdecimal() and int(folded) >= 1_000_000:
            meant = spell_duration(int(folded) / 1e9)
            raise Invalid(f"{quote(text)} needs a unit; if it counts nanoseconds, write {meant}")
        raise Invalid(f"{quote(text)} needs a unit: write {folded[:20]}ms or {folded[:20]}s")
    if not folded or len(folded) > 64 or _DURATION_PART.sub("", folded):
        raise Invalid(f"{quote(text)} is not a duration, such as 500ms, 1s or 1m30s")
    return round(sum(float(count) * _SECONDS[unit] for count, unit in _DURATION_PART.findall(folded)), 9)


def milliseconds(text: str) -> float:
    """A duration in which a bare number counts milliseconds, as the Go gateway's link settings do."""
    return duration(f"{text}ms" if re.fullmatch(_NUMBER, text.strip()) else text)


def seconds(text: str) -> float:
    """A duration in which a bare number counts seconds, as EAN's settings do."""
    return duration(f"{text}s" if re.fullmatch(_NUMBER, text.strip()) else text)


def size(text: str) -> int:
    if len(text) < 32 and (match := _SIZE.fullmatch(text.strip().lower())):
        return int(float(match[1]) * _BYTES[match[2]])
    raise Invalid(f"{quote(text)} is not a size, such as 512KB or 64MB")


def spell_duration(seconds: float) -> str:
    return f"{seconds:.10g}s" if seconds == int(seconds) else f"{seconds * 1000:.10g}ms"


def plain_text(text: str) -> str:
    """JSON escapes and the environment can hold what no message, file name or database can."""
    if _NOT_TEXT.search(text):
        raise Invalid("this holds a NUL, or bytes that are not Unicode text; remove them")
    return intern(text)


def identifier(text: str) -> str:
    text = text.strip()
    if len(text) > 128 or not text.isprintable():
        raise Invalid("an id has at most 128 characters, all printable")
    return text


def topic_word(text: str) -> str:
    """An id that stands unescaped as one level of an MQTT topic or NATS subject."""
    if not (text := identifier(text)) or re.search(r"[./+#*>\s]", text):
        raise Invalid(f"{quote(text)} cannot be part of a topic; leave out spaces and . / + # * >")
    return text


Duration = Annotated[float, Meta(extra={"parse": duration})]
Milliseconds = Annotated[float, Meta(extra={"parse": milliseconds})]
Size = Annotated[int, Meta(extra={"parse": size})]
Identifier = Annotated[str, Meta(extra={"parse": identifier})]
TopicWord = Annotated[str, Meta(extra={"parse": topic_word})]
Port = Annotated[int, Meta(ge=1, le=65535)]
# Set by checking, never by a user.
Derived = Annotated[str, Meta(extra={"derived": True})]
