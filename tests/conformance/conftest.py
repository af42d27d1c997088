"""The installed daemon against the EdgeOS model, on real brokers.

A message that EdgeOS drops fails the test, and so does a traceback in a daemon's log.
"""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from tests.conformance import site
from tests.conformance.links import MqttLink, NatsLink
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import Daemon
from tests.support.edgeos import EdgeOS
from tests.support.libmodbus import libmodbus_tcp, unused_port

BROKERS = {"mqtt": Mosquitto, "nats": NatsServer}


class Bench(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.listeners, self.daemons = folder, [], []

    def broker(self, transport):
        return self.enter_context(BROKERS[transport](self.folder))

    def plc(self):
        return self.enter_context(libmodbus_tcp(unused_port())).port

    def edgeos(self, *brokers, prefix="edgeCore", **options):
        self.listeners.append(edgeos := EdgeOS(prefix))
        for broker in brokers:
            link = (MqttLink if broker.scheme == "mqtt" else NatsLink)(edgeos, broker.port, **options)
            edgeos.links.append(self.enter_context(closing(link)))
        return edgeos

    def daemon(self, config):
        self.daemons.append(self.enter_context(Daemon(self.folder / str(len(self.daemons)), config)))
        return self.daemons[-1]

    def check(self):
        assert not [message for edgeos in self.listeners for message in edgeos.dropped]
        assert not [daemon.log for daemon in self.daemons if "Traceback" in daemon.log]


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        yield bench
        bench.check()


@pytest.fixture(params=BROKERS)
def broker(request, bench):
    return bench.broker(request.param)


@pytest.fixture(scope="module", params=BROKERS)
def _shared(request, tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("shared")) as bench:
        broker = bench.broker(request.param)
        edgeos, devices = bench.edgeos(broker), [site.meter(), site.awkward()]
        settings = {"streams": ["data", "events", "delta"], "v1_command_enabled": True}
        daemon = bench.daemon(site.gateway(bench.plc(), broker, devices=devices, **settings))
        for device in devices:
            site.is_known(edgeos, device["id"])
        yield SimpleNamespace(bench=bench, broker=broker, edgeos=edgeos, daemon=daemon)


@pytest.fixture
def joined(_shared):
    """A gateway that EdgeOS knows, with every plane on. The tests of a module share it."""
    yield _shared
    _shared.bench.check()
