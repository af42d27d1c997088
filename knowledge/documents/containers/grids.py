"""Cells and their merges, as rows."""

from collections.abc import Iterable
from typing import NamedTuple

from fieldhand.knowledge.documents.content import Row


class Merge(NamedTuple):
    """From 0, and without `bottom` and `right`."""

    top: int
    left: int
    bottom: int
    right: int


def grid_rows(grid: list[list[str]], merges: Iterable[Merge] = ()) -> list[Row]:
    """All equally wide. A row with no text of its own is left out, and its number with it."""
    width = max(map(len, grid), default=0)
    rows = {index: Row(cells, index + 1) for index, cells in enumerate(grid) if any(cells)}
    for row in rows.values():
        row.cells += [""] * (width - len(row.cells))
    for top, left, bottom, right in merges:
        if top not in rows or left >= width:
            continue
        text, span = rows[top].cells[left], min(right, width) - left
        for row in filter(None, map(rows.get, range(top, min(bottom, len(grid))))):
            row.cells[left : left + span] = [text] + [""] * (span - 1)
            if span > 1:
                row.spans = (row.spans or {}) | {left: span}
    return list(rows.values())


def tidy(text: str) -> str:
    if text.isprintable():
        return text.strip()
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.replace("\0", "").splitlines())))


def without_slivers(grid: list[list[str]], cells: list[Merge]) -> tuple[list[list[str]], list[Merge]]:
    """Drops the columns that exist only because a border is not quite in line from row to row.

    `cells` has every cell, merged or not. Two borders become one unless some cell lies between them.
    """
    starts: dict[int, int] = {}
    for cell in cells:
        starts[cell.right] = max(starts.get(cell.right, 0), cell.left)
    moved = [0]
    for border in range(1, max(starts, default=0) + 1):
        moved.append(max(moved[-1], moved[starts[border]] + 1 if border in starts else 0))
    narrow = [[""] * moved[-1] for _ in grid]
    for top, left, _, _ in cells:
        narrow[top][moved[left]] = grid[top][left]
    return narrow, [cell._replace(left=moved[cell.left], right=moved[cell.right]) for cell in cells]
