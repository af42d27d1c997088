"""A TCP proxy on loopback that misbehaves on request, and records what its clients send."""

import select
import socket
import threading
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
            while True:
                for source in select.select([client, server], [], [])[0]:
                    self._flowing.wait()
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client:
                        self._pass_request(data, server)
                    elif not self._swallowing_replies:
                        client.sendall(data)

    def _pass_request(self, data, server):
        if (trigger := self._trigger) and trigger(data):
            self._swallowing_replies = True
        if not self._swallowing_requests:
            server.sendall(data)
        self.sent.append(data)
