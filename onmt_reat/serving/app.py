"""Puts the endpoints, the page and the metrics together, and runs them."""

import logging
import signal
import socket
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    ProcessCollector,
    generate_latest,
)
from starlette.exceptions import HTTPException

from onmt_reat import __version__
from onmt_reat.errors import ReatError
from onmt_reat.serving import native_api, openai_api
from onmt_reat.serving.guard import Guard, refusal
from onmt_reat.serving.service import Service

log = logging.getLogger(__name__)

_PAGE_FILES = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
_SECONDS_TO_FINISH = 30


def create_app(service: Service, api_key: str | None) -> FastAPI:
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="REAT", version=__version__, docs_url=None, redoc_url=None)
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for name, meaning in (("pending", "Messages in the queue"), ("batches", "Batches answered")):
        gauge = Gauge(f"reat_{name}", meaning, registry=registry)
        gauge.set_function(partial(getattr, service.batcher, name))
    app.add_middleware(Guard, api_key=api_key, registry=registry)
    app.include_router(native_api.routes(service))
    app.include_router(openai_api.routes(service))

    @app.get("/health")
    @app.get("/translator/health", include_in_schema=False)
    async def health(request: Request) -> dict[str, str | int]:
        if service.batcher.failure:
            # With no traffic, a server that has recovered would otherwise stay unhealthy.
            await service.reply(request, ["hello"])
        return {"status": "ok", "beam_size": service.settings.width}

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    async def page(request: Request) -> Response:
        name, media_type = _PAGE_FILES[request.url.path]
        content = Path(__file__).with_name(name).read_bytes()
        return Response(
            content, headers={"Content-Security-Policy": _PAGE_POLICY}, media_type=media_type
        )

    for path in _PAGE_FILES:
        app.add_api_route(path, page, include_in_schema=False)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return refusal(
            request.url.path, error.status_code, error.detail, getattr(error, "param", None)
        )

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        where = ascii(".".join(map(str, first["loc"])))[:100]
        is_json = "json" in request.headers.get("content-type", "")
        hint = "" if is_json else " (send `Content-Type: application/json`)"
        fields = [name for name in first["loc"][1:2] if str(name).isidentifier()]
        param = fields[0][:100] if fields else None
        return refusal(request.url.path, 400, f"{where}: {first['msg']}{hint}", param)

    return app


def listen(host: str, port: int) -> socket.socket:
    """Before the model is loaded, so that a port in use is reported at once."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        raise ReatError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(service: Service, listener: socket.socket, api_key: str | None) -> None:
    """Until Ctrl-C or SIGTERM, after which the requests already taken are answered."""
    config = uvicorn.Config(
        create_app(service, api_key),
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        # Uvicorn raises the signal again when it is done, which would end us with an error.
        signal.signal(number, server.handle_exit)
    host, port = listener.getsockname()[:2]
    log.info(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}")
    server.run([listener])
    log.info("Stopped")
