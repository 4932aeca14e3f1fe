"""The group that a column of the user's puts a record in."""

from collections.abc import Collection

import orjson

from scoring_service.errors import Fault, InputError, quoted, suggestion
from scoring_service.tabular.reading import EMPTY, column_name


def column_among(column: str, names: Collection[str]) -> str | None:
    """The column as the file spells it."""
    wanted = column_name(column)
    return next((name for name in names if column_name(name) == wanted), None)


def group_name(value: object) -> str:
    """A cell or a value of `meta` as text, which is empty where it names no group.

    Names that differ only in letter case are of one group, so compare them by `casefold`.
    """
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = " ".join(value.split()) if isinstance(value, str) else orjson.dumps(value).decode()
    return "" if text in EMPTY else text


def no_such_column(column: str, known: Collection[str]) -> InputError:
    hint = suggestion(column, known) if known else "Add it to the table, or to each record's meta."
    return InputError(Fault("--group", f"The records have no column {quoted(column)}. {hint}"))
