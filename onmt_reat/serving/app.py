"""Puts the endpoints, the page and the metrics together, and runs them."""

import logging
import signal
import socket
import sqlite3
from collections.abc import Sequence
from functools import partial

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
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
from onmt_reat.serving import native_api, openai_api, page, team_api
from onmt_reat.serving.batcher import QueueFull
from onmt_reat.serving.guard import Guard, refusal
from onmt_reat.serving.service import Service

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 30


def create_app(service: Service, api_key: str | None, origins: Sequence[str]) -> FastAPI:
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="REAT", version=__version__, docs_url=None, redoc_url=None)
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for name, meaning in (("pending", "Messages in the queue"), ("batches", "Batches answered")):
        gauge = Gauge(f"reat_{name}", meaning, registry=registry)
        gauge.set_function(partial(_in_both_queues, service, name))
    registry.register(team_api.UsageCollector(service.responder.feedback))
    app.add_middleware(Guard, api_key=api_key, origins=origins, registry=registry)
    if origins:
        # Outside the guard: a preflight carries no key, and a sidebar must be able to read a 401.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],  # OpenAI's client sends many of its own.
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )
    app.include_router(native_api.routes(service))
    app.include_router(openai_api.routes(service))
    app.include_router(team_api.routes(service))
    app.include_router(page.routes(origins))

    @app.get("/health")
    @app.get("/translator/health", include_in_schema=False)
    async def health(request: Request) -> dict[str, str | int]:
        for batcher in (service.batcher, service.look_ups):
            if batcher.failure:
                # With no traffic, a server that has recovered would otherwise stay unhealthy.
                await service.reply(request, ["hello"], drafts=batcher is service.batcher)
        return {"status": "ok", "beam_size": service.settings.width}

    @app.get("/metrics")
    def metrics() -> Response:  # Not async, because it reads the feedback from disk.
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return refusal(
            request.url.path, error.status_code, error.detail, getattr(error, "param", None)
        )

    @app.exception_handler(QueueFull)
    async def busy(request: Request, error: QueueFull) -> Response:
        return refusal(request.url.path, 503, "the queue is full: try again shortly")

    @app.exception_handler(ReatError)
    async def explained(request: Request, error: ReatError) -> Response:
        if request.method != "GET" and not isinstance(error.__context__, OSError | sqlite3.Error):
            return refusal(request.url.path, 400, str(error))
        log.error(error)  # It names the server's files, and the client cannot mend them.
        return refusal(request.url.path, 500, "the team's answers and feedback are out of reach")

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


def _in_both_queues(service: Service, count: str) -> int:
    return getattr(service.batcher, count) + getattr(service.look_ups, count)


def listen(host: str, port: int) -> socket.socket:
    """Before the model is loaded, so that a port in use is reported at once."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        raise ReatError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    service: Service, listener: socket.socket, api_key: str | None, origins: Sequence[str]
) -> None:
    """Until Ctrl-C or SIGTERM, after which the requests already taken are answered."""
    config = uvicorn.Config(
        create_app(service, api_key, origins),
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
