"""Whatever comes on a subscribed topic is answered or counted, and never loops between gateways."""

import json
import random

from tests.conformance import site
from tests.support.waiting import wait_until

AGENT = {"id": "go", "kind": "device", "transport": ["mqtt"], "heartbeat_interval_sec": 5, "metadata": {}}
OFFER = {"id": "x", "agent_id": "go", "input_schema": {}, "timeout_sec": 5, "permission": "read"}
INVOKE = {"invoke_id": "", "target": "gw1", "capability": "read_points", "options": {"timeout_sec": 1}}
BODIES = {
    "$edgeos/invoke/gw1": INVOKE | {"arguments": {"device_id": "meter", "point_ids": ["level"]}},
    "$edgeos/invoke/gw1/status": {"invoke_id": "c"},
    "$edgeos/reply/gw1": {"invoke_id": "c", "status": "completed", "result": {"values": {}}},
    "$edgeos/state/gw1/get": {"device_id": "meter"},
    "$edgeos/heartbeat/go": {"agent_id": "go", "status": "online", "timestamp": 1, "sequence": 1},
    "$edgeos/discovery/query": {"query_type": "all", "keyword": "read", "from_gateway": False},
    "$edgeos/discovery/agent": {"agent": AGENT},
    "$edgeos/discovery/capability": {"capabilities": [OFFER]},
    "$edgeos/discovery/response": {"agent": AGENT, "capabilities": [OFFER]},
    "$edgeos/discovery/agent/offline": {"agent_id": "go", "reason": "graceful_shutdown"},
    "edgeCore/devices/report": {"node_id": "go", "devices": []},
    "edgeCore/cmd/nodes/register": {},
    "edgeCore/cmd/gw1/meter/write": {"device_id": "meter", "point_id": "limit", "value": 1, "points": {}},
    f"edgeCore/cmd/gw1/{'长' * 1000}/write": {"point_id": "limit", "value": 1},
}
HEADER = {"message_id": "", "timestamp": 1, "source": "gw2", "destination": "gw1", "request_id": ""}
ODD_WORDS = ["", " ", "gw1", "gw2", "gw2/status", "#", "a.>", "*", "a\r\nb", "\0", "\ud800", "\uffff", "$SYS"]
ODD_VALUES = [*ODD_WORDS, "长" * 256, "x" * 5000, None, True, -1, 0.5, 1e308, 10**400, float("nan"), [], {}]
NOT_JSON = [b"\xff\xfe", b"{", b"[" * 100_000, b'{"body":' * 50_000, b"null", b"7", b'{"body":"\xff"}']


def mutated(value, chance):
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    value = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutated(value[key], chance)
    return value


def test_anything_at_all(bench, broker):
    plc, chance = bench.plc(), random.Random(1)
    first, second = (
        bench.daemon(site.gateway(plc, broker, agent={"id": name}, v1_command_enabled=True))
        for name in ("gw1", "gw2")
    )
    for daemon in (first, second):
        daemon.wait_for_uplinks()
    client = broker.client("$edgeos/reply/#")

    def barrier():
        """Each gateway has taken all that was published before."""
        for name in ("gw1", "gw2"):
            mark = str(chance.random())
            client.publish(
                f"$edgeos/invoke/{name}", {"header": {"source": "me"}, "body": {"invoke_id": mark}}
            )
            client.wait_for(
                "$edgeos/reply/me", lambda message, mark=mark: message["body"]["invoke_id"] == mark
            )

    def count(daemon, field):
        return daemon.status()["uplinks"][0][field]

    for topic in BODIES:
        for payload in NOT_JSON:
            client.publish(topic, payload)
    wait_until(lambda: count(first, "discarded") >= len(BODIES) * (len(NOT_JSON) - 1), "all to be counted")

    for topic, body in BODIES.items():
        client.publish(topic, b"")
        for source in ODD_WORDS:
            client.publish(topic, {"header": HEADER | {"source": source}, "body": body})
        for _ in range(80):
            payload = json.dumps(mutated({"header": HEADER, "body": body}, chance)).encode()
            # NATS lets the sender choose where the answer goes, such as to another gateway's ear.
            if broker.scheme == "nats" and chance.random() < 0.3:
                client.publish(topic, payload, chance.choice(list(BODIES)[:-1]).replace("gw1", "gw2"))
            else:
                client.publish(topic, payload)
        barrier()

    def only_the_barrier_is_heard():
        before = [count(daemon, "received") for daemon in (first, second)]
        barrier()
        return [count(daemon, "received") - 1 for daemon in (first, second)] == before

    assert wait_until(only_the_barrier_is_heard, "the gateways to fall silent")
    for daemon in (first, second):
        assert count(daemon, "connects") == 1
        assert daemon.get("/api/capability/discovery/agents").status_code == 200
