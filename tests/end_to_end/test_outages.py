"""Real brokers that die, hang, crawl or refuse, with every sample accounted for."""

import base64
import json
import secrets
import socket
import struct
import threading
from contextlib import AbstractContextManager, suppress

import pytest

from tests.end_to_end import plant
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import Daemon
from tests.support.outboxes import fill_up, small_disk
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

DATA, HEARTBEAT = plant.METER_DATA, f"$edgeos/heartbeat/{plant.AGENT}"


class Counter(AbstractContextManager):
    """A Modbus device whose every register holds the number of reads so far."""

    def __init__(self):
        self.reads = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._serve, daemon=True).start()

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def channel(self, name="meter", points=1, interval="50ms"):
        """Each further point adds about 100 bytes to a message."""
        names = ["count", *(f"{n:x>96}" for n in range(1, points))]
        listed = [{"id": id_, "address": "holding:0", "datatype": "uint16"} for id_ in names]
        device = {"id": name, "interval": interval, "points": listed}
        return plant.tcp_channel(self._listener.getsockname()[1], name, [device])

    def wait_for_reads(self, more):
        goal = self.reads + more
        wait_until(lambda: self.reads >= goal, "polls")
        return goal

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as client, suppress(OSError):
                    while request := client.recv(12):
                        self.reads += 1
                        client.sendall(request[:4] + struct.pack(">HBBBH", 5, request[6], 3, 2, self.reads))


@pytest.fixture
def counter(start):
    return start(Counter())


def uplink_of(daemon):
    return daemon.status()["uplinks"][0]


def counts_in(messages):
    """In the order of first arrival."""
    counts = (message["body"]["points"].get("count") for message in messages)
    return list(dict.fromkeys(count for count in counts if count))


def heard_up_to(last, *clients):
    def counts():
        found = counts_in(message for client in clients for message in client.on(DATA))
        return found if found and found[-1] >= last else None

    return wait_until(counts, f"sample {last}")


def answers_commands(client):
    caller = secrets.token_hex(4)
    reply = f"$edgeos/reply/{caller}"
    client.subscribe(reply)
    client.publish(plant.INVOKE, {"header": {"source": caller}, "body": {"capability": "system.diagnostics"}})
    return client.wait_for(reply)["body"]["status"] == "completed"


@pytest.mark.parametrize("kind", [Mosquitto, NatsServer])
def test_kills_of_the_broker_and_the_gateway_lose_only_what_was_not_yet_on_disk(
    kind, start, run, counter, tmp_path
):
    broker = start(kind(tmp_path))
    link, before = start(Proxy(broker.port)), broker.client(DATA)
    daemon = run(
        plant.gateway(counter.channel(), uplinks=[plant.uplink(broker, link.port, streams=["data"])])
    )
    heard_up_to(5, before)
    link.swallow()
    heard_before = counter.wait_for_reads(5)
    broker.kill()
    link.cut()

    # Once the queue has been seen all on disk, what was polled well before is safe.
    safe = counter.wait_for_reads(10)
    counter.wait_for_reads(10)
    stored = uplink_of(daemon)["outbox"]["disk_bytes"]
    wait_until(lambda: uplink_of(daemon)["outbox"]["disk_bytes"] > stored, "a write")
    daemon.kill()
    killed_at = counter.reads + 1  # a request may be on its way
    daemon.start()
    stopped_at = counter.wait_for_reads(10)
    assert daemon.stop() == 0
    under_way = range(stopped_at, counter.reads + 2)
    daemon.start()

    after = broker.start().client(DATA)
    link.restore()
    counts = heard_up_to(counter.wait_for_reads(5), before, after)
    assert counts == sorted(counts)
    missing = set(range(1, counts[-1])) - set(counts)
    assert heard_before < safe
    assert missing <= {*range(safe + 1, killed_at + 1), *under_way}
    times = [m["body"]["timestamp"] for m in after.on(DATA) if m["body"]["points"].get("count")]
    assert times[-1] - times[0] > 1000  # the times of the samples, and not of their replay


@pytest.fixture
def both(start, tmp_path):
    """A way to each kind of broker and a listener behind it, so that one wait serves the two."""
    brokers = [start(kind(tmp_path)) for kind in (Mosquitto, NatsServer)]
    links = [start(Proxy(broker.port)) for broker in brokers]
    uplinks = [plant.uplink(b, link.port, streams=["data"]) for b, link in zip(brokers, links, strict=True)]
    return uplinks, links, [broker.client(DATA, HEARTBEAT) for broker in brokers]


def test_a_link_that_dies_in_silence_is_given_up_and_nothing_is_lost(both, run, counter):
    uplinks, links, listeners = both
    daemon = run(plant.gateway(counter.channel(), uplinks=uplinks))
    for link, edgeos in zip(links, listeners, strict=True):
        heard_up_to(3, edgeos)
        link.swallow()
    wait_until(lambda: not any(u["connected"] for u in daemon.status()["uplinks"]), "both to be given up")
    for link in links:
        link.restore()
    for edgeos in listeners:
        counts = heard_up_to(counter.wait_for_reads(3), edgeos)
        assert counts == list(range(1, counts[-1] + 1))


