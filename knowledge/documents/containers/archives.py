"""The zip archives of office files, opened without trusting them."""

import io
import zipfile
from xml.etree import ElementTree

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.containers.limits import LARGEST_UNPACKED

ENCRYPTED = "this file is encrypted; open it with its password and save a copy without one"


class Archive:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        members = self._zip.infolist()
        if any(member.flag_bits & 1 for member in members):
            raise Invalid(ENCRYPTED)
        if sum(member.file_size for member in members) > LARGEST_UNPACKED:
            raise Invalid(f"this file unpacks to more than {LARGEST_UNPACKED >> 20} MB, as a zip bomb does")
        self.names = set(self._zip.namelist())

    def xml(self, name: str) -> bytes:
        with self._zip.open(name) as member:
            # With a size given, a member that understates its own is not inflated beyond it.
            text = member.read(LARGEST_UNPACKED)
        if b"<!ENTITY" in text:
            raise Invalid("this file defines XML entities, as an XML bomb does and no office program")
        return text

    def tree(self, name: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.xml(name))


def local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def attribute(element: ElementTree.Element | None, name: str, default: str = "") -> str:
    """In whichever namespace: strict and transitional files differ in nothing else."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.rpartition("}")[2] == name), default)
