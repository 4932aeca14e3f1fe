"""Gunicorn's gevent worker, made to take turns and to stop promptly."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gevent
from gunicorn.workers.ggevent import GeventWorker

IDLE_SECONDS = 1


class Worker(GeventWorker):  # type: ignore[misc]
    """Gunicorn waits for idle connections before it stops a worker, and meanwhile puts off
    every later reload, even one that revokes a key. So a stopping worker closes them.
    """

    def init_process(self) -> None:
        self._idle: dict[Any, tuple[float, gevent.Timeout]] = {}  # since when, by greenlet
        super().init_process()
        # logging would tidy its handlers after gevent has gone, with a traceback.
        vars(logging)["_handlerList"].clear()

    @contextmanager
    def timeout_ctx(self) -> Iterator[None]:
        """Around each wait for a request."""
        gevent.sleep(0)  # Busy connections take turns.
        with super().timeout_ctx() as timeout:
            self._idle[gevent.getcurrent()] = time.monotonic(), timeout
            try:
                yield
            finally:
                del self._idle[gevent.getcurrent()]

    def notify(self) -> None:
        """Called each second, also while stopping."""
        super().notify()
        if not self.alive:
            gevent.get_hub().loop.run_callback(self._close_idle)

    def _close_idle(self) -> None:
        for greenlet, (since, timeout) in list(self._idle.items()):
            if time.monotonic() - since > IDLE_SECONDS:
                greenlet.throw(timeout)

    def handle_quit(self, sig: int, frame: object) -> None:
        os._exit(0)  # Ctrl-C. Nothing is stored, and unwinding the greenlets prints tracebacks.
