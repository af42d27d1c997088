import asyncio
import json
import struct
from unittest.mock import patch

import pytest

from fieldhand.actors.capabilities.capability import Caller
from fieldhand.actors.copilot.applying import Applying
from tests.support.plant import OPERATOR, VIEWER, device, running_plant, site
from tests.support.proposals import METER, case, meter_proposal, parameters, point, proposal

ENGINEER = Caller("engineer", "person", "configure")
OLD = device("old", [{"address": "holding:0", "datatype": "uint16"}], slave_id=9)
A = point("a", "holding:0")


@pytest.fixture
async def plant(tmp_path):
    async with running_plant(tmp_path, site(OLD)) as running:
        yield running


def show(unit, values):
    words = struct.unpack(f">{2 * len(values)}H", struct.pack(f">{len(values)}f", *values))
    unit.cells.update({("holding", at): word for at, word in enumerate(words)})


async def devices_by_channel(plant):
    channels = (await plant.result("config.get"))["document"]["channels"]
    return {channel["id"]: [entry["id"] for entry in channel["devices"]] for channel in channels}


async def refusal(plant, capability, **arguments):
    result = (await plant.invoke(capability, arguments))["result"]
    assert result["bad_request"]
    return result["error"]


async def test_one_revision_by_the_same_caller_which_rolls_back(plant):
    response = await plant.invoke(
        "copilot.apply", {"proposal": meter_proposal(), "units": "1-3"}, caller=ENGINEER
    )
    assert response["result"]["values"]["revision"] == 1
    [revision] = (await plant.result("config.revisions"))["revisions"]
    assert "engineer" in revision.values()
    assert await devices_by_channel(plant) == {"line": ["old", "meter-1", "meter-2", "meter-3"]}
    await plant.result("config.rollback", revision=0)
    assert await devices_by_channel(plant) == {"line": ["old"]}


async def test_nothing_is_written_or_polled_by_a_dry_run_a_conflict_or_a_lesser_caller(plant):
    preview = await plant.result("copilot.apply", proposal=proposal(A), port=503, dry_run=True)
    assert (preview["revision"], preview["links"][0]["address"]) == (None, "127.0.0.1:503")
    assert any(line.startswith("+ device meter") for line in preview["changes"])
    overlapping = proposal(A, point("b", "holding:0"))
    assert "overlaps" in await refusal(plant, "copilot.apply", proposal=overlapping, port=503)
    assert "unknown field `hots`" in await refusal(plant, "copilot.apply", proposal=proposal(A), hots="")
    assert (await plant.invoke("copilot.apply", {"proposal": proposal(A)}, caller=OPERATOR))[
        "status"
    ] == "rejected"
    await asyncio.sleep(3)
    assert (await plant.result("config.get"))["revision"] == 0
    assert (await plant.result("knowledge.list"))["maps"] == []
    assert 503 not in plant.buses
    assert not (plant.data / "knowledge").exists()


async def test_devices_applied_at_once_share_their_wire_and_lose_nothing(plant):
    calls = (plant.result("copilot.apply", proposal=proposal(A), port=503, units=[unit]) for unit in (1, 2))
    await asyncio.gather(*calls)
    assert await devices_by_channel(plant) == {"line": ["old"], "127-0-0-1-503": ["meter", "meter-2"]}


async def test_a_second_proposal_adds_points_and_never_changes_one(plant):
    await plant.result("copilot.apply", proposal=proposal(A))
    again = await plant.result("copilot.apply", proposal=proposal(A))
    assert (again["revision"], again["devices"][0]["unchanged"]) == (None, ["a"])
    await plant.result("copilot.apply", proposal=proposal(point("b", "holding:1")))
    assert list(await plant.values("meter")) == ["a", "b"]
    assert "defined otherwise" in await refusal(plant, "copilot.apply", proposal=proposal(A | {"scale": 0.1}))
    assert "overlaps c" in await refusal(plant, "copilot.apply", proposal=proposal(point("c", "holding:1")))


async def test_the_files_device_is_not_changed(plant):
    document = proposal(point("b", "holding:5", slave_id=9), devices=[parameters(slave_id=9)])
    assert "the configuration file owns" in await refusal(plant, "copilot.apply", proposal=document)


async def test_a_template_that_differs_is_left_alone(plant):
    await plant.result("copilot.apply", proposal=proposal(A), units="1-2")
    same = await plant.result("copilot.apply", proposal=proposal(A), units="3-4")
    other = await plant.result("copilot.apply", proposal=proposal(A | {"scale": 2}), units="5-6")
    assert [made["devices"][0]["template"] for made in (same, other)] == ["meter", "meter-2"]


async def test_what_only_the_configuration_can_judge_blocks_too(plant):
    broadcast = {"proposal": proposal(A), "protocol": "modbus-rtu-over-tcp", "port": 503, "units": [0]}
    assert "unit 0 is the broadcast" in await refusal(plant, "copilot.apply", **broadcast)


