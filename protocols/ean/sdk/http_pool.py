"""HTTP/1.1 to one server, with h11 on asyncio's streams. It knows no proxy, redirect or retry.

Importing a full client such as httpx would take longer than all the rest of `fieldhand read`.
"""

import asyncio
import ssl
import time
from typing import NamedTuple
from urllib.parse import SplitResult

import h11

from fieldhand.protocols.ean.sdk.errors import CannotConnect, NoReply
from fieldhand.protocols.ean.sdk.results import MOST_REPLY_BYTES
from fieldhand.protocols.ean.sdk.transport import CONNECT_WITHIN

# Well short of the server's 5 s, or a request could cross its hanging up, and its outcome be unknown.
REUSE_WITHIN = 2.0
MOST_IDLE = 8
_READ_BYTES = 1 << 20


class _Link(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    http: h11.Connection


class HttpPool:
    def __init__(self, url: SplitResult, headers: dict[str, str], tls: ssl.SSLContext | None) -> None:
        self._url = url
        self._headers = [("Host", url.netloc), ("Content-Type", "application/json"), *headers.items()]
        self._tls = tls
        self.host, self.port = url.hostname, url.port or (443 if tls else 80)
        self._idle: list[tuple[float, _Link]] = []

    async def request(self, method: str, path: str, body: bytes, within: float) -> tuple[int, bytes]:
        headers = [*self._headers, ("Content-Length", str(len(body)))]
        head = h11.Request(method=method, target=path, headers=headers)
        link, reusable = self._reuse() or await self._connect(), False
        try:
            # Not drained: a server may refuse a large body before it has taken it.
            parts = head, h11.Data(body), h11.EndOfMessage()
            link.writer.write(b"".join([link.http.send(part) or b"" for part in parts]))
            async with asyncio.timeout(within):
                answer = await self._answer(link)
            reusable = link.http.our_state is h11.DONE and not link.writer.transport.get_write_buffer_size()
            return answer
        except (OSError, h11.ProtocolError) as error:
            why = f" within {within:g} s" if isinstance(error, TimeoutError) else f" ({error})"
            raise NoReply(f"no answer from {self._url.geturl()}{why}") from None
        finally:
            if reusable and len(self._idle) < MOST_IDLE:
                link.http.start_next_cycle()
                self._idle.append((time.monotonic(), link))
            else:
                link.writer.transport.abort()

    def close(self) -> None:
        for _, link in self._idle:
            link.writer.transport.abort()
        self._idle.clear()

    def _reuse(self) -> _Link | None:
        while self._idle:
            since, link = self._idle.pop()
            if time.monotonic() - since < REUSE_WITHIN and not (
                link.reader.at_eof() or link.writer.is_closing()
            ):
                return link
            link.writer.transport.abort()
        return None

    async def _connect(self) -> _Link:
        try:
            async with asyncio.timeout(CONNECT_WITHIN):
                streams = await asyncio.open_connection(
                    self.host, self.port, ssl=self._tls, limit=_READ_BYTES
                )
        except OSError as error:
            raise self.unreachable(error) from None
        return _Link(*streams, h11.Connection(h11.CLIENT))

    def unreachable(self, error: Exception) -> CannotConnect:
        return CannotConnect(f"cannot reach a gateway at {self._url.geturl()}: {str(error) or repr(error)}")

    @staticmethod
    async def _answer(link: _Link) -> tuple[int, bytes]:
        status, size, chunks = 0, 0, []
        while not isinstance(event := link.http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                chunks.append(event.data)
                if (size := size + len(event.data)) > MOST_REPLY_BYTES:
                    raise ConnectionError(f"the reply is over {MOST_REPLY_BYTES >> 20} MB")
            elif not isinstance(event, h11.InformationalResponse):
                if not (data := await link.reader.read(_READ_BYTES)) and not status:
                    raise ConnectionError("it hung up")
                link.http.receive_data(data)
        return status, b"".join(chunks)
