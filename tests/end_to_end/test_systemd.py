"""The unit file, and the daemon's side of systemd's protocol."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import fieldhand.config
from tests.support.daemon import FIELDHAND
from tests.support.waiting import PATIENCE

UNIT = Path(fieldhand.config.__file__).with_name("systemd") / "fieldhand.service"


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_ready_then_the_watchdog_then_stopping(run, start, tmp_path_factory, abstract):
    name = f"@fieldhand-test-{os.getpid()}" if abstract else str(tmp_path_factory.mktemp("sd") / "notify")
    systemd = start(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(name.replace("@", "\0") if abstract else name)
    systemd.settimeout(PATIENCE)
    daemon = run({}, env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "600000"})
    assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    daemon.process.terminate()
    while (state := systemd.recv(100)) == b"WATCHDOG=1":
        pass
    assert (state, daemon.process.wait(PATIENCE)) == (b"STOPPING=1", 0)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this machine has no systemd")
@pytest.mark.parametrize("check", [["verify"], ["security", "--offline=true", "--threshold=20"]])
def test_the_unit_is_valid_and_hardened(tmp_path, check):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/fieldhand/bin/fieldhand", str(FIELDHAND)))
    result = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
    assert (result.returncode, UNIT.name in result.stderr) == (0, False), result.stderr + result.stdout
