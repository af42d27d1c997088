import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import termios
from contextlib import ExitStack, closing, contextmanager

import pytest

from fieldhand.knowledge.captures import read_capture
from fieldhand.protocols.tapping.listeners import SerialListener
from fieldhand.ui_api.cli.main import main
from tests.support.captures import mbap, mispaired, polls, rtu

COMMAND = [sys.executable, "-c", "from fieldhand.ui_api.cli.main import main; raise SystemExit(main())"]


@pytest.fixture
def bus():
    """The far end of a pty, and the device to listen on."""
    far, near = os.openpty()
    with os.fdopen(far, "r+b", buffering=0) as line, os.fdopen(near, "rb"):
        yield line, os.ttyname(near)


@pytest.fixture
def raw_sockets():
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
    except PermissionError:
        pytest.skip("listening on an interface needs CAP_NET_RAW")


@contextmanager
def recording(path, *options):
    words = [*COMMAND, "capture", str(path), "--json", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Listening" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def outcome(process):
    return json.loads(process.communicate(timeout=20)[0]) | {"code": process.returncode}


def test_a_bus_is_recorded_and_not_a_byte_is_sent(tmp_path, bus):
    line, device = bus
    with recording(path := tmp_path / "bus.pcap", "--serial", device, "--duration", "700ms") as process:
        # Among the addresses are the bytes that a terminal would act on: XON, XOFF and carriage return.
        line.write(b"".join(rtu(pdu) for pair in polls(4, (0x11, 0x13, 0x0D)) for pdu in pair))
        assert outcome(process).items() >= {"code": 0, "stopped_by": "the time limit"}.items()
    traffic = read_capture(path)
    assert (traffic.protocol, traffic.exchanges, mispaired(traffic)) == ("modbus-rtu", 12, [])
    assert select.select([line], [], [], 0)[0] == []
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_port_is_opened_read_only_with_no_flow_control(bus):
    with closing(SerialListener(bus[1], 19200)) as listener:
        assert fcntl.fcntl(listener, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        incoming, _, control, local, speed, _, _ = termios.tcgetattr(listener)
        assert (incoming, local, control & termios.CRTSCTS, speed) == (0, 0, 0, termios.B19200)
        with pytest.raises(OSError, match="another program has it open"):
            SerialListener(bus[1])


def test_an_unplugged_port_ends_the_recording(tmp_path, bus):
    with recording(tmp_path / "bus.pcap", "--serial", bus[1]) as process:
        bus[0].close()
        ended = outcome(process)
    assert (ended["code"], ended["error"]) == (1, f"{bus[1]}: the device has gone")


def test_the_size_limit_is_never_passed(tmp_path, bus):
    with recording(path := tmp_path / "bus.pcap", "--serial", bus[1], "--size", "2KB") as process:
        bus[0].write(bytes(3000))
        ended = outcome(process)
    assert ended["stopped_by"] == "the size limit"
    assert ended["bytes"] == path.stat().st_size <= 2048


def test_only_the_chosen_port_of_an_interface_is_recorded_once(tmp_path, raw_sockets):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        port, path = servers[0].getsockname()[1], tmp_path / "hmi.pcap"
        process = stack.enter_context(
            recording(path, "--interface", "lo", "--port", str(port), "--host", "127.0.0.1")
        )
        for server in servers:
            with socket.create_connection(server.getsockname()) as master, server.accept()[0] as device:
                for number, (request, reply) in enumerate(polls(4)):
                    master.sendall(mbap(number, request))
                    device.recv(99)
                    device.sendall(mbap(number, reply))
                    master.recv(99)
        select.select([], [], [], 0.3)
        process.send_signal(signal.SIGTERM)
        ended = outcome(process)
    assert (ended["code"], ended["stopped_by"]) == (0, "a signal")
    assert 24 < ended["packets"] < 48
    traffic = read_capture(path)
    assert (traffic.servers, traffic.exchanges, traffic.warnings) == ([f"127.0.0.1:{port}"], 12, [])


def test_missing_rights_are_explained(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(socket, "socket", refuse)
    assert main(["capture", str(tmp_path / "a.pcap"), "--interface", "lo", "--port", "1"]) == 1
    assert "CAP_NET_RAW" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_overwritten_only_when_forced(tmp_path, bus, capsys):
    (path := tmp_path / "bus.pcap").write_text("precious")
    words = ["capture", str(path), "--serial", bus[1], "--duration", "10ms"]
    assert (main(words), path.read_text()) == (2, "precious")
    assert (main([*words, "--force"]), path.stat().st_size) == (1, 24)
    assert "nothing was heard" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--interface absent0", "there is no interface 'absent0'"),
        ("--interface absent0 --baud 9600", "go with --serial"),
        ("--interface absent0 --port 70000", "ports run from"),
        ("--serial absent --port 502", "go with --interface"),
        ("--serial absent --baud 9601", "not a standard speed"),
        ("--serial absent --duration soon", "--duration"),
        ("--serial absent --size 9GB", "--size"),
    ],
)
def test_wrong_options_exit_2(tmp_path, capsys, options, message):
    assert main(["capture", str(tmp_path / "a.pcap"), *options.split()]) == 2
    assert message in capsys.readouterr().err
