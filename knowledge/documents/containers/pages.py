"""Pages as blocks in reading order."""

from fieldhand.knowledge.documents.containers.flow import Flow
from fieldhand.knowledge.documents.containers.layout import Page, Placed, legibility_of, line_text, lines_of
from fieldhand.knowledge.documents.containers.ruled import ruled_tables
from fieldhand.knowledge.documents.content import Block, Row


def page_blocks(pages: list[Page]) -> list[Block]:
    blocks = []
    for number, page in enumerate(pages, 1):
        placed, words = ruled_tables(page)
        for line in lines_of(words):
            placed.append(
                Placed(
                    line[0].top, line[0].bottom, False, [Row([line_text(line)], 0, None, legibility_of(line))]
                )
            )
        flow = Flow()
        for part in sorted(placed, key=lambda part: part.top):
            if part.is_table:
                flow.add_table(part.rows)
            else:
                flow.add_paragraph(part.rows[0].cells[0])
        for block in flow.blocks:
            block.page = number
        blocks += flow.blocks
    return blocks
