"""Puts the EdgeOS model on real brokers."""

import secrets
import threading
from types import SimpleNamespace

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.subscribeoptions import SubscribeOptions

from tests.support.brokers import NatsClient
from tests.support.waiting import PATIENCE

_TO_SUBJECT = str.maketrans("/+#", ".*>")


class MqttLink:
    """MQTT 5, whose subscriber can see the QoS and the retain flag that the publisher gave."""

    def __init__(self, edgeos, port):
        answered = threading.Semaphore(0)
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        client.max_inflight_messages_set(0)
        client.on_connect = client.on_subscribe = lambda *_: answered.release()
        client.on_message = lambda _, __, m: edgeos.hear(m.topic, m.payload, m.qos, bool(m.retain))
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert answered.acquire(timeout=PATIENCE)
        options = SubscribeOptions(qos=2, noLocal=True, retainAsPublished=True)
        client.subscribe([(topic, options) for topic in edgeos.subscriptions])
        assert answered.acquire(timeout=PATIENCE)

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(PATIENCE)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


class NatsLink(NatsClient):
    """With `slash`, an older EdgeOS, which takes an EAN topic as the subject just as it is."""

    def __init__(self, edgeos, port, slash=False):
        super().__init__(port)
        self._slash = slash
        self.heard = SimpleNamespace(append=lambda message: edgeos.hear(*message))
        for topic in edgeos.subscriptions:
            self._send(f"SUB {self._subject(topic)} {secrets.token_hex(4)}\r\n".encode())
        self.subscribe("barrier")

    def publish(self, topic, payload):
        self._send(f"PUB {self._subject(topic)} {len(payload)}\r\n".encode() + payload + b"\r\n")

    def _subject(self, topic):
        return topic if self._slash and topic.startswith("$edgeos/") else topic.translate(_TO_SUBJECT)
