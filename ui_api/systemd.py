"""systemd's notification protocol. Outside systemd it does nothing."""

import asyncio
import os
import socket
from contextlib import suppress

FEEDS_PER_PERIOD = 3


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender,
            suppress(OSError),
        ):
            sender.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


async def feed_watchdog() -> None:
    """From the core's loop, which in turn watches every child."""
    period = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    while period:
        notify("WATCHDOG=1")
        await asyncio.sleep(period / FEEDS_PER_PERIOD)
