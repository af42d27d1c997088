"""The bytes of one serial line, from a log, a dump or a pcap, into findings."""

import re

from fieldhand.knowledge.captures.findings import UNKNOWN, Findings
from fieldhand.knowledge.captures.identification import SERIAL
from fieldhand.protocols.modbus.framing import rtu_frame
from fieldhand.protocols.modbus.sniffing.pairing import Exchange
from fieldhand.protocols.modbus.sniffing.recording import Recorder, range_read
from fieldhand.protocols.modbus.sniffing.rota import before_skipped_turns
from fieldhand.protocols.modbus.sniffing.rtu import RtuSniffer

_EXCHANGES_TO_LEARN_A_ROTA = 4096
# Unit, function and byte count; the registers; the CRC.
_MASKED_REPLY = re.compile(r"[0-9a-f]{2}0[34]([0-9a-f]{2})((?:.{4})+).{4}")
_LEGIBLE_REGISTERS = re.compile(r"(?:[0-9a-f]{4} )+")
_MASK = re.compile("[^0-9a-f]")


class SerialLine:
    def __init__(self, findings: Findings, *, timed: bool) -> None:
        self._findings, self._timed = findings, timed
        self._sniffer = RtuSniffer()
        self._recorder = Recorder(findings.tally, SERIAL)
        self._exchanges: list[Exchange] = []
        self._order = self._masked = 0

    def feed(self, time: float, chunk: bytes) -> None:
        self._collect(self._sniffer.feed(time, chunk))

    def feed_masked(self, time: float, digits: str) -> None:
        """Takes hex in which someone has blanked digits out, as people do with a serial number.

        No CRC can vouch for it. If it has just the length that its header states, and would be paired were
        it sound, the registers that can be read are kept.
        """
        self._collect(self._sniffer.pause())
        frame = bytes.fromhex(_MASK.sub("0", digits))
        reply = _MASKED_REPLY.fullmatch(digits)
        if reply and 2 * int(reply[1], 16) == len(reply[2]):
            frame = rtu_frame(frame[0], frame[1:-2])
        exchanges = self._sniffer.feed(time, frame) + self._sniffer.pause()
        self._collect(exchanges, record=False)
        for exchange in exchanges:
            if exchange.reply and reply:
                self._keep_legible(exchange, reply[2])
            exchange.reply = None

    def finish(self) -> None:
        self._collect(self._sniffer.finish())
        self._record()
        counts, findings = self._sniffer.counts, self._findings
        if not counts.frames:
            if counts.stray_bytes:
                findings.shares[UNKNOWN].packets += 1
            return
        findings.has_times = self._timed
        findings.shares[SERIAL].packets += counts.frames
        findings.shares[SERIAL].add_counts(counts)
        for unit in self._sniffer.units:
            findings.tally.heard(self._recorder.source(unit))
        if self._masked:
            findings.warnings.append(
                f"replies with masked digits, whose other registers are used with no CRC: {self._masked:,}"
            )

    def _collect(self, exchanges: list[Exchange], *, record: bool = True) -> None:
        if not self._timed:
            for exchange in exchanges:
                exchange.time = self._order = self._order + 1
        self._exchanges += exchanges
        if record and len(self._exchanges) >= _EXCHANGES_TO_LEARN_A_ROTA:
            self._record()

    def _record(self) -> None:
        for exchange in before_skipped_turns(self._exchanges):
            exchange.reply = None
            self._sniffer.counts.doubtful += 1
        self._recorder.record(self._exchanges)
        self._exchanges = []

    def _keep_legible(self, exchange: Exchange, digits: str) -> None:
        read = range_read(exchange.request)
        if not read:
            return
        self._masked += 1
        tally, source = self._findings.tally, self._recorder.source(exchange.unit)
        registers = "".join(f"{digits[at : at + 4]} " for at in range(0, len(digits), 4))
        for run in _LEGIBLE_REGISTERS.finditer(registers):
            if polled := tally.polled(source, read[0], read[1] + run.start() // 5, len(run[0]) // 5):
                tally.sample(polled, exchange.time, bytes.fromhex(run[0]))
