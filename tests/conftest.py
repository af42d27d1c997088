"""Async tests run on a virtual clock, where `asyncio.sleep` is free, unless they are marked `real_time`."""

import uvloop
from hypothesis import settings

from tests.support.virtual_time import VirtualTimeLoop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_asyncio_loop_factories(config, item):
    if item.get_closest_marker("real_time"):
        return {"uvloop": uvloop.new_event_loop}
    return {"virtual": VirtualTimeLoop}
