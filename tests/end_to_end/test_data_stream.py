"""The data stream arrives at least once. The other broker stays up, as a witness of what was sent."""

from types import SimpleNamespace

import pytest

from tests.end_to_end import plant
from tests.end_to_end.plant import METER_DATA
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until


@pytest.fixture(params=[(Mosquitto, NatsServer), (NatsServer, Mosquitto)], ids=["mqtt", "nats"])
def link(request, start, run, plc, tmp_path):
    """The proxy also keeps the gateway from a restarted broker until our subscriber is back."""
    broker, steady = (start(kind(tmp_path)) for kind in request.param)
    proxy = start(Proxy(broker.port))
    subscriber, witness = broker.client(METER_DATA), steady.client(METER_DATA)
    uplinks = [plant.uplink(broker, proxy.port), plant.uplink(steady)]
    daemon = run(plant.gateway(plant.tcp_channel(plc.port), uplinks=uplinks))
    subscriber.wait_for(METER_DATA)
    return SimpleNamespace(broker=broker, proxy=proxy, subscriber=subscriber, witness=witness, daemon=daemon)


def ids(client):
    return {message["header"]["message_id"] for message in client.on(METER_DATA)}


def hears_more(client, count=3):
    wanted = len(ids(client)) + count
    return wait_until(lambda: len(ids(client)) >= wanted, "more data")


def outbox(link):
    return link.daemon.status()["uplinks"][0]["outbox"]


def test_u1_nothing_is_lost_across_a_silent_link_and_a_broker_restart(link):
    body = link.subscriber.on(METER_DATA)[0]["body"]
    assert (body["node_id"], body["quality"], body["points"]["heat"]) == ("gw1", "Good", 100.2)

    link.proxy.swallow()
    hears_more(link.witness)
    link.subscriber.subscribe("barrier")  # what the broker acknowledged, it has now delivered
    link.proxy.cut()
    link.broker.restart()
    wait_until(lambda: outbox(link)["disk_bytes"])
    later = link.broker.client(METER_DATA)
    link.proxy.restore()
    hears_more(link.witness)
    sent = ids(link.witness)
    assert wait_until(lambda: sent <= ids(link.subscriber) | ids(later), "every message")


def test_u2_what_waits_in_the_outbox_survives_a_restart(link):
    link.proxy.cut()
    hears_more(link.witness)
    sent = ids(link.witness)
    assert link.daemon.stop() == 0
    link.proxy.restore()
    link.daemon.restart()
    assert wait_until(lambda: sent <= ids(link.subscriber), "every message")


def test_u4_a_frozen_broker_halts_neither_polling_nor_the_other_uplink(link):
    link.broker.freeze()
    wait_until(lambda: outbox(link)["disk_bytes"])
    assert plant.is_polled(link.daemon)
    assert hears_more(link.witness)
    link.broker.thaw()
    sent = ids(link.witness)
    assert wait_until(lambda: sent <= ids(link.subscriber), "every message")
