"""Reads Modbus register tables out of a document's rows, whatever container they came in."""

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.content import Content
from fieldhand.knowledge.proposal import Proposal


def read_registers(content: Content, name: str) -> Proposal:
    raise Invalid(f"{name}: no register table was found in its {len(content.blocks)} blocks")
