"""`fieldhand config`, `backup` and `restore`."""

import json
import stat

import pytest
import yaml

from tests.end_to_end import plant
from tests.support.daemon import Daemon, run_cli


def printed(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def refusal(result):
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    return result.stderr


@pytest.fixture
def gateway(run, plc, tmp_path):
    """`meter` is the file's, and `extra` is stored."""
    daemon = run(plant.gateway(plant.tcp_channel(plc.port)))
    uplink = {"id": "up", "url": "nats://127.0.0.1:1", "password": "s3cret", "enable": False}
    more = {"uplinks": [uplink], "channels": [{"id": "lan", "devices": [plant.device("extra")]}]}
    (tmp_path / "more.yaml").write_text(yaml.dump(more))
    assert "revision 1" in printed(daemon.cli("config", "apply", "more.yaml", "--note", "hall B"))
    return daemon


def test_a_change_outlasts_kill_9_and_a_reload_and_is_reviewed_and_undone(gateway, tmp_path):
    gateway.restart()
    assert gateway.reload()
    assert plant.is_polled(gateway, "extra")
    (tmp_path / "all.yaml").write_text(shown := printed(gateway.cli("config", "show")))
    assert "s3cret" not in shown
    assert printed(gateway.cli("config", "apply", "all.yaml")) == "Nothing differs.\n"
    assert str(gateway.config_file) in refusal(gateway.cli("config", "stop", "device", "meter"))
    printed(gateway.cli("config", "stop", "device", "extra"))
    assert printed(gateway.cli("config", "diff", 1)) == "~ device extra: enable unset -> false\n"
    assert "A dry run" in printed(gateway.cli("config", "delete", "device", "extra", "--dry-run"))
    assert json.loads(printed(gateway.cli("config", "rollback", 1, "--json")))["revision"] == 3
    assert printed(gateway.cli("config", "revisions")).splitlines()[-1].endswith("hall B")


def test_points_go_out_to_a_file_and_come_back(gateway, tmp_path):
    for name in ("points.json", "points.csv"):
        printed(gateway.cli("config", "export-points", "meter", name))
        assert (
            printed(gateway.cli("config", "import-points", "extra", name, "--replace"))
            == "Nothing differs.\n"
        )
    assert "--force" in refusal(gateway.cli("config", "export-points", "meter", name))
    (tmp_path / name).write_text("id,address,datatype\na,40001,bool\nb,12,uint16\n")
    assert refusal(gateway.cli("config", "import-points", "extra", name)).startswith(
        "points.csv: row 3, address: "
    )


def test_a_backup_brings_a_fresh_box_to_poll_the_same_devices(gateway, start, tmp_path):
    file = tmp_path / "gw1.json"
    assert "password of uplink up" in printed(gateway.cli("backup", file))
    assert (stat.S_IMODE(file.stat().st_mode), "s3cret" in file.read_text()) == (0o600, False)
    assert "--force" in refusal(gateway.cli("backup", file))
    gateway.stop()
    fresh = start(Daemon(tmp_path / "fresh", {}))
    (cut := tmp_path / "cut.json").write_bytes(file.read_bytes()[:-20])
    assert "damaged" in refusal(fresh.cli("restore", cut))
    assert "enter it again" in printed(fresh.cli("restore", file))
    assert plant.is_polled(fresh, "meter") and plant.is_polled(fresh, "extra")
    assert fresh.status()["id"] == plant.AGENT


def test_a_newer_database_is_refused_untouched(tmp_path):
    (folder := tmp_path / "data/configuration").mkdir(parents=True)
    (folder / "FORMAT").write_text("99\n")
    assert "newer Fieldhand" in refusal(run_cli("run", "--data", "data", cwd=tmp_path))
    assert [file.name for file in folder.iterdir()] == ["FORMAT"]
