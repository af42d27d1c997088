"""A write happens at most once, and only with permission. Writes are counted on the wire."""

import os
import signal

import pytest

from tests.end_to_end import plant, ways
from tests.end_to_end.plant import INVOKE, is_write, setting_limit, writes_through
from tests.support.brokers import Mosquitto
from tests.support.waiting import wait_until


def write(value, invoke_id="w-1", **options):
    arguments = setting_limit(value)
    return {"invoke_id": invoke_id, "capability": "write_points", "arguments": arguments, "options": options}


@pytest.fixture
def writer(run, wire, mosquitto, nats):
    uplinks = [plant.uplink(broker, permission="write") for broker in (mosquitto, nats)]
    daemon = run(plant.gateway(plant.tcp_channel(wire.port), uplinks=uplinks))
    daemon.wait_for_uplinks()
    plant.is_polled(daemon)
    return daemon


def test_an_uplink_only_reads_unless_told_otherwise(run, wire, broker):
    daemon = run(plant.gateway(plant.tcp_channel(wire.port), uplinks=[plant.uplink(broker)]))
    daemon.wait_for_uplinks()
    invoke = ways.as_edgeos(broker)
    assert invoke({"capability": "system.diagnostics"})["status"] == "completed"
    assert invoke(write(1))["result"]["error_code"] == "E006"
    assert writes_through(wire) == 0
    [refusal] = wait_until(lambda: daemon.call("system.audit")["records"])
    assert (refusal["caller"], refusal["caller_kind"]) == (f"uplink:{broker.scheme} (planner)", "edgeos")


def test_permission_to_write_is_not_permission_to_administer(writer, nats):
    invoke = ways.bare_request(nats)
    for capability, arguments in (("system.audit", {}), ("system.restart_actor", {"name": "ledger"})):
        assert invoke({"capability": capability, "arguments": arguments})["result"]["error_code"] == "E006"


def test_one_invoke_id_on_both_transports_writes_once(writer, wire, mosquitto, nats):
    clients = [broker.client("$edgeos/reply/planner") for broker in (mosquitto, nats)]
    for client in clients:
        client.publish(INVOKE, ways.envelope(write(11.1)))
    first, second = (client.wait_for("$edgeos/reply/planner")["body"] for client in clients)
    assert first["status"] == "completed"
    assert first == second
    assert writes_through(wire) == 1


def test_a_write_is_remembered_across_a_kill(writer, wire):
    invoke = ways.over_http(writer)
    first = invoke(write(22.2))
    writer.restart()
    assert first["status"] == "completed"
    assert invoke(write(22.2)) == first
    assert invoke(write(23))["result"]["error_code"] == "E008"
    assert writes_through(wire) == 1


def test_w4_a_write_cut_off_by_a_kill_is_unknown_read_back_and_never_resent(writer, wire, nats):
    wire.swallow_replies(after=is_write)
    nats.client().publish(INVOKE, ways.envelope(write(33.3, timeout_sec=60)))
    wait_until(lambda: writes_through(wire))
    writer.kill()
    wire.restore()
    writer.start()

    def read_back():
        return writer.get("/api/capability/invoke/w-1/status").json()["result"]["values"].get("read_back")

    assert [point["value"] for point in wait_until(read_back)] == [33.3]
    repeated = ways.over_http(writer)(write(33.3))
    assert (repeated["status"], repeated["result"]["values"]["outcome"]) == ("timeout", "unknown")
    assert plant.is_polled(writer)
    assert writes_through(wire) == 1


def test_a_write_cut_off_by_its_scan_hosts_death_is_unknown_and_never_resent(writer, wire, nats):
    wire.swallow_replies(after=is_write)
    client = nats.client("$edgeos/reply/planner")
    client.publish(INVOKE, ways.envelope(write(44.4, timeout_sec=20)))
    wait_until(lambda: writes_through(wire))
    [host] = writer.children()
    os.kill(host, signal.SIGKILL)
    wire.restore()
    response = client.wait_for("$edgeos/reply/planner")["body"]
    assert (response["status"], response["result"]["values"]["outcome"]) == ("timeout", "unknown")
    assert plant.is_polled(writer)
    assert (plant.shadow(writer, "limit")["value"], writes_through(wire)) == (44.4, 1)


def test_w5_a_retained_command_is_refused(start, run, wire, tmp_path):
    broker = start(Mosquitto(tmp_path))
    client = broker.client("$edgeos/reply/planner")
    client.publish(INVOKE, ways.envelope(write(55.5)), retain=True).wait_for_publish()
    run(plant.gateway(plant.tcp_channel(wire.port), uplinks=[plant.uplink(broker, permission="write")]))
    assert client.wait_for("$edgeos/reply/planner")["body"]["status"] == "rejected"
    assert writes_through(wire) == 0
