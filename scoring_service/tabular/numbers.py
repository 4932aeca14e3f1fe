"""A column of numbers, of which few may be alike."""

import numpy as np
import pyarrow as arrow
import pyarrow.compute as compute

from scoring_service.arrays import Floats
from scoring_service.tabular.blocks import Column
from scoring_service.tabular.reading import EMPTY, Table

UNREADABLE = np.inf  # No cell is read as this.


def numbers_in(table: Table, column: Column) -> Floats:
    """Each row's number; NaN where its cell is empty or a dot; and otherwise UNREADABLE.

    Arrow reads the plain ones all at once, and `Table.number` any other.
    """
    plain = rf"^-?\d{{1,15}}([{table.decimal_mark or '.'}]\d+)?$"
    cells = compute.if_else(
        compute.match_substring_regex(column.distinct, plain), column.distinct, "nan"
    )
    numbers = compute.replace_substring(cells, ",", ".").cast(arrow.float64()).to_numpy().copy()
    others = np.flatnonzero(np.isnan(numbers))
    for code, cell in zip(others.tolist(), column.distinct.take(others).to_pylist(), strict=True):
        try:
            numbers[code] = np.nan if cell in EMPTY or cell in (".", "-") else table.number(cell)
        except ValueError:
            numbers[code] = UNREADABLE
    return numbers[column.codes]
