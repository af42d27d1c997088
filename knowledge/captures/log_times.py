"""The times in a serial log."""

import re
from contextlib import suppress
from datetime import datetime

_DAY = 86_400
# The look-arounds keep 01:03:00:00, which is hex, from being a time.
_CLOCK = re.compile(
    r"(?:(?<![\w.])(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|20\d{6})[T\s,;_-]{1,3}|(?<![0-9A-Fa-f]:)(?<!\d))"
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d):(?P<second>[0-5]\d)"
    r"(?:\.(?P<decimals>\d{1,9})|[,:](?P<millis>\d{3,6})\b|(?!:?[0-9A-Fa-f]))"
    r"(?:\s?(?P<half>[AP]M)\b|(?P<zone>Z\b|\s?[+-]\d\d:\d\d\b(?!:)|\+\d{4}\b))?",
    re.ASCII,
)
# Unix seconds or milliseconds, or seconds since the log began.
_SECONDS = re.compile(
    r"""[\s\["(+]*(?:(1\d{12})|(1\d{9}|\d{1,10}(?:\.\d{3,9}|,\d{3}|,\d{6})))s?[\s\]"),;:]""", re.ASCII
)
_WIDEST_PREFIX = 120


class LogClock:
    """Follows a log line by line. A line with no time of its own has that of the last line with one."""

    def __init__(self) -> None:
        self.time = 0.0
        self.stamps = 0
        self.has_dates = False
        self._midnight = 0.0

    def strip(self, line: str) -> str:
        """The line without its time."""
        if found := _CLOCK.search(line, 0, _WIDEST_PREFIX):
            self._set_by_clock(found)
        elif found := _SECONDS.match(line):
            self.time = int(found[1]) / 1000 if found[1] else float(found[2].replace(",", "."))
            self.has_dates = self.time >= 1e9
        else:
            return line
        self.stamps += 1
        return f"{line[: found.start()]}@{line[found.end() :]}"

    def _set_by_clock(self, found: re.Match[str]) -> None:
        hour, minute, second = int(found["hour"]), int(found["minute"]), int(found["second"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"] == "PM")
        fraction = float(f"0.{found['decimals'] or found['millis'] or 0}")
        if date := _iso_date(found["date"] or ""):
            with suppress(ValueError, OverflowError, OSError):
                zone = (found["zone"] or "").strip()
                moment = datetime.fromisoformat(f"{date}T{hour:02}:{minute:02}:{second:02}{zone}")
                self.time, self.has_dates = moment.timestamp() + fraction, True
                return
        of_day = 3600 * hour + 60 * minute + second + fraction
        self._midnight += _DAY * round((self.time - self._midnight - of_day) / _DAY) if self.stamps else 0
        self.time = self._midnight + of_day


def _iso_date(date: str) -> str:
    """Empty where day and month cannot be told apart, as in 01/02/2027. The time of day is then enough."""
    if len(date) == 8 and date.isdecimal():
        return date
    parts = re.split("[-/.]", date)
    if "." in date and len(parts[-1]) == 4:
        parts.reverse()
    return "-".join(part.zfill(2) for part in parts) if len(parts[0]) == 4 else ""
