"""Structured exports: files that an engineering tool wrote in a format of its own."""

from collections.abc import Callable

from fieldhand.knowledge.documents.content import Content
from fieldhand.knowledge.proposal import Proposal


def read_export(data: bytes, name: str, content: Callable[[], Content]) -> Proposal | None:
    """The file's proposal, or None if it is no kind of export known here."""
    return None
