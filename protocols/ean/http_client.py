"""A blocking client of the gateway's HTTP API."""

import http.client
import json
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from fieldhand.config.errors import Invalid

DEFAULT_TIMEOUT = 60.0
CONNECT_WITHIN = 10.0
_CALLERS_MISTAKES = (401, 413)


class HttpClient:
    """`pinned_file` holds the server's own certificate, which is then trusted under any host name."""

    def __init__(self, url: str, token: str, *, ca_file: str = "", pinned_file: str = "") -> None:
        self._url = url = url.strip()
        parts, token = _split(url), token.strip()
        if not (token.isascii() and token.isprintable()):
            raise Invalid("the token must be one line of ASCII, as in the daemon's admin.token")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._prefix = parts.path.rstrip("/")
        self._connection = (
            http.client.HTTPSConnection(parts.netloc, context=_tls_context(ca_file, pinned_file))
            if parts.scheme == "https"
            else http.client.HTTPConnection(parts.netloc)
        )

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
        return self._call("POST", "invoke", json.dumps(body), "result", DEFAULT_TIMEOUT + (timeout or 0))

    def capabilities(self) -> list[dict[str, Any]]:
        return list(self._call("GET", "list", None, "capabilities", DEFAULT_TIMEOUT)["capabilities"])

    def _call(
        self, method: str, route: str, body: str | None, expected: str, timeout: float
    ) -> dict[str, Any]:
        """`expected` is a field by which a gateway's reply is told from another server's."""
        self._connect(timeout)
        try:
            self._connection.request(method, f"{self._prefix}/api/capability/{route}", body, self._headers)
            response = self._connection.getresponse()
            reply = _json_object(response.read())
        except (OSError, http.client.HTTPException) as error:
            raise ConnectionError(
                f"no answer from {self._url} ({error!r}); the call may have taken effect"
            ) from None
        finally:
            self._connection.close()
        if expected in reply:
            return reply
        if "error_code" in reply and "error" in reply:
            kind = Invalid if response.status in _CALLERS_MISTAKES else ConnectionError
            raise kind(f"{self._url} refused: {reply['error']}")
        raise ConnectionError(f"{self._url} is overloaded, or no gateway: it answers HTTP {response.status}")

    def _connect(self, timeout: float) -> None:
        self._connection.timeout = CONNECT_WITHIN
        try:
            self._connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise ConnectionError(
                f"the certificate of {self._url} is not trusted ({error.verify_message}); "
                "FIELDHAND_CA_FILE names the authority to trust"
            ) from None
        except OSError as error:
            raise ConnectionError(f"cannot reach a gateway at {self._url}: {error}") from None
        self._connection.sock.settimeout(timeout)


def _split(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
        if (
            plain
            and parts.scheme in ("http", "https")
            and (parts.hostname or "").encode("idna")
            and parts.port != 0
        ):
            return parts
    # It may hold a password, so it is not repeated.
    raise Invalid("the gateway's URL must look like http://127.0.0.1:8080 or https://gateway:8443")


def _tls_context(ca_file: str, pinned_file: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=pinned_file or ca_file or None)
    except OSError as error:
        raise Invalid(
            f"cannot read PEM certificates from {pinned_file or ca_file}: {error.strerror}"
        ) from None
    if pinned_file:
        context.check_hostname = False
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _json_object(data: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict):
            return value
    return {}
