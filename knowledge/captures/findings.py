"""What has been found of each protocol in a capture, and the verdict on the whole."""

from collections import defaultdict

from msgspec import Struct, field, structs

from fieldhand.knowledge.captures import identification, signatures
from fieldhand.protocols.modbus.sniffing.pairing import Counts
from fieldhand.protocols.tally import Tally
from fieldhand.protocols.traffic import Traffic

UNKNOWN = "unknown"
MOST_ENDPOINTS = 4096


class Share(Struct):
    """One protocol's part of a capture."""

    packets: int = 0
    # None for a protocol that is only named.
    counts: Counts | None = None
    # How sure the name of such a protocol is.
    certainty: float = identification.SURE
    customary_port: bool = False
    gaps: int = 0
    servers: set[str] = field(default_factory=set)
    masters: set[str] = field(default_factory=set)

    def add_counts(self, counts: Counts) -> None:
        before = structs.astuple(self.counts or Counts())
        self.counts = Counts(*map(sum, zip(before, structs.astuple(counts), strict=True)))


class Findings:
    def __init__(self) -> None:
        self.tally = Tally()
        self.shares: defaultdict[str, Share] = defaultdict(Share)
        self.warnings: list[str] = []
        self.has_times = True

    def traffic(self, stated: str | None) -> Traffic:
        """`stated` is the protocol that the user named."""
        names = [name for name, share in self.shares.items() if share.packets]
        names.sort(key=self._rank, reverse=True)
        protocol = stated if stated in names else names[0] if names else UNKNOWN
        decoded = [share for share in self.shares.values() if share.counts]
        main = self.shares.get(protocol, Share())
        listed = decoded if main.counts else [main]
        traffic = Traffic(
            protocol,
            1.0 if protocol == stated else self._confidence(protocol, main),
            has_times=self.has_times,
            servers=sorted({server for share in listed for server in share.servers}),
            masters=sorted({master for share in listed for master in share.masters}),
            other_protocols=[name for name in names if name not in (protocol, UNKNOWN)],
            warnings=list(self.warnings),
        )
        self.tally.fill(traffic)
        if protocol != UNKNOWN and not main.counts:
            traffic.warnings.append(f"{protocol} is recognised, but not decoded")
        traffic.warnings += _losses(decoded)
        return traffic

    def _rank(self, name: str) -> tuple[bool, int]:
        """A plant's traffic comes before the office's, however much of that there is."""
        share = self.shares[name]
        industrial = self._confidence(name, share) > 0.5 if share.counts else name in signatures.INDUSTRIAL
        return industrial, share.packets

    def _confidence(self, name: str, share: Share) -> float:
        if not share.counts:
            return 0.0 if name == UNKNOWN else share.certainty
        exchanges = min(self.tally.exchanges, share.counts.frames // 2)
        return identification.confidence(name, share.counts, exchanges, customary_port=share.customary_port)


def _losses(shares: list[Share]) -> list[str]:
    counts = [share.counts for share in shares if share.counts]
    amounts = {
        "gaps where the capture missed packets or cut them short": sum(share.gaps for share in shares),
        "replies left out because they could belong to another request": sum(one.doubtful for one in counts),
        "replies left out because no request for them was seen": sum(one.unasked for one in counts),
        "bytes that are part of no sound frame": sum(one.stray_bytes for one in counts),
    }
    return [f"{what}: {amount:,}" for what, amount in amounts.items() if amount]
