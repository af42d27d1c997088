"""A TCP proxy on loopback that misbehaves on request, and records what its clients send."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import AbstractContextManager, suppress


class Proxy(AbstractContextManager):
    def __init__(self, target_port):
        self._target = "127.0.0.1", target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        # Each chunk that a client sent, delivered or not, and how many clients were let through.
        self.sent = []
        self.connections = 0
        self._open = []
        self.shape()
        self._flowing = threading.Event()
        self.restore()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def restore(self):
        self._refusing = self._swallowing_requests = self._swallowing_replies = False
        self._trigger = None
        self._flowing.set()

    def shape(self, bytes_per_second=None, delay=0.0):
        """Makes each direction slow and long. What does not fit waits, as in a modem's buffer."""
        self._rate, self._delay = bytes_per_second, delay

    def cut(self):
        """Ends every connection, and each new one at once."""
        self._refusing = True
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)
        self._flowing.set()

    def stall(self):
        """Holds all bytes back, to deliver them after `restore`."""
        self._flowing.clear()

    def swallow(self):
        """Loses all bytes, while the connections stay open."""
        self._swallowing_requests = self._swallowing_replies = True

    def swallow_replies(self, after=lambda request: True):
        """Delivers requests, and loses every reply from the first request that `after` matches."""
        self._trigger = after

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client):
        with client, socket.socket() as server, suppress(OSError):
            self._open.append(client)
            if self._refusing:
                return
            server.connect(self._target)
            self.connections += 1
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            lanes = {client: _Lane(lambda data: self._pass_request(data, server))}
            lanes[server] = _Lane(lambda data: self._swallowing_replies or client.sendall(data))
            while True:
                waits = [wait for lane in lanes.values() if (wait := lane.deliver()) is not None]
                for source in select.select([client, server], [], [], min(waits, default=None))[0]:
                    self._flowing.wait()
                    if not (data := source.recv(1 << 16)):
                        return
                    lanes[source].take(data, self._rate, self._delay)

    def _pass_request(self, data, server):
        if (trigger := self._trigger) and trigger(data):
            self._swallowing_replies = True
        if not self._swallowing_requests:
            server.sendall(data)
        self.sent.append(data)


class _Lane:
    """One direction of a connection."""

    def __init__(self, send):
        self._send = send
        self._under_way = deque()
        self._free_at = 0.0

    def take(self, data, rate, delay):
        step = 1400 if rate else len(data)
        for at in range(0, len(data), step):
            packet = data[at : at + step]
            self._free_at = max(self._free_at, time.monotonic()) + (len(packet) / rate if rate else 0)
            self._under_way.append((self._free_at + delay, packet))
        self.deliver()

    def deliver(self):
        """Passes on what is due, and returns the time until the next is."""
        while self._under_way:
            if (wait := self._under_way[0][0] - time.monotonic()) > 0:
                return wait
            self._send(self._under_way.popleft()[1])
        return None
