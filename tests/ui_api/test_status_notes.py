"""What the status points out without calling the agent degraded."""

from tests.support.plant import device, running_plant, site


async def test_an_uplinks_mistyped_device_is_named_in_the_status(tmp_path):
    uplink = {"id": "up", "url": "nats://127.0.0.1", "enable": False, "devices": ["meter", "metr"]}
    async with running_plant(tmp_path, site(device("meter", [])) | {"uplinks": [uplink]}) as plant:
        status = await plant.result("system.status")
        assert status["problems"] == ["uplink up lists devices that do not exist: metr"]


async def test_an_outbox_without_its_uplink_is_kept_and_named(tmp_path):
    (tmp_path / "outbox" / "gone").mkdir(parents=True)
    async with running_plant(tmp_path, site()) as plant:
        [note] = (await plant.result("system.status"))["problems"]
        assert note.startswith("outbox/gone ")
    assert (tmp_path / "outbox" / "gone").exists()
