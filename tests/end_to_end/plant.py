"""A configuration for the libmodbus server, and what a daemon shows of its polling."""

from tests.support.waiting import wait_until

AGENT = "gw1"
INVOKE = f"$edgeos/invoke/{AGENT}"
METER_DATA = f"edgeCore/data/{AGENT}/meter"
POINTS = [
    {
        "id": "level",
        "name": "Tank level",
        "address": "holding:7",
        "datatype": "uint16",
        "report_mode": "cycle",
    },
    {"id": "heat", "address": "30003", "datatype": "int16", "scale": 0.1, "unit": "°C"},
    {"id": "door", "address": "discrete:1", "datatype": "bool"},
    {"id": "limit", "address": "40011", "datatype": "uint16", "scale": 0.1, "readwrite": "RW", "max": 100},
    {"id": "trim", "address": "holding:20", "datatype": "int32", "byte_order": "CDAB", "readwrite": "RW"},
    {"id": "pump", "address": "coil:4", "datatype": "bool", "readwrite": "RW"},
]


def device(name, **fields):
    return {"id": name, "interval": "100ms", "points": POINTS, **fields}


def tcp_channel(port, name="lan", devices=None):
    settings = {"host": "127.0.0.1", "port": port, "timeout": "10s"}
    return {"id": name, "protocol": "modbus-tcp", "config": settings, "devices": devices or [device("meter")]}


def serial_channel(path):
    return {"id": "bus", "protocol": "modbus-rtu", "config": {"port": path}, "devices": [device("drive")]}


def uplink(broker, port=None, **fields):
    return {"id": broker.scheme, "url": f"{broker.scheme}://127.0.0.1:{port or broker.port}", **fields}


def gateway(*channels, uplinks=(), **sections):
    return {"agent": {"id": AGENT}, "channels": list(channels), "uplinks": list(uplinks), **sections}


def setting_limit(value):
    return {"device_id": "meter", "point_id": "limit", "value": value}


def is_write(modbus_tcp_request):
    return modbus_tcp_request[7] in (5, 6, 15, 16, 22)


def writes_through(proxy):
    return sum(map(is_write, list(proxy.sent)))


def shadow(daemon, point="level", device_id="meter"):
    """Never asks the device, so it moves only if polls do."""
    return daemon.call("read_points", device_id=device_id, point_id=point, shadow_only=True)["values"][0]


def is_polled(daemon, device_id="meter"):
    """Waits for the good sample time to move twice, which samples from before the call cannot explain."""
    times = set()

    def sampled_anew():
        if (point := shadow(daemon, device_id=device_id))["quality"] == "Good":
            times.add(point["timestamp"])
        return len(times) > 2

    return wait_until(sampled_anew, f"polls of {device_id}")


def restarts(daemon):
    """Of every actor, by name."""
    actors, found = daemon.call("system.actors")["actors"], {}
    while actors:
        actor = actors.pop()
        found[actor["name"]] = actor["restarts"]
        actors += actor["children"]
    return found
