"""What every reader of records yields, and the choices that a file cannot make itself."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from scoring_service.errors import Fault, RecordError
from scoring_service.formats.records.booklets import Booklets
from scoring_service.formats.records.json_text import parse_json
from scoring_service.programs import Catalog

# Most lines begin so, and need not be parsed merely to be named.
_USUAL_OPENING = re.compile(r'\{"program": ?"(?P<program>[^"\\]*)", ?"id": ?"(?P<id>[^"\\]*)"')


class Entry(NamedTuple):
    """One record before validation."""

    source: str  # the file, with the line or row
    data: Any  # JSON text, or a mapping
    faults: tuple[Fault, ...] = ()  # what its reader has already found wrong

    def unchecked(self) -> dict[str, Any]:
        """As much of the record as can be read, whatever is wrong with it."""
        try:
            data = orjson.loads(self.data) if isinstance(self.data, str) else self.data
        except orjson.JSONDecodeError:
            return {}
        return data if isinstance(data, dict) else {}

    def test(self, default_program: str | None) -> tuple[str | None, str | None]:
        """The ids of its program and of itself, where it gives them."""
        opening = isinstance(self.data, str) and _USUAL_OPENING.match(self.data)
        data = opening.groupdict() if opening else self.unchecked()
        program, record_id = data.get("program") or default_program, data.get("id")
        program = program.get("id") if isinstance(program, dict) else program  # as in a result
        return (
            None if program is None else str(program),
            None if record_id is None else str(record_id),
        )

    def parsed(self) -> Any:
        """The record as plain data. Raises RecordError."""
        if self.faults:
            raise RecordError(*self.faults)
        try:
            return parse_json(self.data) if isinstance(self.data, str) else self.data
        except orjson.JSONDecodeError as error:
            raise RecordError(Fault("", f"Is not valid JSON: {error}. Correct it there.")) from None


@dataclass(frozen=True)
class Reading:
    """How to read records."""

    programs: Catalog
    only: str | None = None  # the program of records that name none
    dot: Literal["omitted", "not-given"] | None = None  # what a cell of "." means
    blank: Literal["omitted", "not-given"] | None = None  # what an empty cell means
    cells: Literal["scores", "answers"] | None = None  # what numbers are, where keys are numbers
    date_order: Literal["dmy", "mdy"] | None = None
    carry: tuple[str, ...] = ()  # columns that are the user's own, however like items they look
    id_column: str = "id"
    name_columns: tuple[str, ...] = ()  # the parts of a candidate's name, in the order shown
    sheet: str | None = None
    encoding: str | None = None
    forms: Booklets | None = None  # the order of the items in answer strings
    may_use_disk: bool = True  # while the rows of a long table are sorted
