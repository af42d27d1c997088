from tests.conformance import site
from tests.conformance.site import is_known, reply, values
from tests.end_to_end.plant import writes_through
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

OFFLINE = "$edgeos/discovery/agent/offline"
WRITE = {"device_id": "meter", "address": "limit", "value": 9}


def test_a_late_edgeos_learns_everything_follows_changes_and_hears_the_goodbye(bench, broker):
    plc, early = bench.plc(), bench.edgeos(broker)
    daemon = bench.daemon(site.gateway(plc, broker, permission="read", v1_prefix="edgex"))
    wait_until(lambda: early.events("level.changed"))
    edgeos = bench.edgeos(broker, prefix="edgex")
    edgeos.query()
    is_known(edgeos)
    assert {entry["permission"] for entry in edgeos.capabilities.values()} == {"read"}
    refusal = reply(edgeos, edgeos.invoke_regardless("modbus_tcp.write_point", WRITE))
    assert (refusal["result"]["error_code"], early.heard("edgeCore/#")) == ("E006", [])

    changed = site.gateway(plc, broker, devices=[site.meter("other")], agent={"name": "Renamed"})
    assert daemon.reload(changed | {"uplinks": daemon.config["uplinks"]})
    is_known(edgeos, "other")
    assert list(edgeos.devices["gw1"]) == ["other"]
    assert edgeos.bodies("$edgeos/discovery/agent")[-1]["agent"]["metadata"]["node_name"] == "Renamed"

    assert daemon.stop() == 0
    wait_until(lambda: edgeos.status() is None, "EdgeOS to delete the agent")
    [goodbye] = edgeos.heard(OFFLINE)
    assert (goodbye.body["reason"], bool(goodbye.retain)) == ("graceful_shutdown", False)


def test_a_device_goes_offline_with_an_alert_that_outlives_a_kill_until_it_is_back(bench):
    broker, wire = bench.broker("mqtt"), bench.enter_context(Proxy(bench.plc()))
    edgeos, daemon = bench.edgeos(broker), bench.daemon(site.gateway(wire.port, broker))
    is_known(edgeos)
    wire.cut()
    wait_until(lambda: edgeos.active_alerts() and edgeos.events("device.offline"))
    assert {m.qos for m in edgeos.heard("edgeCore/events/alert")} <= {2, None}
    [event] = edgeos.events("device.offline")
    assert (event["severity"], event["device_name"], bool(event["reason"])) == ("warning", "meter", True)
    assert (edgeos.device("meter").online, edgeos.device("meter").values["level"]) == (False, None)

    daemon.kill()
    [will] = wait_until(lambda: edgeos.heard(OFFLINE))
    assert (will.qos, will.retain, edgeos.status()) == (1, False, "offline")
    wire.restore()
    daemon.start()
    is_known(edgeos)
    wait_until(lambda: not edgeos.active_alerts(), "the alert to be resolved")
    assert edgeos.revivals == []


def test_an_invoke_that_comes_on_both_uplinks_runs_once_and_is_answered_on_both(bench):
    brokers, wire = [bench.broker("mqtt"), bench.broker("nats")], bench.enter_context(Proxy(bench.plc()))
    edgeos, each = bench.edgeos(*brokers), [bench.edgeos(broker) for broker in brokers]
    bench.daemon(site.gateway(wire.port, *brokers, v1_command_enabled=True))
    for listener in (edgeos, *each):
        is_known(listener)
    invoke_id, request = edgeos.control("meter", "limit", 9), edgeos.v1_write("meter", points={"limit": 8})
    for listener in each:
        assert values(listener, invoke_id)["value"] == 9
        assert wait_until(lambda listener=listener: listener.v1_response(request))["success"]
    assert writes_through(wire) == 2


def test_either_subject_form_is_heard_and_answered_in_kind(bench):
    broker, plc = bench.broker("nats"), bench.plc()
    older, newer = bench.edgeos(broker, slash=True), bench.edgeos(broker)
    daemon = bench.daemon(site.gateway(plc, broker, subject_form="slash"))
    is_known(older)
    assert (newer.status(), values(older, older.control("meter", "limit", 1))["value"]) == (None, 1)
    newer.query()
    is_known(newer)
    assert values(newer, newer.control("meter", "limit", 2))["value"] == 2

    assert daemon.reload(site.gateway(plc, broker))
    wait_until(lambda: newer.heard("$edgeos/heartbeat/gw1") and older.status() == "offline")
    older.query()
    is_known(older)
    assert values(older, older.control("meter", "limit", 3))["value"] == 3


def test_w5_a_retained_or_expired_command_is_refused(bench):
    broker, wire = bench.broker("mqtt"), bench.enter_context(Proxy(bench.plc()))
    edgeos = bench.edgeos(broker)
    retained = edgeos.invoke_regardless("modbus_tcp.write_point", WRITE, retain=True)
    bench.daemon(site.gateway(wire.port, broker))
    is_known(edgeos)
    expired = edgeos.invoke_regardless("modbus_tcp.write_point", WRITE, timestamp=int(edgeos.clock()) - 600)
    assert "retained" in reply(edgeos, retained)["result"]["error"]
    assert "expired" in reply(edgeos, expired)["result"]["error"]
    assert writes_through(wire) == 0


def test_gateways_see_and_invoke_each_other_and_notice_a_twin(bench, broker):
    plc, edgeos = bench.plc(), bench.edgeos(broker)
    first = bench.daemon(site.gateway(plc, broker))
    second = bench.daemon(site.gateway(plc, broker, agent={"id": "gw2"}))
    for daemon, other in ((first, "gw2"), (second, "gw1")):

        def sees(daemon=daemon, other=other):
            agents = daemon.get("/api/capability/discovery/agents").json()["agents"]
            return [(a["id"], a["status"]) for a in agents if a["capability_count"]] == [(other, "online")]

        wait_until(sees, f"{other} to be seen")
    offers = first.get("/api/capability/discovery/agents/gw2/capabilities").json()["capabilities"]
    assert {offer["agent_id"] for offer in offers} == {"gw2"}
    assert first.invoke("modbus_tcp.write_point", WRITE, target="gw2")["result"]["values"]["value"] == 9
    assert second.call("system.audit")["records"][0]["caller"] == f"uplink:{broker.scheme} (gw1)"

    assert second.reload(site.gateway(plc, broker))
    for daemon in (first, second):
        [problem] = wait_until(lambda daemon=daemon: daemon.status()["problems"], "the twin to be noticed")
        assert "uses the id gw1" in problem
    wait_until(lambda: any(beat["status"] == "degraded" for beat in edgeos.bodies("$edgeos/heartbeat/gw1")))
    assert first.invoke("system.diagnostics", target="gw2")["result"]["error_code"] == "E010"
