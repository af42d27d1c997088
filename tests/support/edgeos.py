"""EdgeOS's side of the wire, with its quirks. It shares no code with the gateway, and does no I/O.

It is a model made from a reading of EdgeOS's source. Where that says nothing, it assumes the worse.
"""

import json
import re
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

NAME = "edgeos-planner"
_ids = count(1)


def _fields(kind, names):
    return dict.fromkeys(names.split(), kind)


# A shape is a type, a set of words, a list of one shape, a dict of fields, or a tuple of alternatives.
# A field ending in ? may be absent or null.
_HEADER = {"timestamp": int} | _fields(
    str, "message_id source message_type version destination? correlation_id? request_id?"
)
_STATUS = {"online", "offline", "degraded", "error"}
_TRANSPORT = {"mqtt", "nats", "http", "sdk"}
_AGENT = _fields(str, "id version") | {
    "kind": {"device", "ai", "workflow", "service", "cloud"},
    "status": _STATUS,
    "transport": (_TRANSPORT, [_TRANSPORT]),
    "heartbeat_interval_sec": int,
    "endpoint?": {"host": str, "port": int},
    "metadata?": {"node_name?": str},
}
_CAPABILITY = (
    _fields(str, "id agent_id description")
    | _fields(dict, "input_schema output_schema")
    | {
        "category": {"device", "ai", "workflow", "system"},
        "timeout_sec": int,
        "permission": {"read", "write", "readwrite", "admin"},
        "metadata?": _fields(str, "driver_command? protocol?"),
    }
)
_RESPONSE = {
    "invoke_id": str,
    "status": {"queued", "running", "completed", "failed", "timeout", "rejected"},
    "latency_ms?": int,
    "result": {"success": bool, "timestamp": int, "error?": str, "error_code?": str},
}
_EVENT = _fields(str, "event_id event_type agent_id device_id? point_id? device_name? reason?") | {
    "timestamp": int,
    "severity": {"info", "warning", "error", "critical"},
    "metadata?": _fields(str, "channel_id? quality? capability? status? invoke_id?") | {"latency_ms?": int},
}
_DEVICE = _fields(str, "device_id device_name device_profile service_name description") | {
    "labels": [str],
    "admin_state": {"ENABLED", "DISABLED"},
    "operating_state": {"ENABLED", "UNSTABLE", "DISABLED", "QUARANTINE"},
    "properties": _fields(str, "protocol channel_id"),
}
_POINT = _fields(str, "point_id point_name address data_type rw unit")
_OF_DEVICE = _fields(str, "node_id device_id")
_DATA = _OF_DEVICE | {"timestamp": int, "quality": str, "points": dict, "is_full_snapshot?": bool}
_LINK = _OF_DEVICE | {"device_name": str, "status": str, "details": dict}
_ALERT = _fields(str, "node_id id device_id point_id category message") | {
    "level": {"critical", "major", "minor", "info"},
    "status": {"active", "acknowledged", "resolved"},
    "created_at": int,
}
_NODE = _fields(str, "node_id node_name model version api_version protocol") | {
    "capabilities": [str],
    "endpoint": _fields(str, "host port"),
}
_NODE_BEAT = _fields(str, "node_id status version") | _fields(int, "timestamp sequence uptime_seconds")
_WRITTEN = {"success": bool, "message": str, "data": _OF_DEVICE | _fields(str, "request_id point_id")}


def check(value, shape, where="message"):
    if isinstance(shape, tuple):
        check(value, shape[isinstance(value, list)], where)
    elif isinstance(shape, dict):
        check(value, dict, where)
        for key, inner in shape.items():
            if value.get(name := key.rstrip("?")) is not None or key == name:
                check(value.get(name), inner, f"{where}.{name}")
    elif isinstance(shape, list):
        check(value, list, where)
        for entry in value:
            check(entry, shape[0], f"{where}[]")
    elif isinstance(shape, set):
        if not isinstance(value, str) or value not in shape:
            raise ValueError(f"{where} is {value!r}, and not one of {shape}")
    elif type(value) is not shape or (shape is int and not -(2**63) <= value < 2**63):
        raise ValueError(f"{where} is {value!r}, and not {shape.__name__}")


def _refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


