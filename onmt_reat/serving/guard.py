"""What every request passes through: the API key or the host check, the size limit, metrics."""

import hmac
import ipaddress
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onmt_reat.serving import page

MOST_BODY_BYTES = 1 << 20
OPEN_PATHS = (*page.FILES, "/health")  # They hold nothing of the model's.
_CODES = {401: "invalid_api_key", 404: "not_found", 413: "request_too_large", 503: "queue_full"}


class BadParameter(HTTPException):
    def __init__(self, param: str, reason: str) -> None:
        super().__init__(400, reason)
        self.param = param


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refusal(path: str, status: int, reason: str, param: str | None = None) -> JSONResponse:
    """In the shape that the clients of this path expect."""
    kind = "invalid_request_error" if status < 500 else "server_error"
    error = {"message": reason, "type": kind, "param": param, "code": _CODES.get(status)}
    body: dict[str, object] = {"error": error}
    if path.startswith("/translator/"):
        body = {"status": "error", "error": reason}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    return JSONResponse(body, status, headers.get(status))


class Guard:
    def __init__(
        self, app: ASGIApp, api_key: str | None, origins: Sequence[str], registry: CollectorRegistry
    ) -> None:
        self._app = app
        self._api_key = api_key
        self._origins = origins
        self._requests = Counter("reat_requests", "Requests", ["path", "status"], registry=registry)
        self._seconds = Histogram(
            "reat_request_seconds", "Time to answer", ["path"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, received = time.perf_counter(), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BODY_BYTES:
                raise HTTPException(413, f"the body is over {MOST_BODY_BYTES >> 20} MiB")
            return message

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                path = getattr(scope.get("route"), "path", "other")  # Never what a client typed.
                self._requests.labels(path, message["status"]).inc()
                self._seconds.labels(path).observe(time.perf_counter() - started)
            await send(message)

        if scope["path"] == "/translator/translate":  # OpenNMT's server ignores the type.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        app = self._refusal(scope["path"], Headers(scope=scope)) or self._app
        return await app(scope, receive_within_limit, send_and_count)

    def _refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        if self._api_key is not None:
            offered = headers.get("authorization", "").removeprefix("Bearer ").encode("latin-1")
            if path in OPEN_PATHS or hmac.compare_digest(offered, self._api_key.encode()):
                return None
            return refusal(path, 401, "send the API key as `Authorization: Bearer KEY`")
        # With no key, a web page from elsewhere must not reach us through the user's browser.
        origin = headers.get("origin", "//localhost")
        is_allowed = origin in self._origins or _names_loopback(origin)
        if is_allowed and _names_loopback(f"//{headers.get('host', '')}"):
            return None
        return refusal(path, 403, "without an API key, only localhost may ask")


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
