"""Broker logins work, and neither they nor the token show anywhere."""

import subprocess

import pytest

from tests.end_to_end import plant
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import run_cli
from tests.support.waiting import wait_until

PASSWORD = "s3cret-of-the-broker"


def test_no_secret_is_in_the_log_the_status_or_a_commands_output(start, run, tmp_path):
    logins = tmp_path / "logins"
    subprocess.run(["mosquitto_passwd", "-b", "-c", logins, "gw", PASSWORD], check=True)
    uplinks = []
    for broker in (
        start(Mosquitto(tmp_path, f"allow_anonymous false\npassword_file {logins}")),
        start(NatsServer(tmp_path, f'authorization {{user: gw, password: "{PASSWORD}"}}')),
    ):
        wrong = broker.url.replace("//", f"//gw:{PASSWORD}-wrong@")
        uplinks += [plant.uplink(broker, username="gw", password="${BROKER_PASSWORD}")]
        uplinks += [{"id": f"wrong-{broker.scheme}", "url": wrong}]
    env = {"BROKER_PASSWORD": PASSWORD}
    daemon = run(plant.gateway(uplinks=uplinks), env=env)

    def states():
        return [(uplink["connected"], bool(uplink["error"])) for uplink in daemon.status()["uplinks"]]

    wait_until(lambda: states() == [(True, False), (False, True)] * 2)
    shown = [daemon.get(path).text for path in ("/metrics", "/openapi.json", "/api/capability/agent/status")]
    shown += [str(daemon.call(f"system.{name}")) for name in ("diagnostics", "actors", "audit")]
    shown += [run_cli("check", daemon.config_file, "--json", cwd=tmp_path, env=env).stdout, daemon.log]
    assert [text for text in shown if PASSWORD in text or daemon.token in text] == []


@pytest.mark.parametrize(
    "uplink",
    [
        "{id: up, url: 'amqp://gw:SECRET@127.0.0.1'}",
        "{id: up, url: ['nats://gw:SECRET@127.0.0.1']}",
        "{id: up, url: 'nats://127.0.0.1', password: [SECRET]}",
        "{id: up, url: 'nats://127.0.0.1', pasword: SECRET}",
        "{id: up, url: 'nats://127.0.0.1', password: !SECRET }",
        "{id: up, url: 'nats://127.0.0.1', password: 'SECRET}",
        "nats://gw:SECRET@127.0.0.1",
    ],
)
def test_a_refused_file_does_not_show_its_password(daemon, uplink):
    assert not daemon.reload(f"uplinks: [{uplink.replace('SECRET', PASSWORD)}]")
    assert PASSWORD not in str(daemon.status())
    assert PASSWORD not in daemon.log.rpartition("the reload is refused")[2]
