"""Bring together the rows of each record, wherever in a long table they are.

The rows wait in a temporary file, so memory grows only by a few bytes for each record.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scoring_service.errors import Fault, InputError
from scoring_service.fingerprints import fingerprints_of_tests
from scoring_service.formats.records.entries import Reading
from scoring_service.formats.records.repeats import SeenTests
from scoring_service.programs.items import LARGEST_POOL
from scoring_service.records.schema import MOST_RESPONSES
from scoring_service.tabular import Table
from scoring_service.tabular.blocks import Block, Column, Indices

MOST_ROWS_OF_RECORD = LARGEST_POOL  # A long table may list the items that were not given too.
ROWS_AT_ONCE = 500_000
SCATTERED_PIECE = (
    8192  # rows: where records are scattered, each is sought in a piece of every block
)
HELD_IN_MEMORY = 16_000_000  # bytes


class _Piece(NamedTuple):
    first: int  # the first and the last record that it has rows of
    last: int
    place: int  # in the file


def whole_records(
    table: Table, fields: Mapping[str, int], reading: Reading
) -> Iterator[tuple[Block, Indices]]:
    """Blocks of whole records, and each row's record, counted from 0 in the block.

    `fields` has the places of the columns that name a record: its id and any program.
    """
    seen = SeenTests()

    def records_of(block: Block) -> Indices:
        """Only the first row of each run with one program and id need be looked up."""
        ids, programs = block.columns[fields["id"]], Column.filled("", len(block))
        if "program" in fields:
            programs = block.columns[fields["program"]].with_cell_replaced("", reading.only or "")
        changes = np.diff(ids.codes, prepend=-1) | np.diff(programs.codes, prepend=-1)
        starts = np.flatnonzero(changes)
        tests = fingerprints_of_tests(programs.take(starts).cells(), ids.take(starts).cells())
        return (
            seen.assign_numbers(tests).astype(np.int32).repeat(np.diff(starts, append=len(block)))
        )

    def check_counts(block: Block, n_rows: Indices) -> None:
        if n_rows.max() > MOST_ROWS_OF_RECORD:
            row, column = int(block.numbers[n_rows.argmax()]), table.header[fields["id"]]
            message = f"Over {MOST_ROWS_OF_RECORD:,} rows have this id. Give each record its own."
            raise InputError(Fault(table.place(row, column), message))

    return _grouped(table.blocks(), records_of, check_counts, reading.may_use_disk)


def _grouped(
    blocks: Iterable[Block],
    records_of: Callable[[Block], Indices],
    check_counts: Callable[[Block, Indices], None],
    may_use_disk: bool,
) -> Iterator[tuple[Block, Indices]]:
    """`records_of` numbers each row's record, in order of first appearance. `check_counts` is given
    each block with the number of rows, so far, of each row's record.
    """
    with tempfile.SpooledTemporaryFile(HELD_IN_MEMORY if may_use_disk else 0) as store:
        pieces, n_rows = [], np.zeros(0, dtype=np.int32)
        for block in blocks:
            records = records_of(block)
            lowest = int(records.min())
            counts = np.bincount(records - lowest)
            n_rows = np.pad(n_rows, (0, max(0, lowest + len(counts) - len(n_rows))))
            n_rows[lowest : lowest + len(counts)] += counts
            check_counts(block, n_rows[records])
            for rows, of_rows in _in_order(block, records):
                pieces.append(_Piece(int(of_rows[0]), int(of_rows[-1]), store.tell()))
                pickle.dump((rows, of_rows), store, protocol=5)

        # Records are padded to the longest of their block, so a block has room for few if one is long.
        room = np.maximum(n_rows, min(n_rows.max(initial=0), MOST_RESPONSES) // 8)
        batch_of_record = (room.cumsum() - 1) // ROWS_AT_ONCE
        edges = [*np.flatnonzero(np.diff(batch_of_record, prepend=-1)).tolist(), len(n_rows)]
        for first, end in pairwise(edges):
            parts = []
            for piece in (piece for piece in pieces if piece.first < end and piece.last >= first):
                store.seek(piece.place)
                rows, records = pickle.load(store)
                wanted = slice(*records.searchsorted([first, end]))
                is_whole = first <= piece.first and piece.last < end
                parts.append((rows if is_whole else rows.take(wanted), records[wanted] - first))
            joined = Block.joined([rows for rows, _ in parts])
            records = np.concatenate([records for _, records in parts])
            if (np.diff(records) < 0).any():
                order = records.argsort(kind="stable")
                joined, records = joined.take(order), records[order]
            yield joined, records


def _in_order(block: Block, records: Indices) -> Iterator[tuple[Block, Indices]]:
    """The block in pieces, each in order of record."""
    is_together = (np.diff(records) >= 0).all() and records[-1] - records[0] < len(block) // 2
    if is_together:
        yield block, records
        return
    order = records.argsort(kind="stable")
    for start in range(0, len(order), SCATTERED_PIECE):
        rows = order[start : start + SCATTERED_PIECE]
        yield block.take(rows), records[rows]
