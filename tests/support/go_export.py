"""Exports in the Go gateway's shape, with every field that it writes."""


def point(point_id, address, datatype="uint16", **fields):
    unset = {"function_code": 0, "scale": 0, "offset": 0, "unit": "", "group": "", "report_mode": ""}
    usual = {"register_type": "Holding Registers", "readwrite": "R", "threshold": None}
    return {"id": point_id, "name": "", "address": address, "datatype": datatype} | unset | usual | fields


def device(device_id, *points, interval="1s", **config):
    storage = {"enable": False, "strategy": "", "interval": 0, "max_records": 0}
    state = {"storage": storage, "state": 2, "quality_score": 0}
    fields = {"enable": True, "interval": interval, "config": config or None, "points": list(points) or None}
    return {"id": device_id, "name": device_id.title()} | fields | state


def channel(channel_id, *devices, protocol="modbus-tcp", config=None, **settings):
    config = {"url": "tcp://127.0.0.1:502"} | settings if config is None else config
    fields = {"protocol": protocol, "enable": True, "config": config, "devices": list(devices) or None}
    return {"id": channel_id, "name": channel_id.title()} | fields


def connector(connector_id, **fields):
    return {"id": connector_id, "name": "", "enable": True, "node_id": "gw1", "devices": None} | fields


def export(*channels, mqtt=(), nats=(), **sections):
    northbound = {"mqtt": None, "edgeos_mqtt": list(mqtt) or None, "edgeos_nats": list(nats) or None}
    empty = dict.fromkeys(("server", "devices", "edge_rules", "virtual_shadows", "system", "users"))
    return empty | {"channels": list(channels) or None, "northbound": northbound} | sections
