"""The agents' page, which is static files."""

from collections.abc import Sequence
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import Response

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
FILES = {"/": _FOLDER / "index.html"} | {
    f"/static/{path.name}": path for path in _FOLDER.iterdir() if path.suffix in (".css", ".js")
}


def routes(origins: Sequence[str]) -> APIRouter:
    """Only sites at `origins` may show the page in a frame."""
    router = APIRouter(include_in_schema=False)
    framers = " ".join(origins) or "'none'"
    headers = {
        "Content-Security-Policy": f"default-src 'self'; img-src data:; frame-ancestors {framers}",
        "Cache-Control": "no-cache",  # After an upgrade, old scripts must not meet new ones.
    }

    async def page(request: Request) -> Response:
        path = FILES[request.scope["route"].path]
        return Response(path.read_bytes(), headers=headers, media_type=_MEDIA_TYPES[path.suffix])

    for url in FILES:
        router.add_api_route(url, page)
    return router