async def test_live_values_are_judged_honestly(plant):
    show(plant.unit(1), [230.4, 233.0, 22.87, 12.35, 11.62, 49.98, float("nan"), 48999.0])
    show(plant.unit(2), [1.0] * 8)
    document = meter_proposal()
    applied = await plant.result("copilot.apply", proposal=document, units="1-2")
    response = await plant.invoke(
        "copilot.verify", {"proposal": document, "devices": applied["devices"]}, caller=VIEWER
    )
    found = response["result"]["values"]
    assert [entry["verdict"] for entry in found["points"]] == [
        *("matches", "moved", "differs", "matches", "matches", "matches", "no_value", "grown"),
        *["unchecked"] * 8,
    ]
    assert not found["all_good"]


async def test_all_is_good_when_the_device_shows_what_the_display_did(plant):
    plant.unit().cells["holding", 0] = 7
    document = proposal(A, cases=[case("a", "holding:0", "0007", 7)])
    missing = await plant.result("copilot.verify", proposal=document, wait_sec=0)
    assert "no device 'meter'" in missing["points"][0]["detail"]
    await plant.result("copilot.apply", proposal=document)
    assert (await plant.result("copilot.verify", proposal=document))["all_good"]


async def test_a_silent_unit_is_named_and_does_not_fail_its_neighbour(plant):
    plant.unit(1).silent = True
    applied = await plant.result("copilot.apply", proposal=proposal(A), units="1-2")
    silent, sound = (await plant.result("copilot.verify", proposal=proposal(A), devices=applied["devices"]))[
        "points"
    ]
    assert (silent["verdict"], silent["detail"][:7], sound["verdict"]) == ("no_value", "offline", "unchecked")


async def test_a_confirmed_map_is_kept_once_and_outlasts_a_restart(plant):
    first = await plant.result("copilot.apply", proposal=meter_proposal(), model="EM340")
    taught = await plant.result("knowledge.export")
    recognised = meter_proposal() | {"validation_cases": []}
    del recognised["points"][3:]
    second = await plant.result("copilot.apply", proposal=recognised, port=503)
    await plant.restart()
    [known] = (await plant.result("knowledge.list"))["maps"]
    assert [known["id"]] == first["known_maps"] == second["known_maps"]
    assert (known["model"], known["confirmations"], len(known["points"])) == ("EM340", 2, len(METER))
    assert (await plant.result("knowledge.export"))["maps"][0]["points"] == taught["maps"][0]["points"]


async def test_maps_are_exported_forgotten_and_imported(plant):
    [map_id] = (await plant.result("copilot.apply", proposal=meter_proposal()))["known_maps"]
    export = await plant.result("knowledge.export")
    await plant.result("knowledge.forget", id=map_id)
    assert "no known map" in await refusal(plant, "knowledge.forget", id=map_id)
    broken = json.loads(json.dumps(export).replace("holding:2", "nowhere"))
    assert "not a Modbus address" in await refusal(plant, "knowledge.import", **broken)
    assert await plant.result("knowledge.import", **export) == {"added": 1, "already_known": 0}
    assert await plant.result("knowledge.import", **export) == {"added": 0, "already_known": 1}
    assert await plant.result("knowledge.export") == export


async def test_a_full_or_newer_knowledge_base_does_not_stop_an_apply(plant):
    await plant.result("copilot.apply", proposal=meter_proposal())
    with patch("fieldhand.actors.copilot.knowledge_store.MOST_MAPS", 1):
        full = await plant.result("copilot.apply", proposal=proposal(A), port=503)
    assert (full["revision"], full["known_maps"]) == (2, [])
    assert "forget some" in full["findings"][-1]["message"]
    (plant.data / "knowledge" / "FORMAT").write_text("99")
    newer = await plant.result("copilot.apply", proposal=proposal(A), port=504)
    assert "from a newer Fieldhand" in newer["findings"][-1]["message"]


async def test_an_edit_made_while_planning_is_not_overwritten(plant):
    await plant.result("copilot.apply", proposal=proposal(A))
    plan = Applying._plan

    async def plan_then_edit(*arguments):
        planned = await plan(*arguments)
        await plant.result("config.stop", device_id="meter")
        return planned

    with patch.object(Applying, "_plan", plan_then_edit):
        more = proposal(A, point("b", "holding:8"))
        assert "at revision 2, not 1" in await refusal(plant, "copilot.apply", proposal=more)
    [meter] = await plant.result("config.devices", channel_id="line", device_ids=["meter"])
    assert meter["enable"] is False


async def test_a_master_too_slow_to_be_heard_is_warned_of_before_the_confirmation(plant):
    slow = proposal(A, devices=[parameters(interval_sec=60)])
    preview = await plant.result("copilot.apply", proposal=slow, serial="/dev/ttyUSB7", dry_run=True)
    assert any("may not be heard" in finding["message"] for finding in preview["findings"])
