"""Whatever dies, polling comes back, and nothing outlives the core."""

import os
import signal

import pytest

from tests.end_to_end import plant, ways
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import is_running
from tests.support.libmodbus import libmodbus_tcp, unused_port
from tests.support.waiting import wait_until


@pytest.fixture
def poller(run, plc):
    daemon = run(plant.gateway(plant.tcp_channel(plc.port)))
    plant.is_polled(daemon)
    return daemon


@pytest.mark.parametrize(
    "name", ["127.0.0.1:{port}", "shadow:meter", "publisher", "outbox:nats", "uplink:nats", "dispatcher"]
)
def test_a_killed_actor_restarts_alone_and_data_flows_again(daemon, plc, nats, name):
    name, before, hosts = name.format(port=plc.port), plant.restarts(daemon), daemon.children()
    daemon.invoke("system.restart_actor", {"name": name})
    wait_until(lambda: daemon.invoke("system.status")["status"] == "completed")
    wait_until(lambda: plant.restarts(daemon) == before | {name: before[name] + 1})
    assert plant.is_polled(daemon)
    assert nats.client(plant.METER_DATA).wait_for(plant.METER_DATA, lambda m: m["body"]["quality"] == "Good")
    assert daemon.children() == hosts


def test_a_killed_scan_host_is_replaced(poller):
    [host] = poller.children()
    os.kill(host, signal.SIGKILL)
    wait_until(lambda: poller.children() not in ([], [host]))
    assert plant.is_polled(poller)


def test_a_frozen_scan_host_shows_as_stale_values_and_is_replaced(poller):
    [host] = poller.children()
    os.kill(host, signal.SIGSTOP)
    wait_until(lambda: plant.shadow(poller).get("reason", "").startswith("stale"))
    assert poller.get("/metrics").status_code == 200
    wait_until(lambda: not is_running(host))
    assert plant.is_polled(poller)


def test_even_a_frozen_child_dies_with_the_core(poller):
    [host] = poller.children()
    os.kill(host, signal.SIGSTOP)
    poller.kill()
    assert wait_until(lambda: not is_running(host))


def test_sigterm_stops_everything_cleanly(poller):
    [host] = poller.children()
    assert poller.stop() == 0
    assert not is_running(host)
    assert not (poller.data / "daemon.json").exists()
    assert "ERROR" not in poller.log


def test_devices_and_brokers_that_are_dead_at_start_are_taken_up_when_they_come(start, run, tmp_path):
    port, brokers = unused_port(), [Mosquitto(tmp_path), NatsServer(tmp_path)]
    channels = plant.tcp_channel(port), plant.serial_channel(str(tmp_path / "unplugged"))
    daemon = run(plant.gateway(*channels, uplinks=map(plant.uplink, brokers)))
    for device_id in ("meter", "drive"):
        wait_until(lambda at=device_id: plant.shadow(daemon, device_id=at)["reason"].startswith("offline"))
    assert [uplink["connected"] for uplink in daemon.status()["uplinks"]] == [False, False]

    start(libmodbus_tcp(port))
    for broker in brokers:
        start(broker)
    daemon.wait_for_uplinks()
    assert plant.is_polled(daemon)
    for broker in brokers:
        assert ways.as_edgeos(broker)({"capability": "system.status"})["status"] == "completed"
