"""How each of the gateway's processes runs its loop."""

import asyncio
import gc
import logging
import os
import resource
import sys
from collections.abc import Coroutine
from typing import Any

import uvloop

from fieldhand.actors.kernel.actor import T

WEIGH_EVERY = 3.0
GROWTH_BEFORE_COLLECTING = 1.25


def run(main: Coroutine[Any, Any, T]) -> T:
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{stamp}%(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("fieldhand").setLevel(logging.INFO)
    # A thousand devices are a thousand sockets, and the usual soft limit is 1024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
    # Polling makes next to no cycles, and each full collection would delay a poll.
    gc.freeze()
    gc.set_threshold(20_000)
    return uvloop.run(_beside_collector(main))


async def _beside_collector(main: Coroutine[Any, Any, T]) -> T:
    collector = asyncio.create_task(_collect_after_growth())
    try:
        return await main
    finally:
        collector.cancel()


async def _collect_after_growth() -> None:
    """Replaced actors and devices lie in old cycles, which Python's own schedule would leave for days."""
    await asyncio.sleep(WEIGH_EVERY)
    settled = sys.getallocatedblocks()
    while True:
        await asyncio.sleep(WEIGH_EVERY)
        if sys.getallocatedblocks() > GROWTH_BEFORE_COLLECTING * settled:
            gc.collect()
            settled = sys.getallocatedblocks()
