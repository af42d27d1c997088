"""A route is declared once, and both Starlette and the OpenAPI document are made from that."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from fieldhand.actors.capabilities.capability import Caller
from fieldhand.protocols.ean.messages import MOST_REQUEST_BYTES, Code, encode

BODY_WITHIN = 30.0


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    summary: str
    handler: Callable[[Request, Caller], Awaitable[Response]]
    # Types, for the document. A `result` that is a string is a media type.
    result: Any
    body: Any = None
    query: Mapping[str, Any] = field(default_factory=dict)
    public: bool = False


class ErrorBody(Struct):
    error: str
    error_code: Code


class HttpError(Exception):
    def __init__(self, status: int, message: str, code: Code = Code.FAILED) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def json_response(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


async def read_body(request: Request, most_bytes: int = MOST_REQUEST_BYTES) -> bytes:
    too_large = HttpError(413, f"the request is over the limit of {most_bytes >> 10} KB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_WITHIN):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HttpError(408, "the request's body did not arrive") from None
    return bytes(body)
