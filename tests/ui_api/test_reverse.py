import json

import pytest
from pymodbus.framer import FramerRTU

from fieldhand.ui_api.cli.main import main


@pytest.fixture
def files(tmp_path):
    """A serial log of six registers, and two readings of which one is a tie and one is not there."""
    frames = [bytes.fromhex(text) for text in ("070300000006", "07030c08fd02f300030011005902f3")]
    lines = [(frame + FramerRTU.compute_CRC(frame).to_bytes(2)).hex(" ") + "\n" for frame in frames]
    (log := tmp_path / "bus.log").write_text("".join(lines * 4))
    (screen := tmp_path / "screen.csv").write_text("label,value\nLimit,75.5 %\nTank,617.3 cm\nUa,230.1 V\n")
    return ["reverse", str(log), "--observations", str(screen)]


def test_people_see_points_ties_drafts_and_what_is_unmatched(files, capsys):
    assert main(files) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "device-1: modbus-rtu, unit 7 on a serial line"
    for start in (
        "[x] Ua 230.1 V holding:0 uint16 ABCD 0.1 0",
        "or device-1 holding:",
        "holding:3 uint16",
        "Unmatched: Tank = 617.3 cm",
    ):
        assert any(line.startswith(start) for line in lines), start


def test_json_is_printed_and_saved_alike(files, tmp_path, capsys):
    assert main([*files, "--json", "--output", str(saved := tmp_path / "proposal.json")]) == 0
    proposal = json.loads(capsys.readouterr().out)
    assert proposal == json.loads(saved.read_text())
    assert proposal["driver_parameters"][0]["connection"] == {"ip": "", "port": 0, "slave_id": 7}


def test_with_no_observations_there_are_only_drafts(files, capsys):
    assert main(files[:2]) == 0
    assert "Ticked: 0, unticked: 6, unmatched: 0." in capsys.readouterr().out


def test_a_missing_observation_file_is_named(files, capsys):
    assert main([*files[:3], "nowhere.csv"]) == 2
    assert capsys.readouterr().err == "nowhere.csv: No such file or directory\n"
