"""A protocol that the core has never heard of is added by an entry point, and works like any other."""

import shutil
from pathlib import Path

import pytest

from tests.end_to_end import plant
from tests.support.daemon import run_cli
from tests.support.waiting import wait_until

ENTRY_POINTS = """
[fieldhand.drivers]
tally_bus = tally_driver:DRIVER [tally]
gone = no_such_module:DRIVER
a-class = tally_driver:TallyDriver
"""


@pytest.fixture
def packages(tmp_path):
    """A folder in which the driver's package is installed, with the library that it needs."""
    metadata = tmp_path / "packages/tally-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: tally\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (metadata.parent / "tally_library.py").write_text("MEMORY = {'goal': 12}\n")
    shutil.copy(Path(__file__).with_name("tally_driver.py"), metadata.parent)
    return metadata.parent


def channel(protocol="tally-bus", address="polls"):
    points = [
        {"id": "level", "address": address, "datatype": "uint32"},
        {"id": "goal", "address": "goal", "datatype": "uint32", "readwrite": "RW"},
    ]
    return {
        "id": "new",
        "protocol": protocol,
        "config": {},
        "devices": [plant.device("counter", points=points)],
    }


def test_it_is_polled_published_and_written_in_a_scan_host_of_its_own(run, packages, plc, nats):
    subscriber = nats.client(topic := "edgeCore/data/gw1/counter")
    config = plant.gateway(channel(), plant.tcp_channel(plc.port), uplinks=[plant.uplink(nats)])
    daemon = run(config, env={"PYTHONPATH": str(packages)})
    assert subscriber.wait_for(topic)["body"]["points"] == {"level": 1, "goal": 12}
    report = daemon.call("tally_bus.write_point", device_id="counter", point_id="goal", value=30)
    assert report["read_back"]["value"] == 30
    assert wait_until(lambda: len(daemon.children()) == 2)


def test_a_bug_in_its_checks_refuses_a_reload_and_stops_nothing(run, packages):
    daemon = run(plant.gateway(channel()), env={"PYTHONPATH": str(packages)})
    assert not daemon.reload(plant.gateway(channel(address="bug")))
    assert "KeyError" in daemon.log
    assert plant.is_polled(daemon, "counter")


def check(packages, protocol):
    (packages / "plant.yaml").write_text(str(plant.gateway(channel(protocol))))
    result = run_cli("check", "plant.yaml", cwd=packages, env={"PYTHONPATH": str(packages)})
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    return result.stderr


def test_a_missing_extra_is_named_with_its_install_command(packages):
    (packages / "tally_library.py").unlink()
    message = check(packages, "tally-bus")
    assert "The tally protocol needs tally_library" in message
    assert 'pip install "fieldhand[tally]"' in message


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [("gone", "does not load"), ("a-class", "must be a Driver"), ("taly-bus", "did you mean 'tally-bus'")],
)
def test_a_broken_or_misspelt_driver_is_explained(packages, protocol, cause):
    assert cause in check(packages, protocol)
