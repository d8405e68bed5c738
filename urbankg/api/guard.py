"""Stands before every route: it refuses what may not come in, and counts and logs the rest."""

import logging
import time

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from urbankg.api.access import Keys, RateLimit
from urbankg.api.imagery import UPLOAD_LIMITS
from urbankg.api.metrics import Metrics
from urbankg.api.problems import problem

MAX_BODY_BYTES = 10 * 1024**2
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-frame-options", b"DENY"),
    (b"cache-control", b"no-cache, private"),
]
_log = logging.getLogger("urbankg.http")


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, limit: RateLimit, metrics: Metrics) -> None:
        self._app, self._keys, self._limit, self._metrics = app, keys, limit, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        began, status = time.perf_counter(), 0

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, marked)
        except Exception:
            _log.exception("A request failed")
            if not status:
                await problem(500, "The server failed. Its log says why.")(scope, receive, marked)
        # The route's pattern, and never what the client wrote, which may hold a key.
        route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - began
        self._metrics.count(route, status, seconds)
        if (
            status >= 400
            or scope["method"] != "GET"
            or route not in ("/health", "/metrics", "other")
        ):
            about = {"method": scope["method"], "route": route, "status": status}
            _log.info("Request", extra=about | {"seconds": round(seconds, 4)})

    def _refusal(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]
        host, is_data = headers.get("host", "").lower(), path.startswith(("/v1", "/metrics"))
        scope["state"] = {"right": (right := self._keys.right(headers))}
        if not self._limit.allows(scope["client"][0]):
            return problem(
                429, f"Send at most {self._limit.rate:,} requests a second.", {"Retry-After": "1"}
            )
        # A web page can point its own host name at this machine, and would then be let in.
        if not self._keys and host not in _LOOPBACK and host.rpartition(":")[0] not in _LOOPBACK:
            return problem(400, "Address this server as 127.0.0.1 or localhost.")
        foreign = headers.get("origin", host).lower().rpartition("://")[2] != host
        if is_data and (foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            return problem(403, "A page from another origin may not use this server.")
        if is_data and right == "none":
            return problem(
                401, "Send a key, as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"}
            )
        if "transfer-encoding" in headers:
            return problem(411, "Send a Content-Length.")
        if int(headers.get("content-length", 0)) > (
            limit := UPLOAD_LIMITS.get(path, MAX_BODY_BYTES)
        ):
            return problem(413, f"Send at most {limit // 1024**2:,} MB in one request.")
        return None
