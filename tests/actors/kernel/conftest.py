import pytest

from fieldhand.actors.kernel.supervisor import Supervisor


@pytest.fixture
async def supervisor():
    supervisor = Supervisor()
    yield supervisor
    await supervisor.stop_all()
