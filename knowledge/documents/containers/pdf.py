"""PDF files."""

from collections.abc import Callable

from pypdfium2 import PdfDocument

from fieldhand.knowledge.documents.containers.pages import page_blocks
from fieldhand.knowledge.documents.containers.pdf_page import read_page
from fieldhand.knowledge.documents.content import Content


def read_pdf(data: bytes, progress: Callable[[float], None]) -> Content:
    with PdfDocument(data) as document:
        return Content(page_blocks([read_page(page) for page in document]))
