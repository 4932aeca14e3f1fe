"""Run a job over a stream in chunks, in order."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 500


def chunked(things: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    things = iter(things)
    return iter(lambda: list(itertools.islice(things, size)), [])


def run(job: Callable[[list[T]], R], things: Iterable[T], size: int = CHUNK) -> Iterator[R]:
    return map(job, chunked(things, size))
