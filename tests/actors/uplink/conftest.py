import pytest

from fieldhand.actors.uplink import connector
from tests.actors.uplink.network import Network


@pytest.fixture
async def network(plant, monkeypatch, caplog):
    """A message that EdgeOS drops fails the test, and so does a traceback in the log."""
    network = Network(plant)
    monkeypatch.setattr(connector, "new_broker", network.connect)
    yield network
    for gateway in (*network.neighbours, plant):
        await gateway.stop()
    assert not [message for edgeos in network.listeners for message in edgeos.dropped]
    assert not [record for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
async def edgeos(network):
    return network.start_edgeos()
