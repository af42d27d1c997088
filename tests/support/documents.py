"""Constructs documents of each kind."""

import io
import zipfile
from xml.sax.saxutils import escape

REGISTERS = [
    ["Address", "Name", "Type", "Unit"],
    ["40001", "Line voltage", "uint16", "V"],
    ["40002", "Line current", "int16", "A"],
    ["40003", "Active power", "int32", "kW"],
    ["40005", "Frequency", "uint16", "Hz"],
]
_OFFICE = "http://schemas.openxmlformats.org"
_LINKS = f"{_OFFICE}/officeDocument/2006/relationships"


def tables(content):
    return [[row.cells for row in block.rows] for block in content.blocks if block.is_table]


def prose(content):
    return [row.cells[0] for block in content.blocks if not block.is_table for row in block.rows]


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def xlsx(sheets, merges=(), more_rows=""):
    """`sheets` has rows by name. A cell is text, a number, or a number with its format."""
    formats = ["General"]

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>' if value else ""
        number, code = value if isinstance(value, tuple) else (value, "General")
        if code not in formats:
            formats.append(code)
        return f'<c r="{place}" s="{formats.index(code)}"><v>{number}</v></c>'

    def links(kind, targets):
        each = (
            f'<Relationship Id="r{n}" Type="{_LINKS}/{kind}" Target="{to}"/>' for n, to in enumerate(targets)
        )
        return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{"".join(each)}</Relationships>'

    main = f'xmlns="{_OFFICE}/spreadsheetml/2006/main"'
    merged = "".join(f'<mergeCell ref="{cells}"/>' for cells in merges)
    members = {}
    for index, rows in enumerate(sheets.values()):
        body = "".join(
            f'<row r="{r}">{"".join(cell(f"{chr(65 + c)}{r}", value) for c, value in enumerate(row))}</row>'
            for r, row in enumerate(rows, 1)
        )
        members[f"xl/worksheets/{index}.xml"] = (
            f"<worksheet {main}><sheetData>{body}{more_rows}</sheetData>"
            f"<mergeCells>{merged}</mergeCells></worksheet>"
        )
    listed = "".join(f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets))
    codes = "".join(f"<numFmt numFmtId='{164 + n}' formatCode='{code}'/>" for n, code in enumerate(formats))
    styles = "".join(f'<xf numFmtId="{164 + n}"/>' for n in range(len(formats)))
    return zipped(
        {
            "_rels/.rels": links("officeDocument", ["xl/workbook.xml"]),
            "xl/_rels/workbook.xml.rels": links("worksheet", [name[3:] for name in members]),
            "xl/workbook.xml": f'<workbook {main} xmlns:r="{_LINKS}"><sheets>{listed}</sheets></workbook>',
            "xl/styles.xml": f"<styleSheet {main}><numFmts>{codes}</numFmts>"
            f"<cellXfs>{styles}</cellXfs></styleSheet>",
        }
        | members
    )


def opendocument(body):
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    document = f"<office:document-content {' '.join(spaces)}><office:body>{body}</office:body>"
    return zipped({"content.xml": document + "</office:document-content>"})


def docx(*parts):
    body = f'<w:document xmlns:w="{_OFFICE}/wordprocessingml/2006/main"><w:body>{"".join(parts)}</w:body>'
    return zipped({"word/document.xml": body + "</w:document>"})


def word_paragraph(text):
    return f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>"


def word_table(rows):
    """A cell is text, or its properties and its content as XML."""

    def cell(value):
        properties, inside = ("", word_paragraph(value)) if isinstance(value, str) else value
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{inside}</w:tc>"

    return "<w:tbl>" + "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in rows) + "</w:tbl>"


def pdf_text(x, y, text, size=9):
    """From the top left of an A4 page."""
    plain = text.replace("(", r"\(").replace(")", r"\)")
    return f"BT /F {size} Tf {x} {842 - y} Td ({plain}) Tj ET\n"


def pdf_table(rows, top=100, xs=(50, 120, 280, 360, 440), lines="grid", centred=False):
    """`lines` is grid, bars (a grid of thin fills), rows, columns or none. None joins the cell above."""
    drawn, y = [], top

    def line(x0, y0, x1, y1):
        if lines == "bars":
            drawn.append(f"{x0} {842 - y1} {x1 - x0 + 0.5} {y1 - y0 + 0.5} re f\n")
        else:
            drawn.append(f"{x0} {842 - y0} m {x1} {842 - y1} l S\n")

    for number, row in enumerate(rows):
        height = 11 * max((cell or "").count("\n") + 1 for cell in row) + 4
        for left, right, cell in zip(xs, xs[1:], row, strict=False):
            texts = cell.split("\n") if cell else []
            start = y + 11 + centred * (height - 4 - 11 * len(texts)) / 2
            drawn += [pdf_text(left + 3, start + 11 * n, text) for n, text in enumerate(texts)]
            if cell is not None and lines != "none" and (lines != "columns" or number < 2):
                line(left, y, right, y)
        for x in xs if lines in ("grid", "bars", "columns") else ():
            line(x, y, x, y + height)
        y += height
    if lines != "none":
        line(xs[0], y, xs[-1], y)
    return "".join(drawn)


def pdf(*pages, page_keys="", trailer=""):
    """Each page is its drawing, as text or as deflated bytes."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 595 842]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        packed, stream = (
            (b"", page.encode("cp1252")) if isinstance(page, str) else (b"/Filter/FlateDecode", page)
        )
        keys = f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R{page_keys}"
        objects.append(f"<</Type/Page/Parent 2 0 R{keys}>>".encode())
        objects.append(b"<</Length %d%s>>\nstream\n%s\nendstream" % (len(stream), packed, stream))
    data, places = bytearray(b"%PDF-1.4\n"), b""
    for number, body in enumerate(objects, 1):
        places += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(data)}\n%%EOF\n"
    return bytes(data) + b"xref\n0 %d\n0000000000 65535 f \n" % size + places + end.encode()


def picture(drawing, size=(480, 220), scale=2):
    """The top left of a PDF page, as a Pillow image."""
    import pypdfium2

    with pypdfium2.PdfDocument(pdf(drawing)) as document:
        return document[0].render(scale=scale, crop=(0, 842 - size[1], 595 - size[0], 0)).to_pil().copy()


def saved(image, kind, **options):
    image.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()
