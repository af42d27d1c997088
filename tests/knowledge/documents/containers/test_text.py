import csv
import io

import pytest

from fieldhand.knowledge.documents.containers import read_content
from tests.support.documents import REGISTERS, prose, tables

AWKWARD = [
    ["Adresse", "Bezeichnung", "Faktor", "Hinweis"],
    ["1", "Außentemperatur für Kühlung", "0,1", "0: aus, 1: ein; 2: Störung"],
    ["2", 'Zähler "Bezug"', "0,01", "erste Zeile\nzweite Zeile"],
    ["3", "Wärmemenge", "1", ""],
]


def written(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_any_separator_in_any_encoding(separator, encoding):
    assert tables(read_content(written(AWKWARD, separator).encode(encoding))) == [AWKWARD]


def test_a_chinese_table_in_the_local_code_page():
    rows = [["地址", "名称", "单位"], ["1", "冷却水温度", "℃"], ["2", "电压", "V"]]
    assert tables(read_content(written(rows, ",").encode("gbk"))) == [rows]


def test_decimal_commas_do_not_make_the_comma_the_separator():
    assert tables(read_content(b"1;0,1\n2;0,01\n3;1,5\n")) == [[["1", "0,1"], ["2", "0,01"], ["3", "1,5"]]]


def test_a_stated_separator_holds_and_rows_keep_their_numbers():
    [block] = read_content(b"sep=^\nMeter\n\na^b,c\n1^2,3\n").blocks
    assert [(row.number, row.cells) for row in block.rows] == [
        (2, ["Meter", ""]),
        (4, ["a", "b,c"]),
        (5, ["1", "2,3"]),
    ]


@pytest.mark.parametrize(
    "line",
    [
        lambda row: "".join(cell.ljust(16) for cell in row),
        lambda row: "".join(cell.rjust(16) for cell in row),
        lambda row: "".join(cell + "\t" * (2 - len(cell) // 8) for cell in row).rstrip(),
        lambda row: "| " + " | ".join(row) + " |",
        lambda row: "│" + "│".join(row) + "│\n├───┼───┤",
        lambda row: ",   ".join(row),
    ],
    ids=["left", "right", "tabs", "bars", "boxes", "padded"],
)
def test_pasted_text(line):
    assert tables(read_content("\n".join(map(line, REGISTERS)).encode())) == [REGISTERS]


def test_aligned_text_keeps_empty_and_wrapped_cells_in_their_columns():
    content = read_content(
        """The meter answers function 03, at 9600 baud.

Address  Name          Unit  Remark
-------  ------------  ----  ------
100      进水温度      ℃     signed,
                             in tenths
101      Running mode        0, 1 or 2
""".encode()
    )
    assert prose(content) == ["The meter answers function 03, at 9600 baud."]
    assert [(row.number, row.cells) for row in content.blocks[1].rows[1:]] == [
        (5, ["100", "进水温度", "℃", "signed,\nin tenths"]),
        (7, ["101", "Running mode", "", "0, 1 or 2"]),
    ]


def test_markdown_loses_its_marks():
    content = read_content(
        b"## Input registers\n\nAddress | **Name**\n:--|--:\n`0x10` | on\\|off<br>grid\\_state\n- | -\n"
    )
    assert prose(content) == ["Input registers"]
    assert tables(content) == [[["Address", "Name"], ["0x10", "on|off\ngrid_state"], ["-", "-"]]]


def test_a_table_pasted_with_its_code_fence():
    assert tables(read_content(f"```csv\n{written(REGISTERS, ',')}```\n".encode())) == [REGISTERS]


def test_html_under_a_workbooks_name():
    page = b"""<html><style>td {}</style><h1>Coils</h1><table><tr><th colspan=2>Bits
        <tr><td rowspan=2>7<td>Pump &amp; fan<tr><td>Valve<br>open</table>"""
    content = read_content(page, "export.xls")
    assert prose(content) == ["Coils"]
    assert tables(content) == [[["Bits", ""], ["7", "Pump & fan"], ["7", "Valve\nopen"]]]
