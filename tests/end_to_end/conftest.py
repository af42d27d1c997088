"""Real brokers, devices and daemons. A module's tests share those that they leave as they found them."""

from contextlib import ExitStack

import pytest

from tests.end_to_end import plant
from tests.end_to_end.certificates import https_settings
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import Daemon
from tests.support.libmodbus import libmodbus_rtu, libmodbus_tcp, unused_port
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="module")
def mosquitto(folder):
    with Mosquitto(folder) as broker:
        yield broker


@pytest.fixture(scope="module")
def nats(folder):
    # More than the gateway takes, so that its own limit is what an oversized request meets.
    with NatsServer(folder, "max_payload: 8MB") as broker:
        yield broker


@pytest.fixture(params=["mosquitto", "nats"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def plc():
    with libmodbus_tcp(unused_port()) as server:
        yield server


@pytest.fixture(scope="module")
def daemon(folder, plc, mosquitto, nats):
    """`meter` on TCP and `drive` on a serial line, with both brokers allowed to write."""
    uplinks = [plant.uplink(broker, permission="write") for broker in (mosquitto, nats)]
    yield from _polling_both(folder / "plain", plc, uplinks=uplinks)


@pytest.fixture(scope="module")
def https_daemon(folder, plc):
    settings, ca_file = https_settings(folder)
    yield from _polling_both(folder / "tls", plc, ca_file, http=settings)


@pytest.fixture
def start():
    """Starts a daemon, broker or device that ends with the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def wire(start, plc):
    """A way to the device that can be watched and broken."""
    return start(Proxy(plc.port))


@pytest.fixture
def run(start, tmp_path):
    """Starts a daemon of the test's own."""
    return lambda config, **options: start(Daemon(tmp_path, config, **options))


def _polling_both(folder, plc, ca_file=None, **sections):
    with libmodbus_rtu() as line:
        config = plant.gateway(plant.tcp_channel(plc.port), plant.serial_channel(line.path), **sections)
        with Daemon(folder, config, ca_file=ca_file) as daemon:
            daemon.wait_for_uplinks()
            plant.is_polled(daemon, "meter")
            plant.is_polled(daemon, "drive")
            yield daemon
            assert "Traceback" not in daemon.log
