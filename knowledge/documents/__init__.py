"""Vendor documents and tag exports become proposals."""

from fieldhand.knowledge.documents.parsing import parse_document

__all__ = ["parse_document"]
