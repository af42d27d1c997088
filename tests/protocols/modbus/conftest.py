import asyncio

import pytest

from tests.support.modbus_bus import Bus


@pytest.fixture
async def no_stray_exceptions():
    """An exception in a callback would otherwise only be logged."""
    escaped = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: escaped.append(context))
    yield
    assert not escaped


@pytest.fixture(params=["tcp", "rtu"])
def framing(request, no_stray_exceptions):
    return request.param


@pytest.fixture
async def bus(framing):
    return Bus(framing)


@pytest.fixture
async def tcp(no_stray_exceptions):
    return Bus("tcp")


@pytest.fixture
async def rtu(no_stray_exceptions):
    return Bus("rtu")
