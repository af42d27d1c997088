"""Real mosquitto and nats-server on loopback, and blocking clients that record what they hear.

Both clients take topics in MQTT's spelling, so that one test serves both brokers.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.support.libmodbus import unused_port
from tests.support.waiting import PATIENCE, wait_until


class Heard(NamedTuple):
    topic: str
    payload: bytes

    @property
    def json(self):
        return json.loads(self.payload)


class _Recorder(AbstractContextManager):
    def __init__(self):
        self.heard = []

    def __exit__(self, *_):
        self.close()

    def on(self, topic):
        """The JSON messages heard so far on exactly this topic."""
        return [message.json for message in list(self.heard) if message.topic == topic]

    def wait_for(self, topic, matches=lambda message: True):
        return wait_until(lambda: next(filter(matches, self.on(topic)), None), f"a message on {topic}")


class MqttClient(_Recorder):
    def __init__(self, port, username=None, password=None):
        super().__init__()
        self._answered = threading.Semaphore(0)
        self._client = client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.max_inflight_messages_set(0)
        client.username_pw_set(username, password)
        client.on_connect = client.on_subscribe = lambda *_: self._answered.release()
        client.on_message = lambda _, __, message: self.heard.append(Heard(message.topic, message.payload))
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert self._answered.acquire(timeout=PATIENCE)

    def subscribe(self, topic):
        self._client.subscribe(topic, qos=1)
        assert self._answered.acquire(timeout=PATIENCE)
        return self

    def publish(self, topic, payload, retain=False):
        return self._client.publish(topic, _as_bytes(payload), qos=1, retain=retain)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


class NatsClient(_Recorder):
    """Speaks the text protocol itself, and so shares no code with the gateway."""

    def __init__(self, port, username=None, password=None):
        super().__init__()
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sending = threading.Lock()
        self._pongs = threading.Semaphore(0)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        login = {"user": username, "pass": password} if username else {}
        self._send(f"CONNECT {json.dumps({'verbose': False, **login})}\r\n".encode())
        self._inbox = f"_INBOX/{secrets.token_hex(6)}"
        self.subscribe(f"{self._inbox}/+")

    def subscribe(self, topic):
        self._send(f"SUB {_subject(topic)} {secrets.token_hex(4)}\r\nPING\r\n".encode())
        assert self._pongs.acquire(timeout=PATIENCE)
        return self

    def publish(self, topic, payload, reply_to=""):
        payload = _as_bytes(payload)
        self._send(
            f"PUB {_subject(topic)} {_subject(reply_to)} {len(payload)}\r\n".encode() + payload + b"\r\n"
        )

    def request(self, topic, payload):
        """NATS's own request and reply."""
        self.publish(topic, payload, reply_to := f"{self._inbox}/{secrets.token_hex(6)}")
        return self.wait_for(reply_to)

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._socket.close()

    def _send(self, data):
        with self._sending:
            self._socket.sendall(data)

    def _read(self):
        with suppress(OSError), self._socket.makefile("rb") as stream:
            for line in stream:
                match line.decode().split():
                    case ["MSG", subject, *_, size]:
                        self.heard.append(Heard(subject.replace(".", "/"), stream.read(int(size) + 2)[:-2]))
                    case ["PING"]:
                        self._send(b"PONG\r\n")
                    case ["PONG"]:
                        self._pongs.release()


class _Broker(AbstractContextManager):
    """Runs inside `with`. Its port is fixed from the start, and stays the same across restarts."""

    def __init__(self, folder, extra_config="", port=None):
        self.port = port or unused_port()
        self.url = f"{self.scheme}://127.0.0.1:{self.port}"
        self.process = None
        self._clients = []
        self._config_file = Path(folder, f"{self.program}-{self.port}.conf")
        self._config_file.write_text(self.config.format(port=self.port) + extra_config + "\n")
        self.log_file = self._config_file.with_suffix(".log")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        # Debian puts both in /usr/sbin, which is not on an ordinary user's PATH.
        program = shutil.which(self.program, path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, f"{self.program} is not installed; `make test` installs it"
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen([program, "-c", self._config_file], stdout=log, stderr=log)
        wait_until(self._listening, self.program)
        return self

    def kill(self):
        """Also ends the clients that it handed out; what they heard stays readable."""
        if self.process:
            self.process.kill()
            self.process.wait()
        while self._clients:
            self._clients.pop().close()

    def restart(self):
        self.kill()
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def client(self, *topics, **login):
        self._clients.append(client := self.client_class(self.port, **login))
        for topic in topics:
            client.subscribe(topic)
        return client

    def _listening(self):
        assert self.process.poll() is None, self.log_file.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Mosquitto(_Broker):
    program, scheme, client_class = "mosquitto", "mqtt", MqttClient
    # Started by root, it would otherwise become a user who cannot read the test's files.
    config = (
        "user root\nlistener {port} 127.0.0.1\nallow_anonymous true\n"
        "max_queued_messages 0\nset_tcp_nodelay true\n"
    )


class NatsServer(_Broker):
    program, scheme, client_class = "nats-server", "nats", NatsClient
    config = "listen: 127.0.0.1:{port}\n"


def _subject(topic):
    return topic.translate(str.maketrans("/+#", ".*>"))


def _as_bytes(payload):
    return payload if isinstance(payload, bytes) else json.dumps(payload).encode()
