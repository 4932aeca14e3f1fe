"""The seconds spent on each response, from a table's columns."""

import re
from collections.abc import Collection

import numpy as np

from scoring_service.arrays import Floats
from scoring_service.errors import quoted
from scoring_service.records.schema import MOST_SECONDS
from scoring_service.tabular import Table
from scoring_service.tabular.blocks import Column
from scoring_service.tabular.numbers import numbers_in

TIME_NAMES = ("seconds", "rt")  # of a long table's column
_OF_AN_ITEM = re.compile(r"(?:rt|seconds)[_.](.+)|(.+)[_.](?:rt|seconds)")


def timed_item(column: str, items: Collection[str]) -> str | None:
    """The item whose time a column such as rt_P149 holds. All are in the form of column names."""
    found = column not in items and _OF_AN_ITEM.fullmatch(column)
    return name if found and (name := found[1] or found[2]) in items else None


def read_seconds(table: Table, index: int, column: Column) -> tuple[Floats, dict[int, str]]:
    """Each row's seconds or NaN, and by its row what is wrong with each faulty cell."""
    seconds = numbers_in(table, column)
    faulty = np.flatnonzero((seconds < 0) | (seconds > MOST_SECONDS)).tolist()
    seconds[faulty] = np.nan
    remedy = (
        "Give seconds, such as 42.5, or leave the cell empty. "
        f"If the column is your own, add --carry {quoted(table.header[index])}."
    )
    return seconds, {row: f"{quoted(column[row])} is not a time. {remedy}" for row in faulty}
