"""EdgeOS cannot redirect the gateway, and nobody is shown a secret."""

import json

import pytest

from fieldhand.actors.capabilities.capability import Caller
from fieldhand.config.concealment import HIDDEN
from tests.support.plant import OPERATOR, VIEWER, channel

EDGEOS = Caller("uplink:edgeos", "edgeos", "configure")
SECRET = "s3cret"
URL = f"nats://gw:{SECRET}-1@127.0.0.1:1,nats://{SECRET}-2@127.0.0.2:1"


def uplink(**fields):
    """Disabled, so that nothing connects."""
    return {"id": "up", "url": URL, "password": SECRET, "token": SECRET, "enable": False} | fields


async def test_configuring_needs_the_permission_and_the_whole_gateway(plant, refused):
    document = {"channels": [channel("far", port=503)]}
    assert (await refused("apply", OPERATOR, document=document))["error_code"] == "E006"
    assert (await refused("get", VIEWER._replace(scope=frozenset({"fixed"}))))["error_code"] == "E006"
    assert (await plant.invoke("config.get", caller=VIEWER))["status"] == "completed"
    assert (await plant.invoke("config.apply", {"document": document}, caller=EDGEOS))[
        "status"
    ] == "completed"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("apply", {"document": {"agent": {"name": "mine"}}}),
        ("apply", {"document": {"uplinks": [uplink(id="second")]}, "dry_run": True}),
        # The right password must get the same answer as a wrong one.
        ("apply", {"document": {"uplinks": [uplink()]}}),
        ("start", {"uplink_id": "up"}),
        ("delete", {"uplink_ids": ["up"]}),
        ("rollback", {"revision": 0}),
        ("backup", {}),
        ("restore", {"backup": {}}),
    ],
    ids=str,
)
async def test_uplinks_and_the_agent_are_for_administrators(apply, refused, name, arguments):
    await apply(uplinks=[uplink()])
    assert (await refused(name, EDGEOS, **arguments))["error_code"] == "E006"


async def test_edgeos_may_send_back_what_it_was_shown_and_undo_its_own_change(plant, config, apply):
    await apply(uplinks=[uplink()], agent={"name": "Hall"})
    document = (await config("get"))["document"]
    document["channels"].append(channel("far", port=503))
    for name, arguments in (("apply", {"document": document}), ("rollback", {"revision": 1})):
        response = await plant.invoke(f"config.{name}", arguments, caller=EDGEOS)
        assert len(response["result"]["values"]["changes"]) == 1


async def test_no_secret_is_in_a_result_a_revision_the_audit_or_the_log(plant, config, apply, file, caplog):
    await plant.apply(file | {"uplinks": [uplink(id="filed")]})
    shown = [await apply(uplinks=[uplink()], templates={"t": {"config": {"password": SECRET}}})]
    shown.append(
        changed := await apply(uplinks=[uplink(password=f"{SECRET}-new", url=URL.replace("-1", "-3"))])
    )
    assert changed["changes"] == ["~ uplink up: url changed", "~ uplink up: password changed"]
    for wrong in (
        uplink(pasword=SECRET),
        uplink(url=f"amqp://a:{SECRET}@b"),
        URL,
        uplink(id="filed", url=URL[:27]),
    ):
        for caller in (OPERATOR, EDGEOS, EDGEOS._replace(permission="admin")):
            shown.append(
                await plant.invoke("config.apply", {"document": {"uplinks": [wrong]}}, caller=caller)
            )
    shown += [await config(name) for name in ("get", "revisions", "backup", "settings")]
    shown += [await config("diff", old=0), await config("rollback", revision=0)]
    shown += [await plant.result("system.audit"), caplog.text]
    assert SECRET not in json.dumps(shown)
    assert not any(SECRET.encode() in file.read_bytes() for file in (plant.data / "ledger").iterdir())


async def test_a_hidden_secret_stays_when_something_else_changes(plant, config, apply, faults):
    await apply(uplinks=[uplink()])
    [shown] = (await config("get"))["document"]["uplinks"]
    assert shown["url"] == f"nats://gw:{HIDDEN}@127.0.0.1:1,nats://{HIDDEN}@127.0.0.2:1"
    await apply(uplinks=[shown | {"permission": "write"}])
    [running] = plant.gateway.configuration.uplinks
    assert (running.url, running.password, running.permission) == (URL, SECRET, "write")
    copied = await faults("apply", document={"uplinks": [shown | {"id": "copy"}]})
    assert set(copied) == {"uplinks[0].url", "uplinks[0].password", "uplinks[0].token"}


async def test_a_repeat_is_told_from_a_call_that_differs_only_in_its_secret(plant):
    def send(password):
        return plant.invoke(
            "config.apply", {"document": {"uplinks": [uplink(password=password)]}}, invoke_id="a"
        )

    first = await send("aaaa")
    await plant.restart()
    assert await send("aaaa") == first
    assert (await send("bbbb"))["result"]["error_code"] == "E008"
