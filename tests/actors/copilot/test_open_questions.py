import asyncio

import pytest

from tests.support.open_questions import TRUTH, meter_registers, meter_table
from tests.support.plant import OPERATOR, device, running_plant, site
from tests.support.proposals import parameters, point, proposal

HERE = {"host": "127.0.0.1"}


@pytest.fixture
async def plant(tmp_path):
    old = device("old", [{"address": "holding:0", "datatype": "uint16"}], slave_id=9)
    async with running_plant(tmp_path, site(old)) as running:
        yield running


async def error_of(plant, capability, **arguments):
    return (await plant.invoke(capability, arguments))["result"]["error"]


async def test_answers_are_taken_and_points_that_wait_stay_out_even_if_ticked(plant):
    table = meter_table()
    table["points"][0]["ticked"] = True
    half = await plant.result(
        "copilot.apply", proposal=table, answers={"byte-order": "CDAB"}, dry_run=True, **HERE
    )
    assert half["blocked"]
    assert "8 points stay out until address-base is answered" in str(half["findings"])
    plant.unit().cells.update({("holding", at): word for at, word in enumerate(meter_registers())})
    await plant.result("copilot.apply", proposal=table, answers=TRUTH, **HERE)
    await asyncio.sleep(2)
    assert (await plant.values("meter"))["p5"] == 49.98


async def test_a_wrong_answer_or_a_mistyped_change_is_a_message(plant):
    table = meter_table()
    assert "zero, one" in await error_of(
        plant, "copilot.apply", proposal=table, answers={"address-base": "2"}
    )
    table["questions"][0]["answers"][1]["changes"]["p0"]["address"] = 7
    assert "cannot set" in await error_of(plant, "copilot.apply", proposal=table, answers=TRUTH)


async def test_a_protocol_with_no_driver_is_refused_once_by_name(plant):
    plc = proposal(point("a", "DB1.0"), point("b", "DB1.2"), devices=[parameters(protocol="profibus-dp")])
    error = await error_of(plant, "copilot.apply", proposal=plc, **HERE)
    assert error.count("the points of meter cannot be applied: no driver for 'profibus-dp'") == 1


async def test_a_yes_to_an_older_preview_changes_nothing(plant):
    ours = {"proposal": proposal(point("a", "holding:0"))}
    preview = await plant.result("copilot.apply", dry_run=True, **ours)
    await plant.result("config.apply", document={"agent": {"name": "renamed"}})
    error = await error_of(plant, "copilot.apply", expected_revision=preview["planned_on"], **ours)
    assert "changed since the preview" in error
    assert (await plant.result("copilot.apply", expected_revision=1, **ours))["revision"] == 2


@pytest.mark.parametrize("port", [502, 503], ids=["shared wire", "new wire"])
async def test_a_few_test_reads_settle_the_questions_and_leave_nothing(plant, port):
    plant.unit(port=port).cells.update({("holding", at): word for at, word in enumerate(meter_registers())})
    plant.unit(port=port).holes.add(16)
    probed = await plant.result("copilot.test_reads", proposal=meter_table(), port=port, **HERE)
    assert {one["question"]: one["answer"] for one in probed["settled"]} == TRUTH
    assert probed["reads"] == 16
    assert (await plant.result("config.get"))["revision"] == 0


async def test_a_silent_device_settles_nothing(plant):
    plant.unit().silent = True
    assert "settle nothing" in await error_of(plant, "copilot.test_reads", proposal=meter_table(), **HERE)


async def test_test_reads_need_a_named_place_and_the_right_to_configure(plant):
    table = meter_table() | {"driver_parameters": [parameters(port=503)]}
    assert "--host or --serial" in await error_of(plant, "copilot.test_reads", proposal=table)
    assert "sends nothing" in await error_of(plant, "copilot.test_reads", proposal=table, listen=True, **HERE)
    lesser = await plant.invoke("copilot.test_reads", {"proposal": table} | HERE, caller=OPERATOR)
    assert lesser["status"] == "rejected"
    assert 503 not in plant.buses
