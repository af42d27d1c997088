"""A caller that is limited to some devices learns nothing of the others by repeating another's call."""

import pytest

from fieldhand.actors.capabilities.capability import Caller
from tests.support.plant import device, running_plant, site

POINT = {"address": "holding:0", "datatype": "uint16", "readwrite": "RW"}
LIMITED = Caller("uplink:tenant", "edgeos", "write", scope=frozenset({"open"}))


@pytest.mark.parametrize(("capability", "more"), [("read_points", {}), ("write_points", {"value": 5})])
async def test_a_repeat_shows_only_what_the_caller_may_see(tmp_path, capability, more):
    async with running_plant(tmp_path, site(device("open", [POINT]), device("hidden", [POINT], 2))) as plant:
        for name, code in (("hidden", "E004"), ("open", None)):
            arguments = {"device_id": name, "point_id": "p0"} | more
            assert (await plant.invoke(capability, arguments, invoke_id=name))["status"] == "completed"
            repeat = await plant.invoke(capability, arguments, invoke_id=name, caller=LIMITED)
            assert repeat["result"].get("error_code") == code
        assert len(plant.bus.writes) == (2 if more else 0)
