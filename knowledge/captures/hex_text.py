"""Picks the hex bytes out of a line of a log, however they are spelled."""

import codecs
import re

# x, ? and * stand for digits that someone has masked.
_WORD = r"(?:[0-9a-fx?*]{2})++"
_SEPARATOR = r"""[\s.,;:|_\-\[\]<>{}'"$#]{1,6}"""
_RUN = re.compile(rf"(?<![0-9a-z]){_WORD}(?![0-9a-z])(?:{_SEPARATOR}{_WORD}(?![0-9a-z]))*+")
_SPLIT = re.compile(f"({_SEPARATOR})")
_PREFIXED = re.compile(r"(?:(?<![0-9a-z])0x|\\x)([0-9a-f]++)(?![g-z])")
_SUFFIXED = re.compile(r"\b([0-9a-f]{2})h\b")
_PYTHON_BYTES = re.compile(r"""\bb(['"])((?:\\x[0-9a-fA-F]{2}|\\[\\'"nrt]|(?!\1)[ -\[\]-~])*+)\1""")
_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d{3,}(?![\w.])")
_CELL_END = re.compile(r"[,;\t]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_COLUMN_GAP = re.compile(r"\s{2,}")
_NOT_ALPHANUMERIC = re.compile(r"[^0-9a-z]+")
_PROSE = re.compile(r"(?:[a-z]{2,}+[^a-z]++){3}")
_WIDEST_DUMP = 200
# In digits. Anything shorter than a frame is a fragment of one, or a word or a number that looks like hex.
_SHORTEST_FRAME = 8


def hex_runs(line: str) -> list[str]:
    """Each run as bare lower-case digits, two for a byte."""
    if "\\x" in line:
        line = _PYTHON_BYTES.sub(_spell_bytes, line)
    line = _without_characters(_bare(_COLOUR.sub("", line).strip().lower()))
    found = [(_digits(text), text, run) for run in _RUN.finditer(line) for text in _columns(run[0])]
    if not found:
        return []
    longest, chosen, run = max(reversed(found), key=lambda one: len(one[0]))
    if len(longest) < _SHORTEST_FRAME:
        before = line[: run.start()]
        is_payload = run.end() == len(line) and before.rstrip().endswith((":", ">", "<", "]"))
        return [longest] if is_payload or not _PROSE.search(f"{line} ") else []
    return [
        digits
        for digits, text, _ in found
        if text is chosen or (len(digits) >= _SHORTEST_FRAME and not text.isdecimal())
    ]


def _spell_bytes(literal: re.Match[str]) -> str:
    return codecs.decode(literal[2], "unicode_escape").encode("latin-1").hex(" ")


def _bare(line: str) -> str:
    if "." in line:
        line = _DECIMAL.sub("@", line)
    if "0x" in line or "\\x" in line:
        line = _PREFIXED.sub(lambda word: " " + word[1].zfill(2), line)
    return _SUFFIXED.sub(r"\1", line) if "h" in line else line


def _columns(run: str) -> list[str]:
    """A comma stands between bytes, or between the cells of a table that has a whole frame in one."""
    cells = _CELL_END.split(run)
    if len(cells) > 1 and any(len(_NOT_ALPHANUMERIC.sub("", cell)) >= _SHORTEST_FRAME for cell in cells):
        return [found[0] for cell in cells if (found := _RUN.search(cell))]
    return [run]


def _digits(run: str) -> str:
    """Leaves out a leading offset or counter, which is wider than the bytes or set off from them."""
    parts = _SPLIT.split(run)
    words, marks = parts[::2], [mark.strip(" ") for mark in parts[1:4:2]]
    if len(words) > 1:
        wider = len(words[0]) > len(words[1]) and len(words[0]) <= 8 + 8 * (marks[0] == ":")
        set_off = marks[0] != marks[1] if len(marks) > 1 else len(words[0]) < 8 < len(words[1])
        if wider or set_off:
            del words[0]
    return "".join(words)


def _without_characters(line: str) -> str:
    """A hex dump repeats its bytes as characters in a last column, and those can look like hex too."""
    if len(line) <= _WIDEST_DUMP:
        for gap in _COLUMN_GAP.finditer(line):
            shown = _NOT_ALPHANUMERIC.sub("", line[gap.end() :])
            if shown and (runs := _RUN.findall(line, 0, gap.start())) and _as_characters(runs[-1]) == shown:
                return line[: gap.start()]
    return line


def _as_characters(run: str) -> str:
    try:
        return _NOT_ALPHANUMERIC.sub("", bytes.fromhex(_digits(run)).lower().decode("latin-1"))
    except ValueError:
        return ""
