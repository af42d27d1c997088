"""CSV and TSV, with whichever separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.containers.grids import grid_rows, tidy
from fieldhand.knowledge.documents.containers.limits import check_table_size
from fieldhand.knowledge.documents.content import Block

# The rarer in ordinary text, the earlier: a tie goes to the first.
_SEPARATORS = "\t;|,"
_STATED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_RECORDS_TRIED = 2000


def find_separator(text: str) -> tuple[str, float]:
    """The separator that makes most lines equally wide, and the share of the lines that it does."""
    if stated := _STATED.match(text):
        return stated[1], 1
    trials = {separator: _trial(text, separator) for separator in _SEPARATORS}
    best = max(trials, key=lambda separator: trials[separator][0])
    return best, trials[best][1]


def _trial(text: str, separator: str) -> tuple[float, float]:
    records: list[list[str]] = []
    with suppress(csv.Error):
        records += islice(filter(None, _records(text, separator)), _RECORDS_TRIED)
    widths = Counter(len(cells) for cells in records if len(cells) > 1)
    if not widths:
        return 0, 0
    width, count = widths.most_common(1)[0]
    # Lines of other widths count too, since some programs leave out the empty cells at the end.
    # Two columns count less: a decimal comma makes as many.
    return (count + widths.total()) * (1 if width > 2 else 0.6), widths.total() / len(records)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != " ")


def read_delimited(text: str, separator: str) -> list[Block]:
    grid: list[list[str]] = []
    width = 0
    try:
        for cells in _records(_STATED.sub("", text, 1) if _STATED.match(text) else text, separator):
            check_table_size(len(grid) + 1, width := max(width, len(cells)))
            grid.append(list(map(tidy, cells)))
    except csv.Error as error:
        raise Invalid(
            f"a quote in row {len(grid) + 1} is never closed, or a cell is huge ({error})"
        ) from None
    return [Block(True, grid_rows(grid))]
