"""Every operation gives the same answer on every transport, for a device on TCP and one on a serial line."""

from itertools import count

import pytest

from tests.end_to_end import ways
from tests.end_to_end.plant import INVOKE, POINTS, setting_limit
from tests.support.waiting import wait_until

WAYS = {
    "http": (ways.over_http, "daemon"),
    "https": (ways.over_http, "https_daemon"),
    "nats-bare": (ways.bare_request, "nats"),
    "nats-enveloped": (ways.enveloped_request, "nats"),
    "nats-edgeos": (ways.as_edgeos, "nats"),
    "mqtt": (ways.as_edgeos, "mosquitto"),
}
unused_numbers = count(70_000)
on_both_links = pytest.mark.parametrize(
    ("family", "device"), [("modbus_tcp", "meter"), ("modbus_rtu", "drive")]
)


@pytest.fixture(params=WAYS)
def invoke(request, daemon):
    way, peer = WAYS[request.param]
    send = way(request.getfixturevalue(peer))
    return lambda capability, **arguments: send({"capability": capability, "arguments": arguments})


def values_of(response):
    assert (response["status"], response["result"]["success"]) == ("completed", True), response
    return response["result"]["values"]


@on_both_links
def test_points_are_read_by_id_address_or_name(invoke, family, device):
    names = ["tank LEVEL", "30003", "door"]
    read = values_of(invoke(f"{family}.read_point", device_id=device, addresses=names, live=True))
    found = [(p["point_id"], p["address"], p["value"], p["source"]) for p in read["values"]]
    assert found == [
        ("level", "tank LEVEL", 7, "driver"),
        ("heat", "30003", 100.2, "driver"),
        ("door", "door", True, "driver"),
    ]


@on_both_links
def test_a_write_reaches_the_device(invoke, family, device):
    value = -next(unused_numbers)
    report = values_of(invoke(f"{family}.write_point", device_id=device, address="trim", value=value))
    assert (report["outcome"], report["read_back"]["value"]) == ("written", value)
    read = values_of(invoke("read_points", device_id=device, point_id="trim", live=True))
    assert read["values"][0]["value"] == value


@on_both_links
def test_points_are_listed_with_their_wire_addresses(invoke, family, device):
    listed = values_of(invoke(f"{family}.list_points", device_id=device))
    assert [point["id"] for point in listed["points"]] == [point["id"] for point in POINTS]
    assert listed["points"][3]["address"] == "holding:10"


@pytest.mark.parametrize(("family", "channel"), [("modbus_tcp", "lan"), ("modbus_rtu", "bus")])
def test_a_scan_finds_the_unit(invoke, family, channel):
    found = values_of(invoke(f"{family}.scan_devices", channel_id=channel, network="1"))
    assert [unit["slave_id"] for unit in found] == [1]


def test_refusals_carry_their_codes(invoke):
    responses = [
        invoke("no.such_thing"),
        invoke(""),
        invoke("read_points", device_id="ghost"),
        invoke("read_points", device_id=5),
        invoke("write_points", device_id="meter", point_id="level", value=1),
        invoke("write_points", **setting_limit(101)),
    ]
    assert [(response["status"], response["result"]["error_code"]) for response in responses] == [
        ("rejected", "E009"),
        ("rejected", "E012"),
        ("failed", "E004"),
        ("failed", "E001"),
        ("rejected", "E006"),
        ("failed", "E001"),
    ]


def test_a_fresh_shadow_answers_a_plain_read(daemon):
    def source():
        return daemon.call("read_points", device_id="meter", point_id="level")["values"][0]["source"]

    assert wait_until(lambda: source() == "shadow")


def test_a_batch_with_a_failed_entry_is_not_completed(daemon):
    writes = [{"point_id": "pump", "value": True}, {"point_id": "limit", "value": 101}]
    response = daemon.invoke("write_points", {"device_id": "meter", "writes": writes})
    assert response["status"] == "failed"
    assert [entry["success"] for entry in response["result"]["values"]["results"]] == [True, False]


def test_an_async_invoke_is_followed_by_its_status_on_any_transport(daemon, broker):
    query = {"invoke_id": f"later/{broker.scheme}"}
    body = query | {"capability": "write_points", "arguments": setting_limit(3), "options": {"async": True}}
    assert ways.as_edgeos(broker)(body)["status"] == "queued"
    status = ways.as_edgeos(broker, f"{INVOKE}/status")
    wait_until(lambda: status(query)["status"] == "completed")
    assert daemon.get(f"/api/capability/invoke/{query['invoke_id']}/status").json() == status(query)
