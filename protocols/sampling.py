"""Reads a device that is in no configuration, once."""

import asyncio
from contextlib import closing

from fieldhand.config.devices import AnyDevice
from fieldhand.protocols.driver import Connection, Reading


async def read_once(connection: Connection, device: AnyDevice, deadline: float) -> Reading:
    """Each point by itself, in spare bus time. It stops at the first silence, which holds up a whole bus."""
    result = Reading([], {})
    try:
        with closing(connection.attach(device)) as session:
            async with asyncio.timeout_at(deadline):
                for index in range(len(device.points)):
                    if (one := await session.read([index])).offline:
                        return Reading.unreachable(len(device.points), one.offline)
                    result.values += one.values
                    if one.faults:
                        result.faults[index] = one.faults[0]
    except TimeoutError:
        return Reading.unreachable(len(device.points), "the reads ran out of time")
    return result
