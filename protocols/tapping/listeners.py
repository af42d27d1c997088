"""Hears an interface or a serial port. Neither listener has a way to send."""

import errno
import fcntl
import os
import socket
import struct
import termios
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Protocol

from fieldhand.config.errors import Invalid, quote, suggest
from fieldhand.protocols.tapping import layers
from fieldhand.protocols.tapping.kernel_filter import keep_only

# From Linux's headers; Python does not name them all.
_EVERY_PROTOCOL, _SOL_PACKET, _ADD_MEMBERSHIP, _PROMISCUOUS, _STATISTICS, _TIMESTAMP = 3, 263, 1, 1, 6, 29
_ETHERNET_DEVICE, _LOOPBACK_DEVICE = 1, 772
_TIMEVAL = struct.Struct("@ll")
_RECEIVE_BUFFER = 4 << 20
_MOST_AT_ONCE = 256
_PARITIES = {"N": 0, "E": termios.PARENB, "O": termios.PARENB | termios.PARODD}


class Listener(Protocol):
    # The pcap link type of what it hears.
    link: int

    def fileno(self) -> int:
        """Readable when `read` has something."""

    def read(self) -> list[tuple[float, bytes]]:
        """What has come, with Unix times. Never waits. Raises OSError if the device has gone."""

    def dropped(self) -> int:
        """Frames lost since the last call because they were not read in time."""

    def close(self) -> None: ...


class InterfaceListener:
    """Keeps the frames to or from any of `ports` and any of `hosts` (packed); an empty set allows all."""

    def __init__(self, name: str, ports: Collection[int] = (), hosts: Collection[bytes] = ()) -> None:
        self._ports, self._hosts = frozenset(ports), frozenset(hosts)
        indexes = {name: index for index, name in socket.if_nameindex()}
        if name not in indexes:
            raise Invalid(f"there is no interface {quote(name)}; {suggest(name, indexes)}")
        try:
            # With protocol 0 it hears nothing until it is bound, and so nothing of other interfaces.
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
        except PermissionError:
            raise PermissionError(
                f"{name}: listening on an interface needs root or the CAP_NET_RAW capability; "
                "run this with sudo, or record with tcpdump or Wireshark"
            ) from None
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        self._socket.setsockopt(socket.SOL_SOCKET, _TIMESTAMP, 1)
        self._socket.bind((name, _EVERY_PROTOCOL))
        self._device = self._socket.getsockname()[3]
        self.link = layers.ETHERNET if self._device in (_ETHERNET_DEVICE, _LOOPBACK_DEVICE) else layers.RAW_IP
        if self._device == _ETHERNET_DEVICE:
            # A mirror port's frames are addressed to others.
            membership = struct.pack("iHH8x", indexes[name], _PROMISCUOUS, 0)
            self._socket.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)

    def narrow_to(self, server: layers.Endpoint) -> None:
        keep_only(self._socket, server)

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self) -> list[tuple[float, bytes]]:
        heard = []
        for _ in range(_MOST_AT_ONCE):
            try:
                frame, notes, _, sender = self._socket.recvmsg(
                    layers.LONGEST_FRAME, socket.CMSG_SPACE(_TIMEVAL.size)
                )
            except BlockingIOError:
                break
            # Loopback shows each frame as it leaves and again as it arrives.
            is_copy = self._device == _LOOPBACK_DEVICE and sender[2] == socket.PACKET_OUTGOING
            if not is_copy and self._is_wanted(frame):
                seconds, microseconds = _TIMEVAL.unpack(notes[0][2]) if notes else (time.time(), 0)
                heard.append((seconds + microseconds / 1e6, frame))
        return heard

    def dropped(self) -> int:
        return int(struct.unpack("II", self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 8))[1])

    def close(self) -> None:
        self._socket.close()

    def _is_wanted(self, frame: bytes) -> bool:
        if not (self._ports or self._hosts):
            return True
        if isinstance(segment := layers.dissect(self.link, frame), int):
            return False
        hosts, ports = zip(*layers.endpoints(segment[1]), strict=True)
        filters = (self._hosts, hosts), (self._ports, ports)
        return not any(wanted and wanted.isdisjoint(seen) for wanted, seen in filters)


class SerialListener:
    """pyserial would open the port for writing and set RTS, which can switch a transmitter on."""

    link = layers.FIRST_USER_LINK

    def __init__(
        self,
        device: str,
        baud_rate: int = 9600,
        parity: str = "N",
        stop_bits: int = 1,
        *,
        rts_sends_high: bool = True,
    ) -> None:
        if not baud_rate or not (speed := getattr(termios, f"B{baud_rate}", 0)):
            raise Invalid(f"{baud_rate} is not a standard speed, such as 9600, 19200 or 115200")
        framing = termios.CS8 | _PARITIES[parity] | termios.CSTOPB * (stop_bits == 2)
        self._name, self._descriptor = device, -1
        try:
            self._descriptor = os.open(device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            # Two readers of one port each get some of its bytes.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._set_raw(speed, framing)
            # Linux raises RTS on any opening. A pty has no such pin.
            with suppress(OSError):
                to_receive = termios.TIOCMBIC if rts_sends_high else termios.TIOCMBIS
                fcntl.ioctl(self._descriptor, to_receive, struct.pack("I", termios.TIOCM_RTS))
        except (OSError, termios.error) as error:
            self.close()
            hints = {
                errno.EACCES: "permission denied; add this user to the dialout group",
                errno.EWOULDBLOCK: "another program has it open",
                errno.ENOTTY: "this is not a serial port",
            }
            raise OSError(f"{device}: {hints.get(error.args[0], error.args[1])}") from None

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> list[tuple[float, bytes]]:
        try:
            chunk = os.read(self._descriptor, 4096)
        except BlockingIOError:
            return []
        except OSError:
            chunk = b""
        if not chunk:
            raise OSError(f"{self._name}: the device has gone")
        return [(time.time(), chunk)]

    def dropped(self) -> int:
        return 0

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1

    def _set_raw(self, speed: int, framing: int) -> None:
        """With no echo and no flow control, the terminal driver sends nothing of its own either."""
        _, _, control, _, _, _, characters = termios.tcgetattr(self._descriptor)
        control = control & termios.HUPCL | termios.CREAD | termios.CLOCAL | framing
        characters[termios.VMIN], characters[termios.VTIME] = 1, 0
        termios.tcsetattr(self._descriptor, termios.TCSANOW, [0, 0, control, 0, speed, speed, characters])
        termios.tcflush(self._descriptor, termios.TCIOFLUSH)
