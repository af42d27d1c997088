"""The command line, as a new user meets it."""

import json
import signal
import socket
import subprocess

import pytest

from fieldhand.ui_api.cli.main import COMMANDS
from tests.end_to_end import plant
from tests.support.daemon import FIELDHAND, environment, run_cli
from tests.support.waiting import PATIENCE


def printed(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def refusal(result, code=2):
    assert (result.returncode, "Traceback" in result.stderr) == (code, False), result.stderr
    return result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, tmp_path):
    assert f"fieldhand {command}" in printed(run_cli(command, "--help", cwd=tmp_path)).partition("example")[2]


def test_the_bare_command_lists_the_others(tmp_path):
    assert set(COMMANDS) <= set(printed(run_cli(cwd=tmp_path)).split())


def test_check_shows_wire_addresses_and_the_plan(daemon, tmp_path):
    lines = printed(run_cli("check", daemon.config_file, cwd=tmp_path)).splitlines()
    assert ["limit", "40011", "holding:10"] in [line.split()[:3] for line in lines]
    checked = json.loads(printed(run_cli("check", daemon.config_file, "--json", cwd=tmp_path)))
    assert f"  read {checked['devices'][0]['reads'][0]}" in lines


def test_status_shows_devices_uplinks_and_actors(daemon):
    rows = [line.split() for line in printed(daemon.cli("status", "--actors")).splitlines()]
    assert ["drive", "bus", "online", "6/6"] in rows
    assert ["dispatcher", "running"] in [row[:2] for row in rows]
    status = json.loads(printed(daemon.cli("status", "--json")))
    assert (status["id"], [uplink["connected"] for uplink in status["uplinks"]]) == ("gw1", [True, True])


def test_read_shows_values_with_units(daemon):
    assert "100.2 °C" in printed(daemon.cli("read", "meter"))
    read = json.loads(printed(daemon.cli("read", "meter", "level", "--live", "heat", "--json")))
    assert [(point["value"], point["source"]) for point in read["values"]] == [
        (7, "driver"),
        (100.2, "driver"),
    ]


def test_a_terminal_without_unicode_still_gets_its_answer(daemon):
    env = {"PYTHONIOENCODING": "ascii"}
    assert "100.2" in printed(daemon.cli("read", "meter", "heat", env=env))
    assert (
        json.loads(printed(daemon.cli("read", "meter", "heat", "--json", env=env)))["values"][0]["unit"]
        == "°C"
    )


def test_write_reads_back(daemon):
    assert printed(daemon.cli("write", "drive", "trim", "-5")).split()[-4:] == ["trim", "-5", "written", "-5"]
    assert (
        json.loads(printed(daemon.cli("write", "meter", "pump", "on", "--json")))["read_back"]["value"]
        is True
    )


def test_watch_prints_each_change_until_interrupted(daemon):
    daemon.call("write_points", **plant.setting_limit(1.5))
    command = [FIELDHAND, "watch", "meter", "limit", "--json", "--data", daemon.data]
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as watch:
        try:
            assert json.loads(watch.stdout.readline())["value"] == 1.5
            daemon.call("write_points", **plant.setting_limit(2.5))
            assert json.loads(watch.stdout.readline())["value"] == 2.5
            watch.send_signal(signal.SIGINT)
            assert (watch.wait(PATIENCE), watch.stderr.read()) == (130, b"")
        finally:
            watch.kill()
    assert printed(daemon.cli("watch", "meter", "heat", "--count", 1)).split()[1:] == ["heat", "100.2", "°C"]


def test_invoke_lists_capabilities_and_takes_three_kinds_of_argument(daemon):
    assert "modbus_rtu.read_point" in printed(daemon.cli("invoke"))
    words = "read_points", "device_id=meter", "live:=true", '{"point_id": "level"}', "--id", "cli-1", "--json"
    response = json.loads(printed(daemon.cli("invoke", *words, "--timeout", "20s")))
    assert (response["invoke_id"], response["result"]["values"]["values"][0]["source"]) == ("cli-1", "driver")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("frobnicate", "invalid choice"),
        ("read metre", "did you mean 'meter'"),
        ("read meter levle", "did you mean 'level'"),
        ("read \udcff", "not a valid request"),
        ("write meter level 1", "read-only"),
        ("write meter limit 101", "100"),
        ("write meter limit warm", "warm"),
        ("write meter limit 1 --id=", "--id: it is empty"),
        ("watch meter --every soon", "--every"),
        ("watch meter --count 0", "--count"),
        ("invoke read_point", "did you mean"),
        ("invoke read_points", "device_id"),
        ("invoke read_points meter", "name=text"),
        ("invoke read_points live:=yes", "not valid JSON"),
        ("invoke system.status --timeout 9h", "--timeout"),
        ("run", "another fieldhand is running"),
        ("demo --port 70000", "--port"),
    ],
)
def test_bad_input_exits_2_with_its_cause(daemon, words, cause):
    assert cause in refusal(daemon.cli(*words.split()))


@pytest.mark.parametrize("command", ["check", "run --config"])
def test_a_wrong_file_is_named_with_its_line_and_the_fix(command, tmp_path):
    assert "plant.yaml: cannot read it" in refusal(run_cli(*command.split(), "plant.yaml", cwd=tmp_path))
    (tmp_path / "plant.yaml").write_text("agent: {id: gw1}\nhttp: {prot: 0}\n")
    message = refusal(run_cli(*command.split(), "plant.yaml", cwd=tmp_path))
    assert message.startswith("plant.yaml:2: http")
    assert "did you mean 'port'" in message


def test_a_taken_port_is_named(start, tmp_path):
    port = start(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    assert f"cannot listen on 127.0.0.1:{port}" in refusal(run_cli("demo", "--port", port, cwd=tmp_path))


def test_a_dead_device_exits_1(run, wire):
    wire.cut()
    daemon = run(plant.gateway(plant.tcp_channel(wire.port)))
    assert "offline" in refusal(daemon.cli("read", "meter"), code=1)


def test_the_token_is_not_sent_to_the_port_of_a_killed_daemon(run):
    daemon = run({})
    daemon.kill()
    assert "no daemon is running" in refusal(daemon.cli("status"), code=1)


def test_the_environment_says_where_the_daemon_is(daemon, tmp_path):
    def status(**env):
        return run_cli("status", cwd=tmp_path, env=env)

    assert "gw1 is online" in printed(status(FIELDHAND_URL=daemon.url, FIELDHAND_TOKEN=daemon.token))
    assert "gw1 is online" in printed(status(FIELDHAND_DATA=str(daemon.data)))
    assert "admin.token" in refusal(status(FIELDHAND_URL=daemon.url, FIELDHAND_TOKEN="wrong"))
    assert "FIELDHAND_TOKEN" in refusal(status(FIELDHAND_URL=daemon.url))
    assert "no daemon is running" in refusal(status(), code=1)


def test_https_is_trusted_through_the_data_folder_or_a_named_authority(https_daemon, folder):
    assert "gw1 is online" in printed(https_daemon.cli("status"))
    env = {"FIELDHAND_URL": https_daemon.url, "FIELDHAND_TOKEN": https_daemon.token}
    assert "FIELDHAND_CA_FILE" in refusal(run_cli("status", cwd=folder, env=env), code=1)
    assert "gw1 is online" in printed(
        run_cli("status", cwd=folder, env=env | {"FIELDHAND_CA_FILE": "ca.pem"})
    )
