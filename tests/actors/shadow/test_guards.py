"""Calls and faults that must change nothing, or nothing else."""

import asyncio

import pytest

from tests.support.plant import device, running_plant, site

SETPOINT = {"address": "holding:0", "datatype": "uint16", "scale": 0.1, "readwrite": "RW"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"point_id": "p0", "value": 5, "dry_run": True},
        {"writes": [{"point_id": "p0", "value": 5, "only_if": 4}]},
        {"point_id": "p0", "value": True},
    ],
)
async def test_a_write_that_may_mean_something_else_is_refused(tmp_path, arguments):
    async with running_plant(tmp_path, site(device("meter", [SETPOINT]))) as plant:
        response = await plant.invoke("write_points", {"device_id": "meter"} | arguments)
        assert response["result"]["bad_request"]
        assert plant.bus.writes == []


@pytest.mark.parametrize("blocks", [1, 2, 5])
@pytest.mark.parametrize("dead", [1, 2, 3])
async def test_l3_a_dying_unit_leaves_its_neighbours_good_under_the_defaults(tmp_path, blocks, dead):
    points = [{"address": f"holding:{1000 * n}", "datatype": "uint16"} for n in range(blocks)]
    units = [device(f"u{unit}", points, unit) for unit in (1, 2, 3)]
    async with running_plant(tmp_path, site(*units, timeout="2s")) as plant:
        await asyncio.sleep(3)
        plant.unit(dead).silent = True
        await asyncio.sleep(120)
        assert {body["device_id"] for body in plant.published if body["quality"] != "Good"} == {f"u{dead}"}
