"""Works out from its first segments which Modbus a conversation speaks, and who the master is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fieldhand.protocols.modbus.sniffing.pairing import Counts
from fieldhand.protocols.modbus.sniffing.rtu import RtuSniffer
from fieldhand.protocols.modbus.sniffing.sniffer import Sniffer
from fieldhand.protocols.modbus.sniffing.tcp import TcpSniffer
from fieldhand.protocols.tapping.layers import TCP, UDP

SERIAL = "modbus-rtu"
_CUSTOMARY_PORT = 502
SURE = 0.99
# A time, a side and what it sent; no bytes stand for a gap.
Event = tuple[float, int, bytes]


class Decoder(NamedTuple):
    protocol: str
    transport: int
    sniffer: Callable[[], Sniffer]


DECODERS = (
    Decoder("modbus-tcp", TCP, TcpSniffer),
    Decoder("modbus-rtu-over-tcp", TCP, lambda: RtuSniffer(lossy=False)),
    Decoder("modbus-udp", UDP, TcpSniffer),
    Decoder("modbus-rtu-over-udp", UDP, RtuSniffer),
)


class Verdict(NamedTuple):
    decoder: Decoder
    master_side: int
    # Whether a request was seen with its reply, which settles the matter for the server's other connections.
    proven: bool


def identify(events: Sequence[Event], decoders: Sequence[Decoder], ports: tuple[int, int]) -> Verdict | None:
    """Tries each decoder with either side as the master, and takes the one that explains the most."""
    # A single write's reply is a copy of it, so the sides can tie. Servers have the lower port.
    sides = (0, 1) if ports[1] == _CUSTOMARY_PORT or _CUSTOMARY_PORT != ports[0] > ports[1] else (1, 0)
    size = sum(len(chunk) for _, _, chunk in events)
    for decoder in decoders:
        scores = {side: _trial(events, decoder, side) for side in sides}
        side = max(sides, key=lambda side: scores[side][:2])
        frames, answered, stray_bytes = scores[side]
        if answered or (frames and stray_bytes <= size / 2):
            return Verdict(decoder, side, answered > 0)
    return None


def _trial(events: Sequence[Event], decoder: Decoder, master_side: int) -> tuple[int, int, int]:
    sniffer = decoder.sniffer()
    exchanges = []
    for time, side, chunk in events:
        if chunk:
            exchanges += sniffer.feed(time, chunk, side == master_side)
        else:
            sniffer.gap(side == master_side)
    exchanges += sniffer.finish()
    # Replies to other requests than those seen show that the sides are swapped.
    frames = sniffer.counts.frames - sniffer.counts.unasked / 2
    return round(2 * frames), sum(one.reply is not None for one in exchanges), sniffer.counts.stray_bytes


def confidence(protocol: str, counts: Counts, exchanges: int, *, customary_port: bool = False) -> float:
    """Each frame beyond those that chance would give divides the doubt, and each exchange does so again."""
    # A CRC holds by chance once in 65,536 tries, and about one stray byte in five starts a try.
    evidence = counts.frames - counts.stray_bytes / 50_000 + exchanges + 2 * customary_port
    doubt = (0.2 if "rtu" in protocol else 0.5) ** min(max(evidence, 0.0), 50.0)
    return round(min(SURE, 1 - doubt), 2)


def is_customary(port: int) -> bool:
    return port == _CUSTOMARY_PORT
