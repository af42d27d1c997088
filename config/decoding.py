"""Bytes to text, in the encodings that spreadsheets and Windows tools save."""

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp932", "cp1252"]


def decode_text(data: bytes) -> str | None:
    """None if the bytes are not text."""
    import chardet  # large, and a daemon may never be given a table

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    return data.decode(encoding, errors="replace").removeprefix("\ufeff") if encoding else None
