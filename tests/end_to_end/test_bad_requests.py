"""A malformed, oversized or flooding request is refused, and polls go on."""

import json
import socket
from contextlib import suppress

import httpx
import pytest

from tests.end_to_end import plant, ways
from tests.end_to_end.plant import INVOKE
from tests.support.waiting import PATIENCE, wait_until

REPLY = "$edgeos/reply/planner"
DEEP = b"[" * 200_000 + b"]" * 200_000
MALFORMED = {
    "empty": b"",
    "text": b"hello",
    "cut short": b'{"capability": "system.st',
    "not utf-8": b'{"capability": "\xff\xfe"}',
    "half a character": b'{"capability": "\\ud800"}',
    "an array": b"[]",
    "a wrong type": b'{"capability": 7}',
    "nan": b'{"capability": "system.status", "options": {"timeout_sec": NaN}}',
    "a long id": b'{"capability": "system.status", "invoke_id": "%s"}' % (b"x" * 5000),
    "deep": DEEP,
    "deep arguments": b'{"capability": "read_points", "arguments": {"x": %s}}' % DEEP,
}
OVERSIZED = {"capability": "system.status", "arguments": {"padding": "x" * (3 << 20)}}


@pytest.fixture(autouse=True)
def polls_go_on(daemon):
    yield
    assert plant.is_polled(daemon)
    assert not any(plant.restarts(daemon).values())
    assert [(uplink["connected"], uplink["connects"]) for uplink in daemon.status()["uplinks"]] == [
        (True, 1)
    ] * 2


@pytest.fixture
def connection(daemon):
    with socket.create_connection(("127.0.0.1", httpx.URL(daemon.url).port), PATIENCE) as connection:
        yield connection


def answer_to(connection, request):
    """Everything that the daemon says before it hangs up."""
    answer = b""
    with suppress(ConnectionError):
        connection.sendall(request)
    with suppress(ConnectionError):
        while data := connection.recv(1 << 16):
            answer += data
    return answer


def test_malformed_http_bodies_get_400(daemon):
    for name, payload in MALFORMED.items():
        response = daemon.http.post("/api/capability/invoke", content=payload)
        assert (response.status_code, response.json()["result"]["error_code"]) == (400, "E001"), name


def test_malformed_nats_requests_are_answered(nats):
    client = nats.client()
    for name, payload in MALFORMED.items():
        assert client.request(INVOKE, payload)["result"]["bad_request"], name


def test_malformed_messages_with_no_return_address_are_counted(daemon, broker):
    def discarded():
        return next(u["discarded"] for u in daemon.status()["uplinks"] if u["id"] == broker.scheme)

    before, client = discarded(), broker.client()
    payloads = [*MALFORMED.values(), ways.envelope({"capability": "system.status"}, source="a/#")]
    for payload in payloads:
        client.publish(INVOKE, payload)
    assert wait_until(lambda: discarded() == before + len(payloads))


def test_a_malformed_body_in_a_sound_envelope_is_answered(broker):
    response = ways.as_edgeos(broker)({"invoke_id": "bad-1", "capability": ["read_points"]})
    assert (response["invoke_id"], response["status"]) == ("bad-1", "failed")


def test_an_oversized_message_is_answered(broker):
    assert "over the limit" in ways.as_edgeos(broker)(OVERSIZED)["result"]["error"]


def test_an_oversized_body_gets_413_with_or_without_its_length(daemon):
    body = json.dumps(OVERSIZED).encode()
    for content in (body, iter([body])):
        assert daemon.http.post("/api/capability/invoke", content=content).status_code == 413


def test_a_huge_length_is_refused_before_its_body_is_sent(daemon, connection):
    head = f"Authorization: Bearer {daemon.token}\r\nConnection: close\r\nContent-Length: {1 << 40}"
    request = f"POST /api/capability/invoke HTTP/1.1\r\nHost: gw\r\n{head}\r\n\r\n"
    assert answer_to(connection, request.encode()).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        pytest.param(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 100_000 + b"\r\n\r\n", b"431", id="one header"),
        pytest.param(b"GET /healthz HTTP/1.1\r\n" + b"X: x\r\n" * 20_000, b"431", id="many headers"),
        pytest.param(b"GET /healthz HTTP/1.1\r\n\r\n" + b"\r\n" * 50_000, b"431", id="blank lines"),
        pytest.param(
            b"GET /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + b"X: x\r\n" * 20_000,
            b"431",
            id="trailers",
        ),
        pytest.param(b"\x16\x03\x01\x02\x00\x01", b"400", id="not http"),
    ],
)
def test_a_bad_head_is_refused_and_the_connection_closed(connection, request_bytes, status):
    assert b"HTTP/1.1 " + status in answer_to(connection, request_bytes)


def test_each_request_of_a_flood_is_served_or_refused_as_busy(broker):
    client, total = broker.client(REPLY), 2000
    read = {"capability": "read_points", "arguments": {"device_id": "drive", "live": True}}
    for _ in range(total):
        client.publish(INVOKE, ways.envelope(read))
    wait_until(lambda: len(client.heard) >= total)
    codes = {reply["body"]["result"].get("error_code") for reply in client.on(REPLY)}
    assert "E011" in codes
    assert codes <= {None, "E011", "E003"}


def test_a_flood_of_connections_is_turned_away_while_it_lasts(daemon, start):
    address = "127.0.0.1", httpx.URL(daemon.url).port
    idle = [start(socket.create_connection(address)) for _ in range(520)]
    wait_until(lambda: daemon.get("/healthz").status_code == 503)
    for connection in idle:
        connection.close()
    assert wait_until(lambda: daemon.get("/healthz").status_code == 200)
