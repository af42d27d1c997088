import struct
import zlib

import pytest
from PIL import Image

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.containers import confinement, read_content
from tests.support.documents import REGISTERS, docx, opendocument, pdf, pdf_table, saved, xlsx, zipped

COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"
ENDLESS_ROWS = (
    '<office:spreadsheet><table:table><table:table-row table:number-rows-repeated="999999999">'
    "<table:table-cell><text:p>x</text:p></table:table-cell></table:table-row></table:table></office:spreadsheet>"
)


def zip_bomb():
    data = bytearray(docx())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 1 << 31)
    return bytes(data)


def huge_png():
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    struct.pack_into(">II", data, 16, 50_000, 50_000)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return bytes(data)


CASES = {
    "empty": (b"", "no text in it"),
    "binary": (bytes(range(256)) * 9, "not text, a spreadsheet"),
    "open quote": (b'a,b\n1,"x\n2,y\n3,z\n4,w\n', "a quote in row 2 is never closed"),
    "wide text": (b"," * 100_000 + b"\n1,2" * 100, "100,001 columns"),
    "cut workbook": (xlsx({"A": REGISTERS})[:300], "damaged"),
    "cut old workbook": (COMPOUND, "damaged"),
    "cut pdf": (pdf(pdf_table(REGISTERS))[:200], "damaged"),
    "cut image": (saved(Image.effect_noise((99, 99), 50), "PNG")[:999], "damaged"),
    "broken xml": (docx("<w:p>"), "damaged"),
    "other archive": (zipped({"map.csv": "a,b"}), "unpack it"),
    "locked workbook": (COMPOUND + "EncryptedPackage\0".encode("utf-16-le"), "encrypted"),
    "locked ods": (zipped({"content.xml": "?", "META-INF/manifest.xml": "<encryption-data/>"}), "encrypted"),
    "locked pdf": (pdf("", trailer=LOCK), "encrypted"),
    "zip bomb": (zip_bomb(), "zip bomb"),
    "xml bomb": (zipped({"word/document.xml": '<!DOCTYPE d [<!ENTITY a "aa">]><d>&a;</d>'}), "XML bomb"),
    "far cell": (xlsx({"A": [[1]]}, more_rows='<row><c r="XFD1048576"><v>1</v></c></row>'), "1,048,576 rows"),
    "repeated rows": (opendocument(ENDLESS_ROWS), "999,999,999 rows"),
    "huge image": (huge_png(), "million pixels"),
    "many pages": (pdf(*[""] * 2001), "more than 2,000 pages"),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_input_names_the_file_and_the_cause(case):
    data, cause = CASES[case]
    with pytest.raises(Invalid, match=f"^map.bin: .*{cause}"):
        read_content(data, "map.bin")


def test_a_missing_file(tmp_path):
    with pytest.raises(Invalid, match=r"map\.pdf: No such file"):
        read_content(tmp_path / "map.pdf")


def test_a_parser_that_outgrows_the_cap_takes_only_its_own_process_down():
    # The quotes hide the cell from the check that comes before the parser.
    hidden = xlsx({"A": [[1]]}, more_rows="<row><c r='ZZ400000'><v>1</v></c></row>")
    with pytest.raises(Invalid, match=r"more than 1024 MB|damaged|400,000 rows"):
        read_content(hidden)


def test_a_page_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr(confinement, "MOST_SECONDS_A_STEP", 0.2)
    with pytest.raises(Invalid, match="takes too long"):
        read_content(pdf(zlib.compress(b"0 0 m 99 99 l S\n" * 300_000)))
