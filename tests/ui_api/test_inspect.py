import json

from fieldhand.ui_api.cli.main import main
from tests.support.captures import Connection, ethernet_pcap, mbap, polls, read_request

WRITE = bytes.fromhex("0600070001")


def inspect(tmp_path, packets, *options):
    (path := tmp_path / "hmi.pcap").write_bytes(ethernet_pcap(packets))
    return main(["inspect", str(path), *options])


def test_json_is_the_capture_summary(tmp_path, capsys):
    assert inspect(tmp_path, Connection().exchange(polls(5, [100])), "--json") == 0
    summary = json.loads(capsys.readouterr().out)
    expected = {"protocol": "modbus-tcp", "servers": ["192.0.2.10:502"], "units": [1], "exchanges": 5}
    assert expected.items() <= summary.items()
    (read,) = summary["reads"]
    expected = {"unit": 1, "table": "holding", "address": 100, "count": 2, "first_values": [100, 0]}
    assert expected.items() <= read.items()


def test_the_table_shows_reads_refusals_and_writes(tmp_path, capsys):
    pairs = [*polls(5, [100]), (read_request(9, 1, 4), b"\x84\x02"), (WRITE, WRITE)]
    assert inspect(tmp_path, Connection().exchange(pairs)) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "Protocol modbus-tcp (confidence 0.99)"
    assert "1 holding:100 2 5 5 0.02 s yes 0064 0000" in lines
    assert "1 input:9 1 1 0 - - exception 02" in lines
    assert "1 holding:7 1 1 0001" in lines


def test_an_unsure_capture_is_shown_with_the_question(tmp_path, capsys):
    assert inspect(tmp_path, [Connection(("192.0.2.10", 7000)).send(True, mbap(1, read_request(0, 1)))]) == 0
    shown = capsys.readouterr()
    assert "holding:0" in shown.out
    assert "--protocol" in shown.err


def test_another_kind_of_file_exits_2(tmp_path, capsys):
    (path := tmp_path / "notes.txt").write_text("Call the supplier.\n")
    assert main(["inspect", str(path), "--json"]) == 2
    shown = capsys.readouterr()
    assert (shown.out, "notes.txt: this is not a capture" in shown.err) == ("", True)
