"""Rows of results as CSV."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from scoring_service.tabular import csv_text

Rows = list[dict[str, Any]]
Columns = dict[str, set[type]]  # the types met in each


def write_rows(out: BinaryIO, kind: str, chunks: Iterable[Rows]) -> None:
    """Rows may differ in their columns, so they wait on disk until all are known."""
    columns: Columns = {}
    with tempfile.TemporaryFile() as waiting:
        n_chunks = 0
        for n_chunks, rows in enumerate(chunks, 1):  # noqa: B007
            for names, kinds in dict.fromkeys(
                (tuple(r), tuple(map(type, r.values()))) for r in rows
            ):
                if not columns.keys() >= set(names) and len(names) > len(columns):
                    columns = {
                        name: set() for name in names
                    } | columns  # The fullest sets the order.
                for name, one in zip(names, kinds, strict=True):
                    columns.setdefault(name, set()).add(one)
            pickle.dump(rows, waiting)
        waiting.seek(0)
        cells = (
            [list(map(row.get, columns)) for row in pickle.load(waiting)] for _ in range(n_chunks)
        )
        KINDS[kind](out, columns, cells)


def _csv(out: BinaryIO, columns: Columns, chunks: Iterator[list[list[Any]]]) -> None:
    out.write(csv_text([columns]).encode())
    out.writelines(csv_text(rows).encode() for rows in chunks)


KINDS: dict[str, Callable[[BinaryIO, Columns, Iterator[list[list[Any]]]], None]] = {"csv": _csv}
