"""Bytes to text, in the encodings that spreadsheets and Windows tools save."""

import chardet

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp932", "cp1252"]


def decode_text(data: bytes) -> str | None:
    """None if the bytes are not text."""
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    return data.decode(encoding, errors="replace") if encoding else None
