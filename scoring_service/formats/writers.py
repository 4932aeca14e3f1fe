"""Rows of results as CSV, xlsx or Parquet."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from scoring_service.errors import Fault, InputError
from scoring_service.tabular import csv_text

MOST_ROWS, LONGEST_CELL = 1_048_575, 32_767  # in a sheet
PARQUET_GROUP = 20_000  # rows, which are held in memory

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


def _xlsx(out: BinaryIO, columns: Columns, chunks: Iterator[list[list[Any]]]) -> None:
    import xlsxwriter

    as_text = dict.fromkeys(["strings_to_formulas", "strings_to_urls", "strings_to_numbers"], False)
    with xlsxwriter.Workbook(out, {"constant_memory": True} | as_text) as book:
        sheet = book.add_worksheet("Results")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Even {=1+1}.
        sheet.freeze_panes(1, 1)
        for at, name in enumerate(columns):
            sheet.set_column(at, at, max(12, min(40, len(name) + 2)))
        sheet.write_row(0, 0, list(columns), book.add_format({"bold": True}))
        for number, row in enumerate(chain.from_iterable(chunks), 1):
            if sheet.write_row(number, 0, row):
                said = f"A sheet holds {MOST_ROWS:,} rows and {LONGEST_CELL:,} characters a cell."
                raise InputError(Fault(f"row {number + 1:,}", f"{said} Write CSV or Parquet."))


def _parquet(out: BinaryIO, columns: Columns, chunks: Iterator[list[list[Any]]]) -> None:
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    types = {
        frozenset({bool}): arrow.bool_(),
        frozenset({int}): arrow.int64(),
        frozenset({float}): arrow.float64(),
        frozenset({int, float}): arrow.float64(),
    }
    text = arrow.string()
    kinds = [types.get(frozenset(met - {type(None)}), text) for met in columns.values()]
    schema = arrow.schema(zip(columns, kinds, strict=True))

    def array(values: Any, kind: Any) -> Any:
        return arrow.array([v if v is None or kind is not text else str(v) for v in values], kind)

    rows = chain.from_iterable(chunks)
    with ParquetWriter(out, schema) as writer:
        while group := list(islice(rows, PARQUET_GROUP)):
            arrays = list(map(array, zip(*group, strict=True), kinds))
            writer.write_table(arrow.table(arrays, schema=schema))


KINDS: dict[str, Callable[[BinaryIO, Columns, Iterator[list[list[Any]]]], None]] = {
    "csv": _csv,
    "xlsx": _xlsx,
    "parquet": _parquet,
}
