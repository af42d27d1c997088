"""The history and the WebSocket stream."""

import json
import socket
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.conformance.site import gateway, meter
from tests.end_to_end.plant import is_polled
from tests.support.waiting import PATIENCE, wait_until

HISTORY = "/api/capability/events/history"
on_one_broker = pytest.mark.parametrize("_shared", ["nats"], indirect=True)


def stream(daemon, query="", **options):
    if "subprotocols" not in options:
        options.setdefault("additional_headers", {"Authorization": f"Bearer {daemon.token}"})
    url = f"{daemon.url.replace('http', 'ws')}/api/capability/events/stream?{query}"
    return connect(url, open_timeout=PATIENCE, proxy=None, **options)


def write(daemon, value):
    daemon.call("write_points", device_id="meter", point_id="limit", value=value)


@on_one_broker
def test_the_history_is_newest_first_and_filtered(joined):
    def history(**filters):
        return joined.daemon.get(HISTORY, params=filters).json()["events"]

    for value in (1, 2, 3):
        write(joined.daemon, value)
    joined.daemon.invoke("nothing")
    assert [event["value"] for event in history(event_type="limit.changed", limit=2)] == [3, 2]
    assert [event["event_type"] for event in history(event_type="online", device_id="meter")] == [
        "device.online"
    ]
    assert history(severity="warning")[0]["metadata"]["capability"] == "nothing"
    statuses = [joined.daemon.get(f"{HISTORY}?{bad}").status_code for bad in ("limit=0", "severity=x", "y=1")]
    assert statuses == [400, 400, 400]
    assert joined.daemon.get(HISTORY, headers={"Authorization": ""}).status_code == 401


@on_one_broker
def test_the_stream_carries_what_passes_its_filter(joined):
    daemon = joined.daemon
    with (
        stream(daemon, "event_type=changed&device_id=meter") as changes,
        stream(daemon, "severity=warning", subprotocols=["bearer", daemon.token]) as warnings,
    ):
        write(daemon, 11)
        daemon.invoke("nothing")
        write(daemon, 12)
        first, second = (json.loads(changes.recv(PATIENCE)) for _ in range(2))
        assert (first["value"], second["previous_value"], second["value"]) == (11, 11, 12)
        assert json.loads(warnings.recv(PATIENCE))["metadata"]["status"] == "rejected"


@pytest.mark.parametrize(
    ("query", "options"),
    [("", {"additional_headers": {}}), ("", {"subprotocols": ["bearer", "wrong"]}), ("severity=x", {})],
)
@on_one_broker
def test_the_stream_needs_the_token_and_a_valid_filter(joined, query, options):
    with pytest.raises(InvalidStatus, match="403"), stream(joined.daemon, query, **options):
        pass


def test_a_reader_that_stalls_holds_up_nothing_and_is_told_what_it_lost(bench):
    def document(revision):
        points = [{"id": f"{n:0120}", "address": "holding:0", "datatype": "uint16"} for n in range(1500)]
        devices = [meter(), meter("wide", name=f"Revision {revision}", points=points)]
        return gateway(plc, devices=devices, agent={"event_budget": 100_000})

    plc = bench.plc()
    daemon = bench.daemon(document(0))
    with socket.socket() as narrow:
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        narrow.connect(("127.0.0.1", urlsplit(daemon.url).port))
        with stream(daemon, sock=narrow, max_queue=1, compression=None, close_timeout=0) as stalled:
            # Each new definition tells every point anew, until that is more than any socket buffers.
            for revision in range(1, 12):
                told = daemon.status()["events"]["published"]
                assert daemon.reload(document(revision))
                wait_until(lambda told=told: daemon.status()["events"]["published"] > told + 1500)
            assert is_polled(daemon)
            events = iter(lambda: json.loads(stalled.recv(PATIENCE)), None)
            assert next(e for e in events if e["event_type"] == "events.lost")["metadata"]["count"] > 0
