"""A blocking client of the gateway's HTTP API."""

import http.client
import json
import ssl
from typing import Any
from urllib.parse import urlsplit

from fieldhand.config.errors import Invalid

DEFAULT_TIMEOUT = 60.0


class HttpClient:
    """`pinned_file` holds the server's own certificate, which is then trusted under any host name."""

    def __init__(self, url: str, token: str, *, ca_file: str = "", pinned_file: str = "") -> None:
        self._url = url
        self._headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}
        parts = urlsplit(url)
        self._prefix = parts.path.rstrip("/")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Invalid(f"{url!r} is not a URL such as http://127.0.0.1:8080")
        if parts.scheme == "http":
            self._connection = http.client.HTTPConnection(parts.netloc)
            return
        context = ssl.create_default_context(cafile=pinned_file or ca_file or None)
        if pinned_file:
            context.check_hostname = False
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self._connection = http.client.HTTPSConnection(parts.netloc, context=context)

    def invoke(
        self,
        capability: str,
        arguments: object = None,
        *,
        invoke_id: str | None = None,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        body = {
            "invoke_id": invoke_id,
            "capability": capability,
            "arguments": arguments,
            "options": {"timeout_sec": timeout},
        }
        return self._call(
            "POST", "/api/capability/invoke", json.dumps(body), DEFAULT_TIMEOUT + (timeout or 0)
        )

    def capabilities(self) -> list[dict[str, Any]]:
        return list(self._call("GET", "/api/capability/list", None, DEFAULT_TIMEOUT)["capabilities"])

    def _call(self, method: str, path: str, body: str | None, timeout: float) -> dict[str, Any]:
        self._connection.timeout = timeout
        try:
            self._connection.request(method, self._prefix + path, body, self._headers)
            reply: dict[str, Any] = json.load(self._connection.getresponse())
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise ConnectionError(f"no answer from a gateway at {self._url}: {error}") from None
        finally:
            self._connection.close()
        if "error" in reply:
            raise ConnectionError(f"{self._url} refused: {reply['error']}")
        return reply
