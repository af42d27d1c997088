"""Tells a file's kind by its bytes, and hands it to that kind's reader."""

from collections.abc import Callable
from pathlib import Path

from fieldhand.config.decoding import decode_text
from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.containers.archives import Archive
from fieldhand.knowledge.documents.containers.delimited import find_separator, read_delimited
from fieldhand.knowledge.documents.containers.docx import read_docx
from fieldhand.knowledge.documents.containers.xlsx import read_xlsx
from fieldhand.knowledge.documents.content import Content


def read_content(
    source: Path | bytes, name: str = "", progress: Callable[[float], None] | None = None
) -> Content:
    """Raises `Invalid` for bad input, and `MissingExtra`."""
    data = source.read_bytes() if isinstance(source, Path) else source
    if data.startswith(b"%PDF-"):
        from fieldhand.knowledge.documents.containers.pdf import read_pdf

        return read_pdf(data, progress or (lambda _: None))
    if data.startswith(b"PK\x03\x04"):
        archive = Archive(data)
        return Content(
            read_docx(archive) if "word/document.xml" in archive.names else read_xlsx(data, archive)
        )
    if (text := decode_text(data)) is None:
        raise Invalid("this is neither text nor a document")
    return Content(read_delimited(text, find_separator(text)[0]))
