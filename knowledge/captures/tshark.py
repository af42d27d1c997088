"""Asks Wireshark's dissectors, where they are installed, to name what our rules could not."""

import asyncio
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fieldhand.knowledge.captures.containers import PcapWriter
from fieldhand.knowledge.captures.findings import UNKNOWN, Findings
from fieldhand.knowledge.captures.network import Unnamed
from fieldhand.protocols.extras import MissingExtra, needs_extra

_PATIENCE = 15.0
# tshark goes largely by port numbers.
_CERTAINTY = 0.8
_NO_NAMES = ("", "data", "_ws.malformed", "_ws.short")


def name_unknown(unnamed: list[Unnamed], findings: Findings) -> None:
    if not shutil.which("tshark"):
        findings.warnings.append(
            "some traffic is of no known protocol; with tshark installed it may be named"
        )
        return
    unnamed = [one for one in unnamed if one.link == unnamed[0].link]
    try:
        # pyshark needs an event loop of its own, and the caller may be running one.
        with ThreadPoolExecutor(1) as pool:
            stacks = pool.submit(_protocol_stacks, unnamed).result()
    except (MissingExtra, OSError) as error:
        findings.warnings.append(str(error))
        return
    names = {
        one.conversation: name for one, stack in zip(unnamed, stacks, strict=False) if (name := _top(stack))
    }
    for conversation, name in names.items():
        if name not in findings.shares:
            findings.shares[name].certainty = _CERTAINTY
        findings.shares[name].packets += conversation.packets
        findings.shares[UNKNOWN].packets -= conversation.packets


def _top(stack: str) -> str:
    """What TCP or UDP carries, in a list such as eth:ethertype:ip:tcp:dnp3."""
    name = stack.replace(":udp:", ":tcp:").partition(":tcp:")[2].partition(":")[0]
    return "" if name in _NO_NAMES else name


def _protocol_stacks(unnamed: list[Unnamed]) -> list[str]:
    with needs_extra("tshark", "naming other protocols"):
        import pyshark
        from pyshark.capture.capture import TSharkCrashException
        from pyshark.tshark.tshark import TSharkNotFoundException

    stacks: list[str] = []

    async def dissect(path: Path) -> None:
        def note(packet: Any) -> None:
            stacks.append(str(packet.frame_info.protocols))

        # -n, because looking a name up would send a capture's addresses to a name server.
        capture = pyshark.FileCapture(path, eventloop=asyncio.get_running_loop(), custom_parameters=["-n"])
        try:
            await asyncio.wait_for(capture.packets_from_tshark(note, close_tshark=False), _PATIENCE)
        finally:
            await capture.close_async()

    with tempfile.NamedTemporaryFile(suffix=".pcap") as file:
        writer = PcapWriter(file.file, unnamed[0].link)
        for number, one in enumerate(unnamed):
            writer.write(number, one.frame)
        file.flush()
        try:
            asyncio.run(dissect(Path(file.name)))
        except (TimeoutError, TSharkCrashException, TSharkNotFoundException) as error:
            raise OSError(f"tshark could not name the other protocols ({type(error).__name__})") from None
    return stacks
