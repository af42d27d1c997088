"""The exchanges of every master with one server, from a mirrored interface."""

from ipaddress import ip_address

from fieldhand.config.gateway import join_host
from fieldhand.protocols.modbus.listening.tap import SETTLED_AFTER, Tap
from fieldhand.protocols.modbus.settings import NetworkSettings, RtuOverTcpSettings
from fieldhand.protocols.modbus.sniffing.pairing import Counts, Exchange
from fieldhand.protocols.modbus.sniffing.rtu import RtuSniffer
from fieldhand.protocols.modbus.sniffing.sniffer import Sniffer
from fieldhand.protocols.modbus.sniffing.tcp import TcpSniffer
from fieldhand.protocols.tapping.layers import ACK, ETHERNET, FIN, SYN, TCP, Endpoint, dissect, endpoints
from fieldhand.protocols.tapping.listeners import InterfaceListener, Listener
from fieldhand.protocols.tapping.reassembly import Reassembler

_MOST_CONNECTIONS = 64


class _Connection:
    """Side 1 is the master's."""

    def __init__(self, sniffer: Sniffer, opening: int | None) -> None:
        self.sniffer, self.opening = sniffer, opening
        self.reassembler = Reassembler(self)
        self.heard_at = 0.0
        self._done: list[Exchange] = []

    def data(self, time: float, side: int, chunk: bytes) -> None:
        self._done += self.sniffer.feed(time, chunk, bool(side))

    def gap(self, side: int) -> None:
        self.sniffer.gap(bool(side))

    def take(self) -> list[Exchange]:
        done, self._done = self._done, []
        return done


class MirrorTap(Tap):
    noise_hint = "check the protocol, and that both directions are mirrored"
    keeps_times = True

    def __init__(self, settings: NetworkSettings) -> None:
        self._interface, self._is_rtu = settings.interface, isinstance(settings, RtuOverTcpSettings)
        self._server = Endpoint(ip_address(settings.host).packed, settings.port or 0)
        self.name = f"{settings.interface} for {join_host(settings.host, self._server.port)}"
        self._link = ETHERNET
        self._connections: dict[Endpoint, _Connection] = {}

    def open(self) -> Listener:
        try:
            listener = InterfaceListener(self._interface)
        except PermissionError:
            raise OSError(
                f"listening on {self._interface} needs the CAP_NET_RAW capability; "
                "under systemd, install the drop-in listen.conf"
            ) from None
        listener.narrow_to(self._server)
        self._link = listener.link
        return listener

    def feed(self, at: float, heard: bytes) -> list[Exchange]:
        segment = dissect(self._link, heard)
        if isinstance(segment, int):
            return []
        transport, key, sequence, acknowledged, flags, payload, missing = segment
        if transport != TCP or not (payload or missing or flags & (SYN | FIN)):
            return []
        sender, receiver = endpoints(key)
        if self._server not in (sender, receiver):
            return []
        side = int(receiver == self._server)
        master = sender if side else receiver
        connection = self._connections.get(master)
        if connection is None or (flags & SYN and side and connection.opening != sequence):
            connection = self._begin(master, sequence if flags & SYN and side else None)
        if flags & FIN:
            connection.reassembler.close(side, sequence + len(payload) + missing)
        if payload or missing:
            connection.heard_at = at
            connection.reassembler.add(
                at, side, sequence, acknowledged if flags & ACK else None, payload, missing
            )
        elif flags & SYN and not connection.heard_at:
            connection.reassembler.open(side, sequence)
        return connection.take()

    def settle(self, now: float) -> list[Exchange]:
        done = []
        for connection in self._connections.values():
            if now - connection.heard_at >= SETTLED_AFTER:
                connection.reassembler.flush()
                done += connection.take()
        return done

    def forget(self) -> None:
        self._connections.clear()

    def counts(self) -> list[Counts]:
        return [connection.sniffer.counts for connection in self._connections.values()]

    def _begin(self, master: Endpoint, opening: int | None) -> _Connection:
        connections = self._connections
        if len(connections) >= _MOST_CONNECTIONS:
            del connections[min(connections, key=lambda other: connections[other].heard_at)]
        connections[master] = _Connection(RtuSniffer(lossy=False) if self._is_rtu else TcpSniffer(), opening)
        return connections[master]
