"""Alerts across a restart."""

import asyncio
import json

from fieldhand.actors.messages import Alerting
from fieldhand.actors.uplink.alerts import Alerts
from tests.support.modbus_config import holding
from tests.support.plant import device, running_plant, site


async def test_a_restart_resolves_what_was_left_active_and_nothing_else(tmp_path):
    alerts = []

    def keep_alerts(add):
        if add.message.topic.endswith("/alert"):
            body = json.loads(add.message.payload)["body"]
            alerts.append((body["id"], body["status"]))

    async with running_plant(tmp_path) as plant:
        plant.tell = keep_alerts
        plant.unit(2).silent = True
        await plant.start(site(device("sound", holding(0)), device("failing", holding(0), 2)))
        await asyncio.sleep(20)
        assert alerts == [("gw1:offline:failing", "active")]
        await plant.stop()
        Alerts(tmp_path / "alerts").body("gw1", Alerting("parked:ledger", 0, "major", "gateway", "", True), 0)
        plant.unit(2).silent = False
        await plant.restart()
        await asyncio.sleep(20)
        assert alerts[1:] == [("gw1:offline:failing", "resolved"), ("gw1:parked:ledger", "resolved")]
    assert not list((tmp_path / "alerts").iterdir())
