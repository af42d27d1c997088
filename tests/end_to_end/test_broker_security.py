"""One daemon with an uplink for each way of getting in, or of being kept out."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme

from tests.end_to_end import plant
from tests.support.brokers import Mosquitto, NatsServer
from tests.support.daemon import Daemon
from tests.support.libmodbus import unused_port
from tests.support.nats_operator import Operator
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

PASSWORD, TOKEN, WRONG = "s3cret-Pa55", "s3cret-T0ken", "s3cret-Wr0ng"
ADMITTED = [
    *(f"{kind}-{way}" for kind in ("mqtt", "nats") for way in ("tls", "client", "password", "url-password")),
    *("nats-token", "nats-url-token", "nats-creds", "nats-creds-crlf"),
]
_ON_BOTH = {
    "wrong-ca": "certificate is refused.*check ca_file",
    "system-ca": "certificate is refused.*check ca_file",
    "wrong-name": "certificate is refused.*mismatch",
    "no-client": "client certificate",
    "wrong-client": "client certificate",
    "empty-ca": "ca_file .* holds no PEM",
    "wrong-key": "not a PEM certificate and its unencrypted key",
    "wrong-password": "refused.*check",
    "no-password": "refused.*check",
    "no-tls": "TLS",
}
KEPT_OUT = {f"{kind}-{way}": cause for kind in ("mqtt", "nats") for way, cause in _ON_BOTH.items()} | {
    "mqtt-plain": "mqtts://",
    "nats-plain": "certificate is refused",
    "nats-wrong-token": "Authorization Violation",
    "nats-foreign-creds": "Authorization Violation",
    "nats-expired-creds": "Authorization Violation",
    "nats-empty-creds": "does not hold a user JWT",
    "nats-damaged-creds": "seed .* is damaged",
}


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


class Authority:
    def __init__(self, folder, name):
        self._ca, self._folder, self._name = trustme.CA(), folder, name
        self.file = written(folder / f"{name}.pem", self._ca.cert_pem.bytes())

    def issue(self, host):
        issued, stem = self._ca.issue_cert(host), f"{self._name}-{host}"
        return {
            "cert_file": written(self._folder / f"{stem}.crt", issued.cert_chain_pems[0].bytes()),
            "key_file": written(self._folder / f"{stem}.key", issued.private_key_pem.bytes()),
        }

    def server_config(self, kind, host="127.0.0.1", *, verify=False):
        cert, key = self.issue(host).values()
        if kind is Mosquitto:
            wants = str(verify).lower()
            return f"cafile {self.file}\ncertfile {cert}\nkeyfile {key}\nrequire_certificate {wants}"
        files = f'ca_file: "{self.file}", cert_file: "{cert}", key_file: "{key}"'
        return f"tls {{ {files}, verify: {verify}, timeout: 30 }}"


def login_config(kind, folder):
    if kind is NatsServer:
        return f'authorization {{ user: gw, password: "{PASSWORD}", timeout: 30 }}'
    subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", "gw", PASSWORD], check=True)
    return f"allow_anonymous false\npassword_file {folder}/passwords"


def uplinks_of(daemon):
    return {uplink["id"]: uplink for uplink in daemon.status()["uplinks"]}


def ways_in(kind, folder, start, ours, theirs):
    """The uplinks' settings by name, and a tap on the one that asks a plain broker for TLS."""
    secure = "mqtts" if kind is Mosquitto else "tls"
    tls, strict, login = (
        start(kind(folder, config))
        for config in (
            ours.server_config(kind),
            ours.server_config(kind, verify=True),
            login_config(kind, folder),
        )
    )
    misnamed, tap = start(kind(folder, ours.server_config(kind, "other.test"))), start(Proxy(login.port))
    client, stranger, user = ours.issue("gw.test"), theirs.issue("gw.test"), {"username": "gw"}

    def trusting(broker, **fields):
        return {"url": f"{secure}://127.0.0.1:{broker.port}", "ca_file": ours.file} | fields

    return tap, {
        "tls": trusting(tls),
        "client": trusting(strict, **client),
        "password": {"url": login.url, "password": PASSWORD} | user,
        "url-password": {"url": login.url.replace("//", f"//gw:{PASSWORD}@")},
        "wrong-ca": trusting(tls, ca_file=theirs.file),
        "system-ca": trusting(tls, ca_file=""),
        "wrong-name": trusting(misnamed),
        "no-client": trusting(strict),
        "wrong-client": trusting(strict, **stranger),
        "empty-ca": trusting(tls, ca_file=written(folder / "empty", "")),
        "wrong-key": trusting(strict, **client | {"key_file": stranger["key_file"]}),
        "wrong-password": {"url": login.url.replace("//", f"//gw:{WRONG}@")},
        "no-password": {"url": login.url},
        "no-tls": trusting(tap, password=PASSWORD, **user),
        "plain": {"url": tls.url},
    }


