"""What every reader of records yields, and the choices that a file cannot make itself."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from scoring_service.errors import Fault, RecordError
from scoring_service.formats.booklets import Booklets
from scoring_service.programs import Catalog


class Entry(NamedTuple):
    """One record before validation."""

    source: str  # the file, with the line or row
    data: Any  # JSON text, or a mapping
    faults: tuple[Fault, ...] = ()  # what its reader has already found wrong

    def parsed(self) -> Any:
        """The record as plain data. Raises RecordError."""
        if self.faults:
            raise RecordError(*self.faults)
        return parse_json(self.data) if isinstance(self.data, str) else self.data


def parse_json(text: str | bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise RecordError(Fault("", f"Is not valid JSON: {error}. Correct it there.")) from None


@dataclass(frozen=True)
class Reading:
    """How to read records."""

    programs: Catalog
    only: str | None = None  # the program of records that name none
    dot: Literal["omitted", "not-given"] | None = None  # what a cell of "." means
    cells: Literal["scores", "answers"] | None = None  # what numbers are, where keys are numbers
    date_order: Literal["dmy", "mdy"] | None = None
    carry: tuple[str, ...] = ()  # columns that are the user's own, however like items they look
    id_column: str = "id"
    sheet: str | None = None
    forms: Booklets | None = None  # the order of the items in answer strings
    scratch: str = ""  # SQLite's store while a long table is sorted: a temporary file, or :memory:
