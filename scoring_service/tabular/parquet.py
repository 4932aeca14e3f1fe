"""A Parquet file's values as text, like the cells of any other table."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as arrow
import pyarrow.compute as compute
import pyarrow.parquet

from scoring_service.errors import Fault, InputError
from scoring_service.tabular.blocks import FEWEST_ROWS, Block, Column, tidy_block
from scoring_service.tabular.parquet_pages import row_groups
from scoring_service.tabular.sheets import as_text

LARGEST_ROW_GROUP = 1_000_000_000  # bytes, unpacked. No more is ever held at once.
MOST_IN_LISTS = 20_000_000  # values in a row group, since one row may hold them all
CELLS_AT_ONCE = 2_000_000
_DAMAGE = (arrow.ArrowException, OSError, ValueError, OverflowError)


class Parquet:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._damaged = InputError(Fault(name, "Is not a sound Parquet file. Write it again."))
        self._too_large = InputError(
            Fault(name, "Has a row group that unpacks to over 1 GB. Write smaller ones.")
        )
        try:
            footer = pyarrow.parquet.read_metadata(stream)
            in_full = self._check_pages(stream, footer)
            # A text that is stored once for many rows is read once, until its size is known.
            columns = map(footer.schema.column, range(footer.num_columns))
            texts = {column.path for column in columns if column.physical_type == "BYTE_ARRAY"}
            self._file = pyarrow.parquet.ParquetFile(
                stream, metadata=footer, read_dictionary=list(texts - in_full.keys())
            )
            self._most_rows = max(1, LARGEST_ROW_GROUP // max(1, sum(in_full.values())))
            self.names: list[str] = self._file.schema_arrow.names
        except _DAMAGE as error:
            raise self._damaged from error

    def _check_pages(self, stream: BinaryIO, footer: Any) -> dict[str, int]:
        """For each column whose values must be read in full, the most bytes that a row can have."""
        in_full: dict[str, int] = {}
        for group in row_groups(stream):
            size = n_in_lists = 0
            for at, pages in zip(range(footer.num_columns), group, strict=True):
                kind = footer.schema.column(at)
                n_in_row = sum(page.n_values for page in pages) if kind.max_repetition_level else 1
                size, n_in_lists = size + sum(page.size for page in pages), n_in_lists + n_in_row
                widest = kind.length if kind.physical_type == "FIXED_LEN_BYTE_ARRAY" else 0
                if any(page.is_delta_text for page in pages):
                    widest = max(page.size for page in pages)
                if widest:
                    in_full[kind.path] = max(widest * n_in_row, in_full.get(kind.path, 0))
            if max(size, sum(in_full.values())) > LARGEST_ROW_GROUP or n_in_lists > MOST_IN_LISTS:
                raise self._too_large
        return in_full

    def rows(self) -> Iterator[list[str]]:
        """The header, and then each row."""
        yield self.names
        for columns in self._batches(FEWEST_ROWS):
            yield from map(list, zip(*map(Column.to_list, columns), strict=True))

    def blocks(self) -> Iterator[Block]:
        number = 2
        for columns in self._batches(max(FEWEST_ROWS, CELLS_AT_ONCE // len(self.names))):
            n_rows = len(columns[0].codes)
            if len(block := tidy_block(np.arange(number, number + n_rows), columns)):
                yield block
            number += n_rows

    def _batches(self, n_rows: int) -> Iterator[list[Column]]:
        try:
            for batch in self._file.iter_batches(min(n_rows, self._most_rows), use_threads=False):
                if sum(map(_size_in_full, batch.columns)) > LARGEST_ROW_GROUP:
                    raise self._too_large
                yield list(map(_column, batch.columns))
        except _DAMAGE as error:
            raise self._damaged from error


def _size_in_full(values: Any) -> int:
    """In bytes, with each text counted for every row that has it."""
    kind = values.type
    if arrow.types.is_struct(kind):
        return sum(map(_size_in_full, values.flatten()))
    if arrow.types.is_nested(kind):
        return _size_in_full(values.values)
    if arrow.types.is_dictionary(kind) and not arrow.types.is_primitive(kind.value_type):
        lengths = compute.binary_length(values.dictionary).take(values.indices)
        return compute.sum(lengths).as_py() or 0
    return values.nbytes


def _column(values: Any) -> Column:
    if arrow.types.is_dictionary(values.type):
        distinct = _column(
            arrow.concat_arrays([values.dictionary, arrow.nulls(1, values.type.value_type)])
        )
        indices = values.indices.cast(arrow.int32()).fill_null(len(values.dictionary))
        return distinct.take(indices.to_numpy()).compacted()
    if arrow.types.is_nested(values.type) or arrow.types.is_null(values.type):
        return Column.of_text(list(map(as_text, values.to_pylist())))
    encoded = compute.dictionary_encode(values, null_encoding="encode")
    distinct = encoded.dictionary
    distinct.validate(full=True)
    kind = values.type
    if (
        arrow.types.is_string(kind)
        or arrow.types.is_large_string(kind)
        or arrow.types.is_integer(kind)
    ):
        cells = Column.of(distinct.cast(arrow.string()).fill_null(""))
    else:
        cells = Column.of_text(list(map(as_text, distinct.to_pylist())))
    return cells.take(encoded.indices.to_numpy())
