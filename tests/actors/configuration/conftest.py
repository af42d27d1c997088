import pytest

from tests.support.modbus_config import holding
from tests.support.plant import ADMIN, device, site


@pytest.fixture
def file():
    """Channel `line` with device `fixed`, and template `meter`."""
    template = {"interval": "2s", "points": device("", holding(0, 1))["points"]}
    return site(device("fixed", holding(0))) | {"templates": {"meter": template}}


@pytest.fixture
async def plant(plant, file):
    await plant.start(file)
    return plant


@pytest.fixture
def config(plant):
    """The values of a `config.*` call that must succeed."""
    return lambda name, **arguments: plant.result(f"config.{name}", **arguments)


@pytest.fixture
def apply(config):
    return lambda **document: config("apply", document=document)


@pytest.fixture
def refused(plant):
    """The result of a `config.*` call that must fail and change nothing."""

    async def refused(name, caller=ADMIN, **arguments):
        before = await plant.result("config.get")
        result = (await plant.invoke(f"config.{name}", arguments, caller=caller))["result"]
        assert not result["success"]
        assert await plant.result("config.get") == before
        return result

    return refused


@pytest.fixture
def faults(refused):
    """Each path of a bad request, with its message."""

    async def faults(name, **arguments):
        result = await refused(name, **arguments)
        assert result["bad_request"], result
        return {problem["path"]: problem["message"] for problem in result["values"]["problems"]}

    return faults
