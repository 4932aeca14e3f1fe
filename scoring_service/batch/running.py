"""Run a job over a stream in chunks, in order: here, on every core, or on a cluster.

The chunks are the same wherever they run, so the output is too.
"""

import itertools
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from scoring_service.errors import Fault, InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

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
    with (_cluster if where.scheduler else _processes)(where, pickle.dumps(job)) as (
        executor,
        sent,
        n_workers,
    ):
        waiting: deque[Future[R]] = deque()
        for chunk in chunked(things, size):
            waiting.append(executor.submit(_work, sent, pickle.dumps(chunk)))
            if len(waiting) >= AHEAD * n_workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _work(job: bytes, chunk: bytes) -> Any:
    return _unpacked(job)(pickle.loads(chunk))


_unpacked = lru_cache(maxsize=2)(pickle.loads)  # A worker then keeps the programs that it built.


@contextmanager
def _processes(where: Where, job: bytes) -> Iterator[tuple["Executor", Any, int]]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        where.workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield pool, job, where.workers
    except BrokenProcessPool:
        raise InputError(
            Fault("--workers", "A worker was killed, perhaps for memory. Use fewer.")
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(where: Where, job: bytes) -> Iterator[tuple["Executor", Any, int]]:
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
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKERS_WAIT)
            yield (
                client.get_executor(pure=False),
                client.submit(bytes, job),
                max(2, sum(client.nthreads().values())),
            )
        except TimeoutError:
            raise InputError(Fault("--scheduler", "Has no workers. Start some.")) from None
        except (CancelledError, ClosedClientError):
            raise InputError(Fault("--scheduler", "Was lost. Start it, and run again.")) from None
        except KilledWorker:
            raise InputError(
                Fault("--scheduler", "Workers keep dying on one chunk. See their logs.")
            ) from None
