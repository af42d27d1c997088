"""Points as CSV."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldhand.actors.configuration.encodings import text_of
from fieldhand.actors.configuration.point_table import read_table, write_table
from fieldhand.config.convert import convert
from fieldhand.config.errors import Invalid, Problems
from fieldhand.config.spelling import spell_settings
from fieldhand.protocols.modbus.settings import ModbusPoint
from tests.support.modbus_config import point

CLEAN = "id,name,address,datatype,scale,unit\nt,Kühlwasser,40001,int16,0.1,°C\nu,Spannung,40002,uint16,2,V\n"
GERMAN = CLEAN.replace(",", ";").replace("0.1", "0,1")
CHINESE = CLEAN.replace("Kühlwasser", "冷却水温度").replace("Spannung", "电压")


def read(text):
    problems = Problems()
    points = [
        convert(node, ModbusPoint, at, problems) for node, at in read_table(text, ModbusPoint, problems)
    ]
    problems.raise_any()
    return points


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("unit", "unit,Remarks").replace("V\n", "V,checked\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " , ").replace("\n", ",,\n\n,,,\n").encode(),
        CLEAN.replace("datatype", "Data Type").replace("id,", "ID,").encode(),
        GERMAN.replace("\n", "\r\n").encode("cp1252"),
        f"sep=;\nMeter 3, hall B;;\n\n{GERMAN}".encode(),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(saved):
    assert read(text_of(saved)) == read(CLEAN)
    assert [(p.name, p.scale) for p in read(CLEAN)] == [("Kühlwasser", 0.1), ("Spannung", 2)]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", name) for name in ("Größe", "PROTEÇÃO", "tensão", "générée", "°C", "m³/h", "Füße", "µS")]
    + [("gb18030", name) for name in ("A相", "℃", "电压", "Ua电压", "冷卻水溫度", "1号泵")],
)
def test_one_word_is_enough_to_tell_the_encoding(encoding, name):
    table = f"id,name,address,datatype\nt,{name},40001,int16\n"
    assert text_of(table.encode(encoding)) == table


def test_a_chinese_table_is_read_and_a_workbook_is_refused():
    assert text_of(CHINESE.encode("gb18030")) == CHINESE
    with pytest.raises(Invalid, match="save the table as CSV"):
        text_of(b"PK\x03\x04\x14\x00\x00\x00\x08\x00")


_TEXT = st.text("'=+-@ \t\r\n\",;.01eü", max_size=6)
_NUMBER = st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | st.just(1.125)


@given(_TEXT, _TEXT, _NUMBER, st.dictionaries(st.integers(-3, 3), _TEXT, min_size=1), st.booleans())
def test_a_round_trip_loses_nothing_and_no_text_becomes_a_formula(name, address, offset, enum, enable):
    fields = {"name": name, "offset": offset, "enum": enum, "enable": enable, "sentinels": (1, -1)}
    original = ModbusPoint(id="007", address=address or "40001.0", datatype="int16", **fields)
    text = write_table([spell_settings(original)])
    assert read(text) == [original]
    [row] = csv.DictReader(io.StringIO(text, newline=""))
    assert row["id"] == "'007"
    assert not any(cell.startswith(tuple("=+-@\t\r")) for column, cell in row.items() if column != "offset")


@pytest.mark.parametrize("form", ["json", "csv"])
async def test_an_export_imports_to_the_same_device(plant, config, form):
    points = [
        point(
            "40001", "float32", id="b", name="=SUM(A1)", byte_order="DCBA", deadband=0.5, scan_class="slow"
        ),
        point("7", id="a", register_type="input", enum={"1": "On"}, sentinels=[65535], offset=-40),
        point("holding:20", "string", id="c", registers=4, enable=False, description="two\nlines"),
    ]
    await config(
        "create_devices", channel_id="line", devices=[{"id": "one", "points": points}, {"id": "two"}]
    )
    export = await config("export_points", device_id="one", format=form)
    table = {key: export[key] for key in ("points", "csv") if key in export}
    assert (await config("import_points", device_id="one", replace_mode=True, **table))["revision"] is None
    assert (await config("import_points", device_id="two", **table))["imported"] == 3
    _, one, two = (await config("get"))["document"]["channels"][0]["devices"]
    assert one["points"] == two["points"]


async def test_every_wrong_row_is_named(config, faults):
    await config(
        "create_devices", channel_id="line", devices=[{"id": "m", "points": [point("40001", id="old")]}]
    )
    rows = ["a,40001,uint16,1", "b,12,uint16", "c,40003,uint", "a,40004,uint16", 'd,40005,uint16,"1,500"']
    rows += ["e,40006,uint16,0,1", "f,40007.0,uint16", *(f"g{n},,uint16" for n in range(30))]
    found = await faults(
        "import_points", device_id="m", csv="\n".join(["Title", "id,address,datatype,scale", *rows])
    )
    named = {"row 4, address", "row 5, datatype", "row 6, id", "row 7, scale", "row 8", "row 9, address"}
    assert set(found) == named | {f"row {n}" for n in range(10, 40)}
    assert "also the id of row 3" in found["row 6, id"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "no header"),
        ("a,40001,uint16", "no header"),
        ("id,address,datatype,scael\na,40001,uint16,2", "did you mean 'scale'"),
        ("id,address,datatype,ID", "two columns for id"),
        ('id,address,datatype\na,"40001,uint16\nb,40002,uint16', "'row 2': 'its quotes"),
        ("id;address;datatype;scale;max\na;40001;uint16;0,1;1.000", "write 1000 or 1.0000"),
    ],
)
async def test_a_table_that_cannot_be_read_names_the_cause(config, faults, table, cause):
    await config("create_devices", channel_id="line", devices=[{"id": "m"}])
    assert cause in str(await faults("import_points", device_id="m", csv=table))
