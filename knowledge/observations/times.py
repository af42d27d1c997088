"""When a reading was taken, in the spellings of people, HMIs and spreadsheets."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from fieldhand.config.errors import Invalid, quote
from fieldhand.knowledge.observations.words import words

_CLOCK = re.compile(r"(?<![\d:])(\d{1,2})[:时時](\d{2})分?(?::?(\d{2})(?:[.,:](\d{1,9}))?秒?)?(?!\d)")
_ZONE = re.compile(r"(?:z|utc|gmt)|(?:utc|gmt)?\s*([-+])(\d{1,2}):?(\d{2})?")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[t _]?(\d\d)(\d\d)(\d\d)(?!\d)")
_SPREADSHEET_DAYS = range(30_000, 80_000)
# For a time of day with no date. The error of the clock is found anyway.
_ANY_DAY = (2000, 1, 3)


class Time(NamedTuple):
    seconds: float
    resolution: float


def _plain(text: str) -> str:
    return _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", unicodedata.normalize("NFKC", text).casefold().strip())


def _day_and_month(text: str) -> tuple[int, int] | None:
    """The first two numbers of a date such as 03/04/2026, whose order the spelling does not tell."""
    match = re.match(r"(\d{1,2})[-/](\d{1,2})[-/]\d{2}", _plain(text))
    return (int(match[1]), int(match[2])) if match else None


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """None if the file does not tell, and it matters. Within one day only the time of day counts."""
    dates = set(filter(None, map(_day_and_month, texts)))
    if any(second > 12 for _, second in dates):
        return False
    return True if len(dates) < 2 or any(first > 12 for first, _ in dates) else None


def parse_time(text: str, day_first: bool | None) -> Time:
    """A time with no zone is local."""
    plain = _plain(text)
    if day_first is None and _day_and_month(text):
        raise Invalid(f"{quote(text)} may have the day or the month first; write dates as 2026-03-31")
    try:
        if re.fullmatch(r"\d+(?:[.,]\d+)?", plain):
            return _counted(float(plain.replace(",", ".")))
        return _spelled(plain, day_first=day_first is not False)
    except (ValueError, OverflowError):
        raise Invalid(f"{quote(text)} is not a time; write it as 2026-03-31 14:05:09") from None


def _counted(number: float) -> Time:
    if int(number) in _SPREADSHEET_DAYS:
        return Time(round((datetime(1899, 12, 30) + timedelta(number)).timestamp(), 3), 1)
    if not 1e9 <= (seconds := number / 1000 if number > 1e11 else number) < 1e10:
        raise ValueError
    return Time(seconds, 1)


def _spelled(text: str, *, day_first: bool) -> Time:
    afternoon = None
    for half, spellings in enumerate((words().morning, words().afternoon)):
        text, found = re.subn(rf"(?<![a-z])(?:{'|'.join(map(re.escape, spellings))})(?![a-z])", " ", text)
        afternoon = half if found else afternoon
    if not (clock := _CLOCK.search(text)):
        return Time(datetime(*_date(text, day_first=day_first), 12).timestamp(), 86400)
    before, after, zone = text[: clock.start()], text[clock.end() :].strip(), None
    if named := _ZONE.fullmatch(after):
        minutes = int(named[2] or 0) * 60 + int(named[3] or 0)
        zone, after = timezone(timedelta(minutes=-minutes if named[1] == "-" else minutes)), ""
    hour = int(clock[1]) if afternoon is None else int(clock[1]) % 12 + 12 * afternoon
    day = _date(f"{before} {after}", day_first=day_first) if re.search(r"\d", before + after) else _ANY_DAY
    moment = datetime(*day, hour, int(clock[2]), int(clock[3] or 0), tzinfo=zone).timestamp()
    return Time(moment + float(f"0.{clock[4] or 0}"), 1) if clock[3] else Time(moment + 30, 60)


def _date(text: str, *, day_first: bool) -> tuple[int, int, int]:
    numbers = [
        int(digits) for digits in re.findall(r"\d+", re.sub(r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", text))
    ]
    stems = {word[:3] for word in re.findall(r"[^\W\d]{3,}", text)}
    if month := next((number for number, names in enumerate(words().months, 1) if stems & set(names)), None):
        day, year = numbers if numbers and numbers[0] < 32 else numbers[::-1]
    elif numbers and numbers[0] > 31:
        year, month, day = numbers
    elif day_first or "." in text:
        day, month, year = numbers
    else:
        month, day, year = numbers
    return year + 2000 * (year < 100), month, day