def test_commands_pass_a_backlog_on_a_slow_and_distant_link(both, run, counter):
    uplinks, links, listeners = both
    for link in links:
        link.cut()
        link.shape(bytes_per_second=25_000, delay=0.15)
    config = plant.gateway(counter.channel(points=20, interval="10ms"), uplinks=uplinks)
    daemon = run(config | {"agent": {"id": plant.AGENT, "heartbeat_interval": "1s"}})
    counter.wait_for_reads(100)
    for link in links:
        link.restore()
    for edgeos in listeners:
        heard_up_to(10, edgeos)
        backlog, beats = counter.reads, len(edgeos.on(HEARTBEAT))
        assert answers_commands(edgeos)
        wait_until(lambda e=edgeos, beats=beats: len(e.on(HEARTBEAT)) > beats, "a heartbeat")
        assert len(edgeos.on(DATA)) < backlog / 2
    assert [uplink["connects"] for uplink in daemon.status()["uplinks"]] == [1, 1]


@pytest.mark.parametrize(
    ("kind", "limit"), [(Mosquitto, "max_packet_size 60000"), (NatsServer, "max_payload: 60000")]
)
def test_a_message_that_the_broker_never_takes_does_not_block_the_others(
    kind, limit, start, run, counter, tmp_path
):
    broker = start(kind(tmp_path, limit))
    edgeos, huge = broker.client(DATA), start(Counter()).channel("huge", points=700, interval="200ms")
    uplinks = [plant.uplink(broker, streams=["data"])]
    daemon = run(plant.gateway(counter.channel(), huge, uplinks=uplinks))
    wait_until(lambda: uplink_of(daemon)["outbox"]["dropped"], "the drop", timeout=60)
    counts = heard_up_to(counter.wait_for_reads(3), edgeos)
    assert counts == list(range(1, counts[-1] + 1))
    assert "/huge" in uplink_of(daemon)["outbox"]["error"]
    assert "Traceback" not in daemon.log


def test_a_full_disk_stops_neither_polling_nor_a_start(start, counter, tmp_path):
    broker, gateway = start(Mosquitto(tmp_path)), tmp_path / "gateway"
    link, edgeos = start(Proxy(broker.port)), broker.client(DATA)
    link.cut()
    (gateway / "data").mkdir(mode=0o700, parents=True)
    disk = start(small_disk(gateway / "data/outbox", 48))
    daemon = start(
        Daemon(gateway, plant.gateway(counter.channel(), uplinks=[plant.uplink(broker, link.port)]))
    )
    stored = counter.wait_for_reads(5) - 2
    daemon.stop()
    ballast = fill_up(disk)
    daemon.start()
    resumed = counter.wait_for_reads(5)
    assert "full" in uplink_of(daemon)["outbox"]["error"]
    ballast.unlink()
    wait_until(lambda: not uplink_of(daemon)["outbox"]["error"], "the recovery")
    link.restore()
    counts = heard_up_to(counter.wait_for_reads(3), edgeos)
    assert set(counts) >= {*range(1, stored), *range(resumed, counts[-1])}


class Stream:
    def __init__(self, client):
        self._client = client

    def configure(self, verb, **limits):
        settings = {"name": "DATA", "subjects": ["edgeCore.data.>"], "discard": "new", **limits}
        assert "error" not in self._client.request(f"$JS/API/STREAM/{verb}/DATA", settings)

    def counts(self):
        """Of every message, repeats included."""
        last = self._client.request("$JS/API/STREAM/INFO/DATA", b"")["state"]["last_seq"]
        found = (self._client.request("$JS/API/STREAM/MSG/GET/DATA", {"seq": n + 1}) for n in range(last))
        bodies = (json.loads(base64.b64decode(each["message"]["data"]))["body"] for each in found)
        return [body["points"]["count"] for body in bodies]


def test_jetstream_holds_the_outbox_until_it_stores_and_stores_nothing_twice(start, run, counter, tmp_path):
    broker = start(NatsServer(tmp_path, f'jetstream {{ store_dir: "{tmp_path}/streams" }}'))
    link, edgeos = start(Proxy(broker.port)), broker.client(DATA)
    stream, uplinks = Stream(edgeos), [plant.uplink(broker, link.port, jetstream=True)]
    daemon = run(plant.gateway(counter.channel(interval="200ms"), uplinks=uplinks))

    def is_held(why):
        wait_until(lambda: why in uplink_of(daemon)["problem"], why)
        return answers_commands(edgeos)

    assert is_held("no JetStream stream")
    # A window shorter than the pause between tries: the gateway itself must not repeat what is stored.
    stream.configure("CREATE", max_msgs=3, duplicate_window=100_000_000)
    assert is_held("maximum messages")
    stream.configure("UPDATE", duplicate_window=600_000_000_000)
    wait_until(lambda: not uplink_of(daemon)["problem"], "the stream to store")
    assert uplink_of(daemon)["connects"] == 1

    # From one chosen sample on, since no more than a small window is sent without an acknowledgement.
    unacknowledged = counter.wait_for_reads(1) + 3
    link.swallow_replies(after=lambda request: b'{"count":%d}' % unacknowledged in request)
    heard_up_to(unacknowledged, edgeos)
    link.cut()
    link.restore()
    heard_up_to(counter.wait_for_reads(2), edgeos)
    assert [m["body"]["points"]["count"] for m in edgeos.on(DATA)].count(unacknowledged) > 1
    counts = stream.counts()
    assert counts == list(range(1, len(counts) + 1))
    assert len(counts) > unacknowledged

    stream.configure("UPDATE", max_msg_size=50)
    wait_until(lambda: "max_msg_size" in uplink_of(daemon)["outbox"]["error"], "the drop")
