"""What every request leaves behind: an id, a log line and metrics.

A request is named by its route's pattern and never by its path, which can hold a link.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from scoring_service.web import logs

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
ROUTE, CALLER = "scoring.route", "scoring.caller"  # What a view leaves in the environment.
_USABLE_ID = re.compile(r"[\w-]{8,64}", re.ASCII)


class Observer:
    """WSGI middleware. A streamed answer is timed to its last byte."""

    def __init__(self, app: WSGIApplication) -> None:
        # At import, the library looks for the folder that the server has made by now.
        from prometheus_client import CollectorRegistry, Histogram

        self._app, self._registry = app, CollectorRegistry()
        seconds = Histogram(
            "scoring_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            registry=self._registry,
            buckets=SECONDS,
        )
        self._seconds = cache(seconds.labels)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        began, answered = time.perf_counter(), "500"
        given = _USABLE_ID.fullmatch(environ.get("HTTP_X_REQUEST_ID", ""))
        environ[logs.REQUEST_ID] = request_id = given[0] if given else os.urandom(16).hex()

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            nonlocal answered
            answered = status[:3]
            return start_response(status, [*headers, ("X-Request-ID", request_id)], *error)

        chunks: Iterable[bytes] = ()
        try:
            chunks = self._app(environ, start)
            for chunk in chunks:  # noqa: UP028 - `yield from` would close it twice
                yield chunk
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
            route, seconds = environ.get(ROUTE, "none"), time.perf_counter() - began
            self._seconds(route, answered).observe(seconds)
            logs.request(
                request_id=request_id,
                route=route,
                status=int(answered),
                seconds=round(seconds, 6),
                caller=environ.get(CALLER),
            )

    def metrics(self) -> bytes:
        """Of all the replica's workers, past ones too."""
        from prometheus_client import CollectorRegistry, generate_latest, multiprocess

        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        multiprocess.MultiProcessCollector(together := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(together)
