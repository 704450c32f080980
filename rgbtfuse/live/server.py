"""The browser page. Each viewer asks for its next picture, so a slow one only sees fewer."""

import asyncio
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import resources
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from rgbtfuse.core.errors import InputError
from rgbtfuse.live.access import refusal, token_for
from rgbtfuse.media.images import encode_image
from rgbtfuse.workflows.live import VIEWS, LivePipeline

DEFAULT_PORT = 8765

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ASSETS = {"page.js": "text/javascript", "page.css": "text/css"}
_LONGEST_POLL = 1.0

# aiohttp logs a malformed request with its first line, which can hold the token.
_SILENT = logging.Logger("rgbtfuse.server", logging.CRITICAL)


class _Site:
    def __init__(self, pipeline: LivePipeline, token: str | None, encoder: ThreadPoolExecutor) -> None:
        self._pipeline, self._token, self._encoder = pipeline, token, encoder
        self._jpegs: dict[str, tuple[int, asyncio.Future[bytes]]] = {}
        self.app = web.Application(middlewares=[self._guard], client_max_size=4096)
        view = "{view:" + "|".join(VIEWS) + "}"
        self.app.add_routes(
            [
                *(web.get(f"/{name}", self._file) for name in ("", *_ASSETS)),
                web.get("/status", self._status),
                web.get(f"/{view}.jpg", self._picture),
                web.get(f"/{view}.png", self._snapshot),
                web.post("/{control:box|levels}", self._control),
            ]
        )

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        reason = refusal(request.headers, request.query.get("token", ""), self._token)
        if reason and request.path[1:] not in _ASSETS:
            raise web.HTTPForbidden(text=reason)
        try:
            response = await handler(request)
        except InputError as error:
            response = web.Response(status=400, text=str(error))
        response.headers.update(_HEADERS)
        return response

    async def _file(self, request: web.Request) -> web.Response:
        name = request.path[1:] or "page.html"
        text = (resources.files(__package__) / name).read_text("utf-8")
        return web.Response(text=text, content_type=_ASSETS.get(name, "text/html"))

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(self._pipeline.status())

    async def _picture(self, request: web.Request) -> web.Response:
        """Answer with the newest picture, as soon as it is another than number ``after``."""
        view, deadline = request.match_info["view"], time.monotonic() + _LONGEST_POLL
        while (frame := self._pipeline.latest) is None or str(frame.pair.index) == request.query.get("after"):
            if time.monotonic() > deadline:
                return web.Response(status=204)
            await asyncio.sleep(0.008)
        index, jpeg = self._jpegs.get(view, (None, None))
        if jpeg is None or (index != frame.pair.index and jpeg.done()):  # viewers share one encoding
            work = self._encoder.submit(lambda: encode_image(frame.picture(view), ".jpg"))
            index, jpeg = self._jpegs[view] = frame.pair.index, asyncio.wrap_future(work)
        body = await asyncio.shield(jpeg)
        return web.Response(body=body, content_type="image/jpeg", headers={"X-Frame": str(index)})

    async def _snapshot(self, request: web.Request) -> web.Response:
        view, frame = request.match_info["view"], self._pipeline.latest
        if frame is None:
            raise web.HTTPServiceUnavailable(text="There is no frame yet.")
        name, png = await asyncio.wrap_future(self._encoder.submit(frame.snapshot, view))
        disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
        return web.Response(body=png, content_type="image/png", headers=disposition)

    async def _control(self, request: web.Request) -> web.Response:
        try:
            value: Any = await request.json()
        except (ValueError, LookupError, RecursionError):
            raise InputError("The request is not JSON.") from None
        control = (
            self._pipeline.track if request.match_info["control"] == "box" else self._pipeline.set_levels
        )
        await asyncio.to_thread(control, value)
        return web.json_response(self._pipeline.status())


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for attempt in [DEFAULT_PORT, 0] if port is None else [port]:
        try:
            return socket.create_server((host, attempt), family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
    raise InputError(
        f"Cannot serve on {host}, port {port or DEFAULT_PORT}: {cause}. Change --host or --port."
    )


def _address(host: str, port: int, token: str | None) -> str:
    if host in ("", "0.0.0.0", "::"):
        host = socket.gethostname()
    query = f"?{urlencode({'token': token})}" if token else ""
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"


@contextmanager
def serve_page(
    pipeline: LivePipeline, host: str = "127.0.0.1", port: int | None = None, token: str | None = None
) -> Iterator[str]:
    """Serve the page of a pipeline from a thread, and yield its address, token included.

    Parameters
    ----------
    host
        The address to listen on.
    port
        By default 8765, or a free port if that is taken.
    token
        Asked of every request. On any address but loopback, one is made up if none is given.
    """
    token = token_for(host, token)
    with _listen(host, port) as listener, ThreadPoolExecutor(1) as encoder:
        app = _Site(pipeline, token, encoder).app
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name="rgbtfuse-page", daemon=True)
        runner = web.AppRunner(app, access_log=None, logger=_SILENT, shutdown_timeout=0.05)

        async def start() -> None:
            await runner.setup()
            await web.SockSite(runner, listener).start()

        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(start(), loop).result()
            yield _address(host, listener.getsockname()[1], token)
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
