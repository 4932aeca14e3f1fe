"""Run a job over a stream in chunks, in order: here, on every core, or on a cluster.

The chunks are the same wherever they run, so the output is too.
"""

import itertools
import pickle
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from scoring_service.errors import Fault, InputError

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 1000
WORKERS_WAIT = 120  # seconds, for a cluster that starts its workers on demand
AHEAD = 3  # chunks in flight for each worker; this bounds the memory


@dataclass(frozen=True)
class Where:
    workers: int = 1
    scheduler: str | None = None


HERE = Where()


def chunked(things: Iterable[T], size: int) -> Iterator[list[T]]:
    things = iter(things)
    return iter(lambda: list(itertools.islice(things, size)), [])


def run(
    job: Callable[[list[T]], R], things: Iterable[T], size: int = CHUNK, where: Where = HERE
) -> Iterator[R]:
    if where == HERE:
        yield from map(job, chunked(things, size))
        return
    with (_cluster if where.scheduler else _processes)(where, pickle.dumps(job)) as workers:
        waiting: deque[Any] = deque()
        for chunk in chunked(things, size):
            waiting.append(workers.submit(pickle.dumps(chunk)))
            if len(waiting) >= AHEAD * workers.number:
                yield workers.result(waiting.popleft())
        while waiting:
            yield workers.result(waiting.popleft())


class _Workers(NamedTuple):
    number: int
    submit: Callable[[bytes], Any]  # from a chunk to a future
    result: Callable[[Any], Any]


def _work(job: bytes, chunk: bytes) -> Any:
    return _unpacked(job)(pickle.loads(chunk))


_unpacked = lru_cache(maxsize=2)(pickle.loads)  # A worker then keeps the programs that it built.


@contextmanager
def _processes(where: Where, job: bytes) -> Iterator[_Workers]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        where.workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield _Workers(
            where.workers, lambda chunk: pool.submit(_work, job, chunk), lambda one: one.result()
        )
    except BrokenProcessPool:
        raise InputError(
            Fault("--workers", "A worker was killed, perhaps for memory. Use fewer.")
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(where: Where, job: bytes) -> Iterator[_Workers]:
    """The scheduler gives a lost worker's chunks, and the job, to another."""
    from concurrent.futures import CancelledError

    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError:
        raise InputError(
            Fault("--scheduler", "Needs Dask. Install this package's extra, [cluster].")
        ) from None
    try:
        client = Client(where.scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(Fault("--scheduler", f"Cannot be reached: {error}.")) from None
    lost = InputError(Fault("--scheduler", "Was lost. Start it, and run again."))

    def result(future: Any) -> Any:
        """Dask's own executor can wait for ever on a scheduler that has gone."""
        while not future.done():
            if client.status != "running":
                raise lost
            time.sleep(0.005)
        try:
            return future.result()
        except OSError:
            raise lost from None

    with client:
        try:
            client.wait_for_workers(1, timeout=WORKERS_WAIT)
            submit = partial(client.submit, _work, client.submit(bytes, job), pure=False)
            yield _Workers(max(2, sum(client.nthreads().values())), submit, result)
        except TimeoutError:
            raise InputError(Fault("--scheduler", "Has no workers. Start some.")) from None
        except (CancelledError, ClosedClientError):
            raise lost from None
        except KilledWorker:
            raise InputError(
                Fault("--scheduler", "Workers keep dying on one chunk. See their logs.")
            ) from None
