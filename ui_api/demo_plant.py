"""The demo's plant: a pump that follows its setpoint, and two meters that see it."""

import asyncio
import logging
import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

import fieldhand.config
from fieldhand.config.gateway import Configuration
from fieldhand.config.loading import load
from fieldhand.protocols.catalog import find_driver
from fieldhand.protocols.modbus.simulator import SimulatedUnit, serve

PLANT_FILE = Path(fieldhand.config.__file__).with_name("examples") / "demo.yaml"
STEP = 0.25


@asynccontextmanager
async def running_plant(http_port: int) -> AsyncIterator[Callable[[], Configuration]]:
    """Yields the way to load the configuration of a gateway on it."""
    # The simulator's library logs every refusal, such as those that a scan draws, with its traffic.
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    [channel] = load(PLANT_FILE, find_driver).channels
    units = {device.id: SimulatedUnit(device) for device in channel.devices}
    async with serve(list(units.values())) as port:
        os.environ.update(DEMO_MODBUS_PORT=str(port), DEMO_HTTP_PORT=str(http_port))
        physics = asyncio.create_task(_run(units["pump"], units["meter"], units["meter2"]))
        try:
            yield lambda: load(PLANT_FILE, find_driver)
        finally:
            physics.cancel()


async def _run(pump: SimulatedUnit, main_meter: SimulatedUnit, feeder: SimulatedUnit) -> None:
    pump.set("run", True)
    pump.set("speed_setpoint", 35)
    main_meter.set("serial", "PM-100482")
    feeder.set("serial", "PM-100519")
    speed, temperature, energies = 35.0, 48.0, [18234.5, 2210.25]
    for step in count():
        seconds = step * STEP
        target = min(float(pump.get("speed_setpoint") or 0), 50) if pump.get("run") else 0
        speed += max(-1, min(target - speed, 1))
        load_share = (speed / 50) ** 3
        temperature += (25 + 65 * load_share - temperature) / 100
        pump.set("speed", speed)
        pump.set("temperature", temperature)
        pump.set("state", 1 if abs(target - speed) > 0.05 else 2 if target else 0)
        pump.set("overheated", temperature > 80)
        voltage = 400 + 2 * math.sin(seconds / 7)
        powers = (22 * load_share + 31 + 3 * math.sin(seconds / 11), 22 * load_share)
        for number, (meter, power) in enumerate(zip((main_meter, feeder), powers, strict=True)):
            energies[number] += power * STEP / 3600
            meter.set("voltage", round(voltage, 1))
            meter.set("current", round(1000 * power / (math.sqrt(3) * voltage * 0.9), 2))
            meter.set("power", power)
            meter.set("energy", energies[number])
        await asyncio.sleep(STEP)
