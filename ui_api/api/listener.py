"""The HTTP server's socket. It is bound before anything starts, so that a taken port is a clean error."""

import asyncio
import socket
import ssl
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from fieldhand.config.errors import Invalid
from fieldhand.config.gateway import Http, join_host

if TYPE_CHECKING:
    import uvicorn

MOST_CONNECTIONS = 512
FINISH_REQUESTS_WITHIN = 3
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Listener:
    def __init__(self, settings: Http) -> None:
        self.settings = settings
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if settings.cert_file else None
        self.renew_certificate()
        try:
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            self._socket = socket.create_server((settings.host, settings.port), family=family)
        except (OSError, UnicodeError, TypeError) as error:
            place = join_host(settings.host, settings.port)
            raise Invalid(f"http: cannot listen on {place} ({error}); choose another host or port") from None
        place = join_host(_OWN_ADDRESS.get(settings.host, settings.host), self._socket.getsockname()[1])
        self.url = f"{'https' if self._tls else 'http'}://{place}"
        self._server: uvicorn.Server
        self._serving: asyncio.Task[None]

    def renew_certificate(self) -> None:
        if self._tls:
            try:
                # On a spare context first, because a failed load leaves a context half changed.
                for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._tls):
                    context.load_cert_chain(self.settings.cert_file, self.settings.key_file, password="")
            except OSError as error:
                raise Invalid(
                    f"http: cert_file and key_file must be a matching, unencrypted PEM pair ({error})"
                ) from None

    async def serve(self, app: Any) -> None:
        import uvicorn

        from fieldhand.ui_api.api.connection import GuardedConnection

        config = uvicorn.Config(
            app,
            http=GuardedConnection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=FINISH_REQUESTS_WITHIN,
        )
        config.load()
        config.ssl = self._tls
        self._server = uvicorn.Server(config)
        self._server.capture_signals = nullcontext  # type: ignore[assignment, method-assign]
        self._serving = asyncio.create_task(self._server.serve([self._socket]))

    async def stop(self) -> None:
        self._server.should_exit = True
        await self._serving
