"""Checked Modbus configuration from a few keywords."""

from fieldhand.config.loading import build
from fieldhand.protocols.catalog import find_driver


def point(address, datatype="uint16", **settings):
    return {"address": address, "datatype": datatype, **settings}


def holding(*offsets, **settings):
    return [point(f"holding:{offset}", **settings) for offset in offsets]


def checked_channel(protocol="modbus-tcp", points=(), device=None, **settings):
    """A channel with one device, whose points are named p0, p1, ... unless they have an id."""
    where = {"port": "/dev/ttyTEST"} if protocol == "modbus-rtu" else {"host": "127.0.0.1"}
    named = [{"id": f"p{n}", **entry} for n, entry in enumerate(points)]
    devices = [{"id": "device", "config": device or {}, "points": named}]
    channel = {"id": "line", "protocol": protocol, "config": where | settings, "devices": devices}
    return build({"channels": [channel]}, find_driver).channels[0]


def checked_device(points, protocol="modbus-tcp", **settings):
    return checked_channel(protocol, points, settings).devices[0]


def connect(protocol, **settings):
    return find_driver(protocol).connect(checked_channel(protocol, **settings).config)
