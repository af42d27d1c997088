"""Any kind of document as rows of cells. Nothing here knows what a register is."""

from fieldhand.knowledge.documents.containers.reading import read_content

__all__ = ["read_content"]