def nats_ways_in(folder, start):
    operator = Operator()
    by_token = start(NatsServer(folder, f'authorization {{ token: "{TOKEN}", timeout: 30 }}'))
    by_jwt, good = start(NatsServer(folder, operator.server_config)), operator.credentials()
    files = {
        "creds": good,
        "creds-crlf": good.replace("\n", "\r\n"),
        "foreign-creds": Operator().credentials(),
        "expired-creds": operator.credentials(exp=1),
        "empty-creds": "",
        "damaged-creds": re.sub(r"\nSU\w{9}", "\nSU", good),
    }
    return {
        "token": {"url": by_token.url, "token": TOKEN},
        "url-token": {"url": by_token.url.replace("//", f"//{TOKEN}@")},
        "wrong-token": {"url": by_token.url, "token": WRONG},
    } | {
        name: {"url": by_jwt.url, "credentials_file": written(folder / name, text)}
        for name, text in files.items()
    }


@pytest.fixture(scope="module")
def site(folder, plc):
    with ExitStack() as stack:
        start, authorities = stack.enter_context, (Authority(folder, "ours"), Authority(folder, "theirs"))
        uplinks, taps = [], []
        for kind in (Mosquitto, NatsServer):
            tap, ways = ways_in(kind, folder, start, *authorities)
            ways |= nats_ways_in(folder, start) if kind is NatsServer else {}
            uplinks += [{"id": f"{kind.scheme}-{name}", **fields} for name, fields in ways.items()]
            taps.append(tap)
        config = plant.gateway(plant.tcp_channel(plc.port), uplinks=uplinks)
        yield SimpleNamespace(daemon=start(Daemon(folder / "gateway", config)), taps=taps)


def settled(daemon, name):
    def outcome():
        uplink = uplinks_of(daemon)[name]
        return (uplink["outbox"]["sent"] or uplink["error"] not in ("", "no answer")) and uplink

    return wait_until(outcome, name)


@pytest.mark.parametrize("name", ADMITTED)
def test_the_right_credentials_get_data_through(site, name):
    uplink = settled(site.daemon, name)
    assert uplink["outbox"]["sent"], uplink


@pytest.mark.parametrize("name", KEPT_OUT)
def test_each_failure_shows_its_cause(site, name):
    uplink = settled(site.daemon, name)
    assert not uplink["connects"]
    assert re.search(KEPT_OUT[name], uplink["error"]), uplink["error"]


def test_tls_never_falls_back_to_plain_text(site):
    for name, tap in zip(("mqtt-no-tls", "nats-no-tls"), site.taps, strict=True):
        settled(site.daemon, name)
        assert tap.connections
        assert not re.search(rb"s3cret|CONNECT|MQTT", b"".join(tap.sent))


def test_no_secret_reaches_the_status_or_the_log(site):
    for name in [*ADMITTED, *KEPT_OUT]:
        settled(site.daemon, name)
    shown = json.dumps(site.daemon.status()) + site.daemon.get("/metrics").text + site.daemon.log
    assert not re.search(r"s3cret|SUA\w{40}|eyJ\w{20}|PRIVATE KEY|Traceback", shown)