def matches(pattern, topic):
    """By MQTT's rules."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"\+", "[^/]*").replace(r"\#", ".*"), topic))


class Heard(NamedTuple):
    topic: str
    header: dict
    body: dict
    # Both are None on NATS.
    qos: int | None
    retain: bool | None
    at: float


@dataclass
class Agent:
    descriptor: dict
    seen: float
    online: bool = True


@dataclass
class Device:
    report: dict
    online: bool = False
    points: dict = field(default_factory=dict)
    values: dict = field(default_factory=dict)


class EdgeOS:
    """Each of `links` has `publish(topic, payload)`, and passes what it hears to `hear`."""

    def __init__(self, prefix="edgeCore", clock=time.time):
        self.prefix, self.clock, self.links = prefix, clock, []
        self.log, self.dropped = [], []
        # Messages that marked a device online although its last word was `offline`.
        self.revivals = []
        self.capabilities, self.alerts, self.nodes, self.replies = {}, {}, {}, {}
        # By agent, then by device.
        self.devices = defaultdict(dict)
        self._agents, self._said_offline = {}, set()
        self._lock = threading.RLock()
        beat = {"agent_id": str, "status": _STATUS, "timestamp": int, "sequence": int}
        self._routes = {
            "$edgeos/discovery/agent": ({"agent": _AGENT}, self._announced),
            "$edgeos/discovery/capability": ({"capabilities": [_CAPABILITY]}, self._announced),
            "$edgeos/discovery/response": (
                {"agent?": _AGENT, "capabilities?": [_CAPABILITY]},
                self._announced,
            ),
            "$edgeos/discovery/agent/offline": ({"agent_id": str, "reason?": str}, self._left),
            "$edgeos/heartbeat/#": (beat, self._beat),
            f"$edgeos/reply/{NAME}": (_RESPONSE, self._replied),
            "$edgeos/event/#": (_EVENT, self._event),
            f"{prefix}/devices/report": ({"node_id": str, "devices": [_DEVICE]}, self._devices_reported),
            f"{prefix}/points/report": (_OF_DEVICE | {"points": [_POINT]}, self._points_reported),
            f"{prefix}/data/+/+": (_DATA, self._data),
            f"{prefix}/devices/+/+/online": (_LINK | {"online_time": int}, self._link),
            f"{prefix}/devices/+/+/offline": (_LINK | {"offline_time": int, "reason": str}, self._link),
            f"{prefix}/events/alert": (_ALERT, self._alert),
            f"{prefix}/nodes/register": (_NODE, lambda body: self.nodes.update({body["node_id"]: body})),
            f"{prefix}/nodes/unregister": ({"node_id": str}, lambda body: self.nodes.pop(body["node_id"], 0)),
            f"{prefix}/nodes/+/heartbeat": (_NODE_BEAT, lambda body: None),
            f"{prefix}/cmd/responses/#": (_WRITTEN, lambda body: None),
            # EdgeOS has no use for these. They are only recorded.
            "$edgeos/state/#": ({}, lambda body: None),
        }
        self.subscriptions = list(self._routes)

    def hear(self, topic, payload, qos=None, retain=None):
        shape, handler = next(route for pattern, route in self._routes.items() if matches(pattern, topic))
        if topic.startswith("$edgeos/state/") and topic.endswith("/get"):
            return
        with self._lock:
            try:
                message = json.loads(payload.decode(), parse_constant=_refuse_constant)
                check(message, {"header": _HEADER, "body": shape})
                self._drop_silent_agents()
                handler(message["body"])
                self.log.append(Heard(topic, message["header"], message["body"], qos, retain, self.clock()))
            except ValueError as error:
                self.dropped.append(f"{topic}: {error}")

    def heard(self, pattern):
        return [message for message in list(self.log) if matches(pattern, message.topic)]

    def bodies(self, pattern):
        return [message.body for message in self.heard(pattern)]

    def events(self, ending=""):
        return [event for event in self.bodies("$edgeos/event/#") if event["event_type"].endswith(ending)]

    def status(self, agent_id="gw1"):
        """None if it has no such agent."""
        with self._lock:
            self._drop_silent_agents()
            agent = self._agents.get(agent_id)
            return agent and ("online" if agent.online else "offline")

    def device(self, device_id, agent_id="gw1"):
        """An empty one if it has none."""
        return self.devices[agent_id].get(device_id) or Device({})

    def active_alerts(self):
        return sorted(key for key, alert in list(self.alerts.items()) if alert["status"] == "active")

    def send(self, topic, body, *, retain=False, **header):
        """On every transport that is up. Returns the message's id."""
        message_id = f"m-{next(_ids)}"
        usual = {"message_id": message_id, "timestamp": round(1000 * self.clock()), "source": NAME}
        payload = json.dumps({"header": usual | {"version": "2.0"} | header, "body": body}).encode()
        for link in self.links:
            link.publish(topic, payload, **({"retain": True} if retain else {}))
        return message_id

    def query(self, query_type="all", **filters):
        """Returns the correlation id, for `answers`."""
        asked = f"q-{next(_ids)}"
        self.send("$edgeos/discovery/query", {"query_type": query_type, **filters}, correlation_id=asked)
        return asked

    def answers(self, asked):
        return [message for message in list(self.log) if message.header.get("correlation_id") == asked]

    def invoke(self, capability, arguments=None):
        """As EdgeOS does: only an indexed capability of an online agent. Returns the invoke's id."""
        agent_id = self.capabilities[capability]["agent_id"]
        assert self.status(agent_id) == "online"
        return self.invoke_regardless(capability, arguments, agent_id)

    def invoke_regardless(self, capability, arguments=None, agent_id="gw1", invoke_id=None, **header):
        invoke_id = invoke_id or f"c-{next(_ids)}"
        body = {"invoke_id": invoke_id, "target": agent_id, "capability": capability, "arguments": arguments}
        self.send(f"$edgeos/invoke/{agent_id}", body, correlation_id=invoke_id, **header)
        return invoke_id

    def control(self, device_id, point_id, value):
        """The control page: the write capability of the device's protocol, or else any."""
        device = self.device(device_id)
        assert device.points[point_id]["rw"] == "RW"
        writes = [entry for entry in list(self.capabilities.values()) if entry["permission"] == "write"]
        profile = device.report["device_profile"]
        chosen = next((entry for entry in writes if entry["metadata"].get("protocol") == profile), writes[0])
        return self.invoke(chosen["id"], {"device_id": device_id, "address": point_id, "value": value})

    def v1_write(self, level, **body):
        """`level` goes into the topic unescaped. Returns the request's id."""
        request_id = f"r-{next(_ids)}"
        self.send(f"{self.prefix}/cmd/gw1/{level}/write", {"node_id": "gw1", **body}, request_id=request_id)
        return request_id

    def v1_response(self, request_id):
        found = self.heard(f"{self.prefix}/cmd/responses/#")
        return next((m.body for m in found if m.header.get("request_id") == request_id), None)

    def _announced(self, body):
        if agent := body.get("agent"):
            self._agents[agent["id"]] = Agent(agent, self.clock())
        # By id alone, so that agents overwrite each other's.
        self.capabilities.update((entry["id"], entry) for entry in body.get("capabilities") or ())

    def _beat(self, body):
        if agent := self._agents.get(body["agent_id"]):
            agent.seen = self.clock()

    def _drop_silent_agents(self):
        for agent_id, agent in self._agents.items():
            interval = agent.descriptor["heartbeat_interval_sec"] or 10
            if agent.online and self.clock() - agent.seen > 3 * interval:
                self._left({"agent_id": agent_id})

    def _left(self, body):
        if agent := self._agents.get(agent_id := body["agent_id"]):
            agent.online = False
            self.capabilities = {k: c for k, c in self.capabilities.items() if c["agent_id"] != agent_id}
            self.devices.pop(agent_id, None)
            if body.get("reason") == "graceful_shutdown":
                del self._agents[agent_id]

    def _replied(self, body):
        self.replies.setdefault(body["invoke_id"], body)  # the first reply ends the call

    def _devices_reported(self, body):
        known, found = self.devices[body["node_id"]], {}
        for report in body["devices"]:
            found[report["device_id"]] = device = known.get(report["device_id"]) or Device(report)
            device.report, device.online = report, report["operating_state"] in ("ENABLED", "UNSTABLE")
        self.devices[body["node_id"]] = found

    def _points_reported(self, body):
        self.device(body["device_id"], body["node_id"]).points = {p["point_id"]: p for p in body["points"]}

    def _data(self, body):
        device = self._sign_of_life(body["node_id"], body)
        device.values = ({} if body.get("is_full_snapshot") else device.values) | body["points"]

    def _link(self, body):
        self._set_link(body["node_id"], body["device_id"], body["status"] == "online")

    def _event(self, body):
        if body["event_type"] in ("device.online", "device.offline"):
            self._set_link(body["agent_id"], body["device_id"], body["event_type"] == "device.online")
        elif body.get("device_id"):  # whatever else it is, it counts as a point's change
            device = self._sign_of_life(body["agent_id"], body)
            device.values = device.values | {body.get("point_id"): body.get("value")}

    def _set_link(self, agent_id, device_id, online):
        self.device(device_id, agent_id).online = online
        (self._said_offline.discard if online else self._said_offline.add)((agent_id, device_id))

    def _sign_of_life(self, agent_id, body):
        if (agent_id, body["device_id"]) in self._said_offline:
            self.revivals.append(body)
        device = self.device(body["device_id"], agent_id)
        device.online = True
        return device

    def _alert(self, body):
        if not 10**9 < body["created_at"] < 10**10:
            raise ValueError("created_at does not count seconds")
        self.alerts[body["id"]] = body


def mirror(edgeos):
    """What a consumer holds that applies full states and deltas as they come: status and values by device."""
    devices = {}
    for message in edgeos.heard("$edgeos/state/#"):
        if shadow := message.body.get("shadow"):
            _, values = devices.pop(shadow["device_id"], (None, {}))
            if message.header["message_type"] == "state_full" and message.body.get("part", 1) == 1:
                values = {}
            news = {point_id: (p["value"], p["quality"]) for point_id, p in shadow["points"].items()}
            if shadow["device_status"] != "removed":
                devices[shadow["device_id"]] = shadow["device_status"], values | news
    return devices
