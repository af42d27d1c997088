"""What a file is, by its bytes: vendors' file names often say something else."""

import re
from typing import Literal

Kind = Literal["pdf", "image", "zip", "xls", "doc", "encrypted", "text"]

_IMAGE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP|.{4}ftyp(?:hei|mif|avi)", re.S
)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_STREAMS: dict[str, Kind] = {"EncryptedPackage": "encrypted", "WordDocument": "doc", "Workbook": "xls"}


def kind_of(data: bytes) -> Kind:
    if data.startswith(b"PK\x03\x04"):
        return "zip"
    if data.startswith(_COMPOUND_FILE):
        # A document's own stream is listed before those of what is embedded in it.
        places = {kind: data.find(f"{name}\0".encode("utf-16-le")) for name, kind in _STREAMS.items()}
        return min((kind for kind in places if places[kind] > 0), key=places.__getitem__, default="xls")
    if data.startswith(b"{\\rtf"):
        return "doc"
    if _IMAGE.match(data):
        return "image"
    return "pdf" if re.search(rb"%PDF-\d", data[:1024]) else "text"
