"""Chooses which node of a broker to try next, how long to give it, and how long to wait between tries."""

import asyncio

from fieldhand.config.gateway import BrokerAddress, Uplink
from fieldhand.protocols.ean.aversions import Aversions
from fieldhand.protocols.ean.broker import Broker, new_broker

FIRST_RETRY, LONGEST_RETRY = 0.05, 0.4
# A broker that has said no will say it again, and may count the attempts.
RETRY_AFTER_REFUSAL = 5.0
# A link known to be quick is given up early, so that a broker's return is noticed at once.
QUICK_CONNECT, PATIENT_CONNECT = 1.2, 15.0
# It may have become slow, though, so one attempt in this time is patient.
PATIENT_EVERY = 120.0
STEADY_AFTER = 10.0


class Connector:
    def __init__(self, settings: Uplink) -> None:
        self._settings = settings
        self._time = asyncio.get_running_loop().time
        self._nodes: list[BrokerAddress] = settings.addresses
        self._discovered: list[BrokerAddress] = []
        self._attempts = 0
        self._began = self._wait = 0.0
        self._usual: float | None = None
        self._allowed = QUICK_CONNECT
        self._patient_at = self._time() + PATIENT_EVERY
        self._most_qos = 2
        self._aversions = Aversions()

    def next_attempt(self) -> tuple[Broker, float]:
        """A broker that is not open yet, and the time to allow for connecting."""
        nodes = list(dict.fromkeys(self._nodes + self._discovered))
        broker = new_broker(self._settings, nodes[self._attempts % len(nodes)])
        broker.most_qos, broker.aversions = self._most_qos, self._aversions
        self._attempts += 1
        self._began = self._time()
        if self._usual is None:  # nothing is known of the link, so each attempt gets more time
            self._allowed = min(2 * self._allowed, PATIENT_CONNECT)
        elif self._began > self._patient_at:
            self._allowed, self._patient_at = PATIENT_CONNECT, self._began + PATIENT_EVERY
        else:
            self._allowed = min(max(QUICK_CONNECT, 3 * self._usual), PATIENT_CONNECT)
        return broker, self._allowed

    def connected(self) -> None:
        # An attempt that waited for a frozen broker says little about the link, so the estimate rises slowly.
        took = self._time() - self._began
        self._usual = (
            took
            if self._usual is None or self._allowed == PATIENT_CONNECT
            else min(took, 2 * self._usual + 0.01)
        )

    def pause_after(self, broker: Broker, *, was_connected: bool) -> float:
        self._most_qos = broker.most_qos
        if was_connected:
            self._discovered = broker.cluster() or self._discovered
            self._patient_at = self._time() + PATIENT_EVERY
        elif broker.has_answered and self._time() - self._began >= self._allowed:
            self._usual = None  # the link works, and has become slower
        steady = was_connected and self._time() - self._began > STEADY_AFTER
        self._wait = FIRST_RETRY if steady else min(max(2 * self._wait, FIRST_RETRY), LONGEST_RETRY)
        return RETRY_AFTER_REFUSAL if broker.refused else self._wait
