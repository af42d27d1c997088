import asyncio

import pytest

from tests.support.plant import running_plant


@pytest.fixture
async def plant(tmp_path):
    """Not started yet. An exception in a callback, which would only be logged, fails the test."""
    escaped = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: escaped.append(context))
    async with running_plant(tmp_path) as plant:
        yield plant
    assert not escaped
