"""From a register sheet to live values, with the installed commands and a real daemon."""

import json

import pytest
from pymodbus.client import ModbusTcpClient

from tests.support.daemon import Daemon, run_cli
from tests.support.libmodbus import libmodbus_tcp, unused_port
from tests.support.terminal import Terminal

SHEET = """Energy meter;;;;;
Register;Name;Type;Gain;Unit;Access
40101;Voltage;U16;10;V;R
40102;Temperature;S16;10;°C;R
40103;Energy;U32;100;kWh;R
40105;Reserved;;;;
40106;=1+1\x1b[2J;U16;1;;RW
"""
ANSWERS = ("--answer", "addresses=reference", "--answer", "scale=divide", "--answer", "word-order=CDAB")


@pytest.fixture
def sheet(tmp_path):
    (path := tmp_path / "meter.csv").write_text(SHEET, "utf-8")
    return path


def test_from_a_register_sheet_through_confirmation_to_live_values(sheet):
    with Daemon(sheet.parent, {"agent": {"id": "gw1"}}) as daemon, libmodbus_tcp(unused_port()) as meter:
        with ModbusTcpClient("127.0.0.1", port=meter.port) as client:
            client.write_registers(100, [2301, 0x10000 - 55, 0x0002, 0x0001, 0, 7])
        assert run_cli("parse", sheet, *ANSWERS, "--output", "meter.json", cwd=daemon.folder).returncode == 0
        where = "--host", "127.0.0.1", "--port", meter.port, "--data", daemon.data
        with Terminal("apply", "meter.json", *where, cwd=daemon.folder) as person:
            person.answer("\n> ", "")
            person.answer("[y/N] ", "y")
            assert person.finish()[0] == 0
        [device] = daemon.call("config.get")["document"]["channels"][0]["devices"]
        live = daemon.call("list_points", device_id=device["id"])["points"]
    assert [point["value"] for point in live] == pytest.approx([230.1, -5.5, 655.38, 7])
    assert not any("readwrite" in point for point in device["points"])


def test_parse_shows_points_questions_and_skipped_rows(sheet):
    shown = run_cli("parse", sheet, cwd=sheet.parent)
    assert (shown.returncode, shown.stderr, "\x1b" in shown.stdout) == (0, "", False)
    for text in ("holding:100", "--answer addresses=from-1", "it is reserved", "Ticked: 0, unticked: 4"):
        assert text in shown.stdout
    answered = json.loads(run_cli("parse", sheet, *ANSWERS, "--json", cwd=sheet.parent).stdout)
    assert (answered["questions"], answered["points"][3]["name"][:4]) == ([], "=1+1")


def test_a_terminal_gets_a_progress_bar(sheet):
    with Terminal("parse", sheet, cwd=sheet.parent) as person:
        assert "Reading [" in person.finish()[1]


def test_a_file_with_no_table_is_named(tmp_path):
    (tmp_path / "letter.txt").write_text("Dear customer, the register list follows next week.\n")
    refused = run_cli("parse", "letter.txt", cwd=tmp_path)
    assert (refused.returncode, "letter.txt" in refused.stderr, "table" in refused.stderr) == (2, True, True)
