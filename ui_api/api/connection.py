"""Limits on what a connection may cost before any route sees it, which uvicorn's fast parser does not set."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEAD_BYTES = 64 << 10
HEAD_WITHIN = 10.0
# The parser is fed this much at a time, so that the limit holds however the bytes arrive.
_SLICE = 16 << 10
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class GuardedConnection(HttpToolsProtocol):
    """Whenever no request is being served, the next one's head must arrive within `HEAD_WITHIN`."""

    # Since the last byte of a body: heads, but also trailers and blank lines.
    _head_bytes = 0
    _timer: asyncio.TimerHandle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _SLICE):
            if self.transport.is_closing():
                return
            piece = data[start : start + _SLICE]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes > MOST_HEAD_BYTES and not self.transport.is_closing():
                self.transport.write(_TOO_LARGE)
                self.transport.close()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._timer.cancel()
        super().on_headers_complete()

    def handle_websocket_upgrade(self) -> None:
        self._timer.cancel()
        super().handle_websocket_upgrade()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._await_head()
        super().on_response_complete()

    def _await_head(self) -> None:
        self._timer = self.loop.call_later(HEAD_WITHIN, self.transport.close)


def open_websocket(**arguments: Any) -> asyncio.Protocol:
    """Imports the library only for a gateway on which someone opens one."""
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**arguments)
