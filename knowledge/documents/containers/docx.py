"""Word documents in a zip."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from fieldhand.knowledge.documents.containers.archives import Archive, attribute, local_name
from fieldhand.knowledge.documents.containers.flow import Flow
from fieldhand.knowledge.documents.containers.grids import Merge, grid_rows, tidy, without_slivers
from fieldhand.knowledge.documents.containers.limits import check_table_size
from fieldhand.knowledge.documents.content import Block, Row

_CHARACTERS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Properties, tracked deletions, and the second copy of a text box.
_NOT_SHOWN = {"pPr", "rPr", "del", "moveFrom", "Fallback"}


def read_docx(archive: Archive) -> list[Block]:
    flow = Flow()
    _add(archive.tree("word/document.xml"), flow)
    return flow.blocks


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost such elements, through content controls and other wrappers."""
    for child in parent:
        if (name := local_name(child)) in names:
            yield child
        elif name not in _NOT_SHOWN:
            yield from _within(child, *names)


def _add(parent: Element, flow: Flow) -> None:
    for element in _within(parent, "p", "tbl"):
        if local_name(element) == "p":
            flow.add_paragraph(_paragraph(element))
            for box in _within(element, "txbxContent"):
                _add(box, flow)
        elif all(len(list(_within(row, "tc"))) < 2 for row in _within(element, "tr")):
            _add(element, flow)  # a frame around prose, or around the real table
        else:
            flow.add_table(_rows(element))


def _paragraph(paragraph: Element) -> str:
    parts = []
    for run in _within(paragraph, "r"):
        hidden = run.find("{*}rPr/{*}vanish")
        if hidden is None or attribute(hidden, "val") in ("0", "false"):
            for part in run:
                name = local_name(part)
                parts.append(part.text or "" if name == "t" else _CHARACTERS.get(name, ""))
    return tidy("".join(parts))


def _cell_text(cell: Element) -> str:
    """A table within the cell becomes a line for each of its rows."""
    lines = (
        _paragraph(part) if local_name(part) == "p" else " ".join(map(_cell_text, _within(part, "tc")))
        for part in _within(cell, "p", "tr")
    )
    return tidy("\n".join(lines))


def _rows(table: Element) -> list[Row]:
    grid: list[list[str]] = []
    merges: list[Merge] = []
    # By column, the place in `merges` of the cell above.
    above: dict[int, int] = {}
    for row in _within(table, "tr"):
        top, column = len(grid), int(attribute(row.find("{*}trPr/{*}gridBefore"), "val", "0"))
        cells: list[str] = []
        for cell in _within(row, "tc"):
            span = max(1, int(attribute(cell.find("{*}tcPr/{*}gridSpan"), "val", "1")))
            check_table_size(top + 1, column + span)
            cells += [""] * (column + span - len(cells))
            merged = cell.find("{*}tcPr/{*}vMerge")
            if merged is not None and attribute(merged, "val") != "restart" and column in above:
                merges[above[column]] = merges[above[column]]._replace(bottom=top + 1)
            else:
                cells[column], above[column] = _cell_text(cell), len(merges)
                merges.append(Merge(top, column, top + 1, column + span))
            column += span
        grid.append(cells)
    return grid_rows(*without_slivers(grid, merges))
