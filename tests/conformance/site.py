"""A small site on the libmodbus server, and waiting for what EdgeOS comes to know of it."""

from tests.end_to_end import plant
from tests.support.waiting import wait_until

AWKWARD = "1号楼/hall 2.east+#*>"
AWKWARD_POINT = "温度 a.b/c"
POINTS = [
    {"id": "level", "name": "Tank level", "address": "holding:7", "datatype": "uint16", "unit": "cm"},
    {"id": "limit", "address": "holding:10", "datatype": "uint16", "readwrite": "RW"},
]


def meter(device_id="meter", **fields):
    return {"id": device_id, "interval": "100ms", "points": POINTS, **fields}


def awkward():
    point = {"id": AWKWARD_POINT, "address": "holding:11", "datatype": "uint16", "readwrite": "RW"}
    return meter(AWKWARD, points=[point], room_name="锅炉房")


def gateway(port, *brokers, devices=None, agent=None, **uplink):
    uplinks = [plant.uplink(broker, **{"permission": "write"} | uplink) for broker in brokers]
    channel = plant.tcp_channel(port, devices=devices or [meter()]) | {"name": "Boiler room"}
    return plant.gateway(channel, uplinks=uplinks, agent={"id": "gw1"} | (agent or {}))


def reply(edgeos, invoke_id):
    return wait_until(lambda: edgeos.replies.get(invoke_id), f"the reply to {invoke_id}")


def values(edgeos, invoke_id):
    response = reply(edgeos, invoke_id)
    assert response["status"] == "completed", response
    return response["result"]["values"]


def is_known(edgeos, device_id="meter"):
    """Waits until EdgeOS has the agent online, and the device with its points and values."""

    def known():
        device = edgeos.device(device_id)
        return edgeos.status() == "online" and device.points and device.values and device.online

    return wait_until(known, f"EdgeOS to know {device_id}")
