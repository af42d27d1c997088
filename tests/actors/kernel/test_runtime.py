import asyncio
import gc
import weakref

from fieldhand.actors.kernel import runtime


class Replaced:
    def __init__(self):
        self.itself = self
        self.points = [str(n) for n in range(2_000_000)]


async def test_an_old_cycle_is_collected_once_memory_has_grown():
    async def replace_a_large_device():
        await asyncio.sleep(2 * runtime.WEIGH_EVERY)
        left = weakref.ref(Replaced())
        await asyncio.sleep(2 * runtime.WEIGH_EVERY)
        return left()

    gc.disable()
    try:
        assert await runtime._beside_collector(replace_a_large_device()) is None
    finally:
        gc.enable()
