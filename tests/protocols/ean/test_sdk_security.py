"""The SDK against servers that ask for certificates, passwords and tokens, or that bar topics."""

import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme

from fieldhand.protocols.ean.sdk import CannotConnect, Client, Refused
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import Daemon
from tests.support.waiting import PATIENCE


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """By scheme: a URL, and all that is needed to get in."""
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    ca, cert, key = (f"{folder}/{name}.pem" for name in ("ca", "cert", "key"))
    issued = authority.issue_cert("127.0.0.1")
    for pem, file in (
        (authority.cert_pem, ca),
        (issued.cert_chain_pems[0], cert),
        (issued.private_key_pem, key),
    ):
        pem.write_to_path(file)
    subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "users", "me", "secret"], check=True)
    mosquitto = f"cafile {ca}\ncertfile {cert}\nkeyfile {key}\nrequire_certificate true\n"
    mosquitto += f"password_file {folder}/users"
    nats = f'tls {{ca_file: "{ca}", cert_file: "{cert}", key_file: "{key}", verify: true}}\n'
    nats += 'authorization {token: "secret"}'
    files = {"ca_file": ca, "cert_file": cert, "key_file": key}
    with ExitStack() as stack:
        start = stack.enter_context
        ways = {
            "mqtts": (start(Mosquitto(folder, mosquitto)), files | {"username": "me", "password": "secret"}),
            "tls": (start(NatsServer(folder, nats)), files | {"token": "secret"}),
        }
        ways = {
            name: (f"{name}://127.0.0.1:{broker.port}", access) for name, (broker, access) in ways.items()
        }
        config = {
            "agent": {"id": "gw1"},
            "http": {"cert_file": cert, "key_file": key},
            "uplinks": [{"id": name, "url": url, **access} for name, (url, access) in ways.items()],
        }
        daemon = start(Daemon(folder, config, ca_file=ca))
        daemon.wait_for_uplinks()
        yield ways | {"https": (daemon.url, {"ca_file": ca, "token": daemon.token})}


@pytest.fixture(params=["https", "tls", "mqtts"])
def way(request, secured):
    url, access = secured[request.param]
    return SimpleNamespace(
        access=access, client=lambda **changed: Client(url, target="gw1", **access | changed)
    )


def test_calls_and_events_pass_with_a_private_authority_and_a_login(way):
    with way.client() as client, client.subscribe() as events:
        assert client.invoke("system.status").values["id"] == "gw1"
        assert events.get(PATIENCE).agent_id == "gw1"


def test_a_server_from_an_unknown_authority_is_not_trusted(way):
    with way.client(ca_file="") as client, pytest.raises(CannotConnect, match="certificate"):
        client.invoke("system.status")


def test_a_wrong_secret_is_refused_and_not_repeated(way):
    wrong = {"token" if "token" in way.access else "password": "mistyped"}
    with way.client(**wrong) as client, pytest.raises(Refused) as refusal:
        client.invoke("system.status")
    assert "mistyped" not in str(refusal.value)


def test_a_barred_topic_is_a_refusal_and_not_silence(tmp_path):
    rights = '{publish: {deny: ">"}, subscribe: "$edgeos.reply.Hmi"}'
    rules = f"authorization {{users: [{{user: me, password: secret, permissions: {rights}}}]}}"
    with (
        NatsServer(tmp_path, rules) as broker,
        Client(broker.url, target="gw1", caller="Hmi", username="me", password="secret") as client,
    ):
        with pytest.raises(Refused, match=r"subscribe to \$edgeos/event/gw1"):
            client.subscribe()
        with pytest.raises(Refused, match=r"publish on \$edgeos/invoke/gw1"):
            client.status("any", timeout=0.5)
