"""A table's text, as spreadsheets save it. A general detector would take 27 MB of the daemon for good."""

import codecs
import re
from contextlib import suppress

from fieldhand.config.errors import Invalid

# Much Western text is also valid GB18030, but its accents come singly, or in pairs within a word.
_CHINESE = re.compile(rb"[\x81-\xfe]{4}|(?<![a-z\x80-\xff])[\xa1-\xfe]{2}(?![A-Za-z])")
_CONTROL = re.compile(r"[\x00-\x08]")


def text_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif data.startswith(codecs.BOM_UTF8):
        encodings = ["utf-8-sig"]
    else:
        encodings = ["utf-8", *(["gb18030"] if _CHINESE.search(data) else []), "cp1252"]
    for encoding in encodings:
        with suppress(UnicodeError):
            if not _CONTROL.search(text := data.decode(encoding)):
                return text
    raise Invalid("this is not a text file; save the table as CSV UTF-8")
