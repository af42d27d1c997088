"""The SDK, given wrong settings, a server that is no gateway, or an agent that behaves as the Go gateway."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fieldhand.protocols.ean.sdk import CannotConnect, Client, NoReply, OutcomeUnknown, Refused
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.libmodbus import unused_port
from tests.support.waiting import PATIENCE


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:80",
        "ftp://gw",
        "http://",
        "http://gw:port",
        "http://[::1",
        "http://a b",
        "http://a..b",
        "http://me:secret@gw",
        "nats://me:secret@gw:port",
    ],
)
def test_a_wrong_url_is_refused_and_not_repeated(url):
    with pytest.raises(ValueError, match=r"must look like|expected nats") as refusal:
        Client(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "access", "cause"),
    [
        ("http://127.0.0.1", {"token": "two\nlines"}, "one line of ASCII"),
        ("http://127.0.0.1", {"token": "令牌"}, "one line of ASCII"),
        ("http://127.0.0.1", {"password": "x"}, "takes a token"),
        ("http://127.0.0.1", {"ca_file": "ca.pem"}, "no use with http://"),
        ("https://127.0.0.1", {"ca_file": "missing/ca.pem"}, r"ca\.pem"),
        ("tls://127.0.0.1", {"cert_file": "missing/me.pem", "key_file": "missing/key.pem"}, r"me\.pem"),
        ("mqtt://127.0.0.1", {"ca_file": "ca.pem"}, "change the scheme"),
        ("mqtt://127.0.0.1", {"token": "x"}, "only a NATS"),
        ("nats://127.0.0.1", {"caller": "a.>"}, "no wildcard"),
    ],
)
def test_a_wrong_setting_is_refused_before_connecting(url, access, cause):
    with pytest.raises(ValueError, match=cause):
        Client(url, **access)


@contextmanager
def answering(answer):
    """Gives every request the same bytes. Yields its URL and the requests."""

    def serve():
        try:
            while True:
                with server.accept()[0] as connection:
                    requests.append(connection.recv(1 << 16))
                    connection.sendall(answer)
        except OSError:
            return

    with socket.create_server(("127.0.0.1", 0)) as server:
        requests, serving = [], threading.Thread(target=serve)
        serving.start()
        try:
            yield f"http://127.0.0.1:{server.getsockname()[1]}", requests
        finally:
            server.shutdown(socket.SHUT_RDWR)
            serving.join()


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (b"", OutcomeUnknown, "may have taken effect"),
        (b"SSH-2.0\r\n\r\n", OutcomeUnknown, "no answer"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", OutcomeUnknown, "no answer"),
        (b"HTTP/1.1 200 OK\r\n\r\n<html>", OutcomeUnknown, "no gateway"),
        (b"HTTP/1.1 504 Timeout\r\n\r\n{}", OutcomeUnknown, "HTTP 504"),
        (b"HTTP/1.1 404 Not Found\r\n\r\n7", CannotConnect, "no gateway"),
    ],
)
def test_another_servers_answer_is_an_error(answer, error, message):
    with answering(answer) as (url, requests), Client(url) as client, pytest.raises(error, match=message):
        client.invoke("write_points")
    assert len(requests) == 1


@pytest.mark.parametrize("call", [Client.describe, Client.subscribe])
def test_neither_a_redirect_nor_a_proxy_gets_the_token(call, monkeypatch):
    with answering(b"") as (elsewhere, leaked):
        for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
            monkeypatch.setenv(name, elsewhere)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        location = elsewhere.replace("http", "ws") if call is Client.subscribe else elsewhere
        redirect = f"HTTP/1.1 307 Moved\r\nLocation: {location}/\r\nContent-Length: 0\r\n\r\n".encode()
        with (
            answering(redirect) as (url, requests),
            Client(url, token="secret") as client,
            pytest.raises(CannotConnect),
        ):
            call(client)
    assert (b"Bearer secret" in requests[0], leaked) == (True, [])


def test_a_body_of_32_mb_goes_both_ways():
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = {"status": "completed", "result": {"values": request["arguments"]}}
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(response).encode())

    text = "x" * (32 << 20)
    with (
        HTTPServer(("127.0.0.1", 0), Echo) as server,
        Client(f"http://127.0.0.1:{server.server_port}") as client,
    ):
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert len(client.invoke("echo", text).values) == len(text)


class GoAgent:
    """Answers as the Go gateway is documented to, with no unified ids. The point says how a write goes."""

    def __init__(self, broker):
        self.invokes = []
        self.link = broker.client("$edgeos/discovery/query", "$edgeos/invoke/go1")
        self.link.heard = self

    def send(self, topic, body, retain=False, **header):
        message = {"header": {"source": "go1", "timestamp": 1, **header}, "body": body}
        self.link.publish(f"$edgeos/{topic}", message, **{"retain": True} if retain else {})

    def append(self, heard):
        header, body = heard.json["header"], heard.json["body"]
        if heard.topic.endswith("query"):
            ids = ("s7.read_point", "s7.write_point", "modbus_tcp.read_point", "modbus_tcp.write_point")
            found = {"agent": {"id": "go1"}, "capabilities": [{"id": name} for name in ids]}
            self.send("discovery/response", found, destination=header["source"])
            return
        self.invokes.append(body)
        for reply in self._replies(body["capability"], body["arguments"] or {}):
            self.send(f"reply/{header['source']}", {"invoke_id": body["invoke_id"], **reply})

    def _replies(self, capability, arguments):
        values = {"device_id": "press", "channel_id": "c", "protocol": "s7", "timestamp": 5}
        if "." not in capability:
            return [{"status": "rejected", "result": {"success": False, "error_code": "E009"}}]
        if capability.endswith("read_point"):
            point = {"point_id": "p", "value": [1, 2], "quality": "Good", "timestamp": 5, "source": "driver"}
            return [{"status": "completed", "result": {"values": values | {"values": [point]}}}]
        if arguments["point_id"] == "slow":
            return [{"status": "timeout", "result": {"error": "deadline exceeded", "error_code": "E007"}}]
        done = {"status": "completed", "result": {"values": values | {"success": True, "value": 3}}}
        return [{"status": "running"}, done]


@pytest.fixture(scope="module", params=[Mosquitto, NatsServer])
def go(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("go")) as broker:
        agent = GoAgent(broker)
        if request.param is Mosquitto:
            agent.send("discovery/response", {"agent": {"id": "long-gone"}}, retain=True)
        # The first node is down.
        with Client(f"{broker.scheme}://127.0.0.1:{unused_port()},{broker.url}") as agent.client:
            yield agent


def test_the_only_agent_is_written_once_and_read_by_its_own_ids(go):
    assert go.client.write("press", "p", 3, timeout=9.5).value == 3
    [sent] = [invoke for invoke in go.invokes if "write" in invoke["capability"]]
    assert (sent["target"], sent["capability"], repr(sent["options"])) == (
        "go1",
        "s7.write_point",
        "{'timeout_sec': 10}",
    )
    assert go.client.read("press", "p").values[0].value == [1, 2]


def test_a_write_that_ran_out_of_time_has_an_unknown_outcome(go):
    with pytest.raises(OutcomeUnknown) as caught:
        go.client.write("press", "slow", 3)
    assert caught.value.invoke_id == go.invokes[-1]["invoke_id"]


def test_silence_and_oversize_are_told_apart(go):
    with pytest.raises(NoReply, match="no reply from go1"):
        go.client.status("any", timeout=0.05)
    with pytest.raises(Refused, match="use HTTP"):
        go.client.invoke("s7.write_point", "x" * (1 << 20))


def test_events_come_once_and_each_gap_is_told(go):
    event = {
        "event_id": "e",
        "event_type": "p.changed",
        "agent_id": "go1",
        "timestamp": 1,
        "severity": "info",
    }
    with go.client.subscribe(event_type="changed") as events:
        go.send("event/go1/press", event | {"value": "a repeat"})
        go.send("event/go1", event | {"value": {"any": "shape"}})
        assert events.get(PATIENCE).value == {"any": "shape"}
        go.send("event/go1", event | {"timestamp": "soon"})
        assert events.get(PATIENCE).metadata == {"count": 1}
        go.send("discovery/agent/offline", {"agent_id": "another"})
        go.send("discovery/agent/offline", {"agent_id": "go1", "reason": "crash"})
        gone = events.get(PATIENCE)
        assert (gone.event_type, gone.agent_id, gone.metadata) == (
            "agent.offline",
            "go1",
            {"reason": "crash"},
        )


def test_a_reply_that_cannot_be_read_ends_the_wait(go, monkeypatch):
    def garble(heard):
        header = heard.json["header"]
        go.send(f"reply/{header['source']}", {"status": 7}, correlation_id=header["correlation_id"])

    monkeypatch.setattr(go, "append", garble)
    with pytest.raises(OutcomeUnknown, match="go1 replied, but it cannot be read"):
        go.client.invoke("s7.write_point", target="go1")