def greeting(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        return connection.recv(4096).decode()


def test_a_learned_node_must_hold_the_configured_name(start, run, plc, tmp_path):
    authority, seed = Authority(tmp_path, "ours"), unused_port()

    def node(host, port):
        cluster = f'cluster {{ name: c, listen: 127.0.0.1:{port}, routes: ["nats://127.0.0.1:{seed}"] }}'
        return start(NatsServer(tmp_path, f"{cluster}\n{authority.server_config(NatsServer, host)}"))

    first = node("localhost", seed)
    uplink = {"id": "u", "url": f"tls://localhost:{first.port}", "ca_file": authority.file}
    daemon = run(plant.gateway(plant.tcp_channel(plc.port), uplinks=[uplink]))
    daemon.wait_for_uplinks()
    # They join later, because only what the server says inside TLS is believed.
    second, impostor = node("localhost", unused_port()), node("127.0.0.1", unused_port())
    wait_until(lambda: all(str(n.port) in greeting(first) for n in (second, impostor)), "the cluster")
    sent = uplinks_of(daemon)["u"]["outbox"]["sent"]
    wait_until(lambda: uplinks_of(daemon)["u"]["outbox"]["sent"] > sent + 3, "the news to arrive")
    first.kill()
    wait_until(lambda: f"connected to tls://127.0.0.1:{second.port}" in daemon.log, "the second node")
    second.kill()
    wait_until(lambda: "mismatch" in uplinks_of(daemon)["u"]["error"], "the refusal")
    assert f"connected to tls://127.0.0.1:{impostor.port}" not in daemon.log


def test_topics_that_mosquitto_denies_hold_up_no_others(start, run, plc, tmp_path):
    denied = f"edgeCore/data/{plant.AGENT}/secret", f"$edgeos/heartbeat/{plant.AGENT}"
    rules = "topic readwrite #\ntopic readwrite $edgeos/#\n" + "".join(f"topic deny {t}\n" for t in denied)
    broker = start(Mosquitto(tmp_path, f"acl_file {written(tmp_path / 'acl', rules)}"))
    edgeos = broker.client("edgeCore/data/#")
    channel = plant.tcp_channel(plc.port, devices=[plant.device("secret"), plant.device("meter")])
    daemon = run(plant.gateway(channel, uplinks=[plant.uplink(broker)]))
    wait_until(lambda: len({m["body"]["timestamp"] for m in edgeos.on(plant.METER_DATA)}) > 20, "data")
    assert {heard.topic for heard in edgeos.heard} == {plant.METER_DATA}
    # Some versions discard in silence, and the others hang up.
    if uplinks_of(daemon)["mqtt"]["connects"] > 1:
        wait_until(lambda: uplinks_of(daemon)["mqtt"]["outbox"]["dropped"] > 20, "the count")
        assert all(topic in uplinks_of(daemon)["mqtt"]["problem"] for topic in denied)


def test_what_nats_denies_is_counted_as_dropped_and_reported(start, run, plc, tmp_path):
    denied = f"edgeCore.data.{plant.AGENT}.secret"
    user = f'{{ user: gw, password: pw, permissions: {{ publish: {{ deny: ["{denied}"] }} }} }}'
    broker = start(NatsServer(tmp_path, f"authorization {{ users: [{user}] }}"))
    edgeos = broker.client("edgeCore/data/#", username="gw", password="pw")
    channel = plant.tcp_channel(plc.port, devices=[plant.device("secret"), plant.device("meter")])
    daemon = run(plant.gateway(channel, uplinks=[plant.uplink(broker, username="gw", password="pw")]))
    wait_until(lambda: uplinks_of(daemon)["nats"]["outbox"]["dropped"] > 5, "the count")
    assert edgeos.wait_for(plant.METER_DATA)
    uplink = uplinks_of(daemon)["nats"]
    assert denied in uplink["outbox"]["error"]
    assert denied.lower() in uplink["problem"]
    assert uplink["connects"] == 1
