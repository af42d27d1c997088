"""From a file to its `Traffic`."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from fieldhand.config.errors import Invalid, quote, suggest
from fieldhand.knowledge.captures import containers
from fieldhand.knowledge.captures.content import BLOCK, Content
from fieldhand.knowledge.captures.findings import Findings
from fieldhand.knowledge.captures.identification import DECODERS, SERIAL
from fieldhand.knowledge.captures.layers import NETWORK_LINKS
from fieldhand.knowledge.captures.network import Network
from fieldhand.protocols.traffic import Traffic

PROTOCOLS = (SERIAL, *(decoder.protocol for decoder in DECODERS))
SURE_ENOUGH = 0.7
Progress = Callable[[float], None]


def read_capture(
    source: Path | BinaryIO, protocol: str | None = None, progress: Progress | None = None
) -> Traffic:
    """The traffic of a capture whose protocol is known well enough to build on. Raises `Invalid`."""
    return survey_capture(source, protocol, progress)


def survey_capture(
    source: Path | BinaryIO, protocol: str | None = None, progress: Progress | None = None
) -> Traffic:
    if protocol is not None and protocol not in PROTOCOLS:
        raise Invalid(f"{quote(protocol)} cannot be decoded; {suggest(protocol, PROTOCOLS)}")
    if isinstance(source, Path):
        try:
            with source.open("rb") as file:
                return survey_capture(file, protocol, progress)
        except OSError as error:
            raise Invalid(f"{source}: {error.strerror}") from None
    stream = io.BufferedReader(Content(source, progress), BLOCK)
    head = stream.peek(12)
    if not containers.is_container(head):
        raise Invalid("this is not a pcap or pcapng file")
    findings = Findings()
    network = Network(findings, [one for one in DECODERS if protocol in (None, one.protocol)])
    try:
        for time, link, frame in containers.packets(stream, head):
            if link in NETWORK_LINKS:
                network.add(time, link, frame)
    except containers.Broken as error:
        findings.warnings.append(f"the file {error}")
    network.finish()
    return findings.traffic(protocol)
