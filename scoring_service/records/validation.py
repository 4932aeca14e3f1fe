"""The one validation that every record passes, wherever it came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from marshmallow import ValidationError

from scoring_service.errors import Fault, RecordError, flatten, quoted, suggestion
from scoring_service.programs import Program
from scoring_service.records.responses import check_length, check_responses, pointer_part
from scoring_service.records.schema import RecordSchema

_FIELDS = frozenset(RecordSchema().fields)


@cache
def _schema(given: frozenset[str]) -> RecordSchema:
    """Without the optional fields that are absent, each of which would cost a microsecond."""
    return RecordSchema(
        only=[name for name in RecordSchema().fields if name in {*given, "id", "responses"}]
    )


@dataclass(slots=True, eq=False)
class Record:
    program: Program
    id: str
    items: list[int]  # rows of the pool, in the order given
    scores: list[int]  # a score, or a Code, for each
    fields: dict[str, Any]  # all that the record held, as the schema loaded it

    @property
    def seed(self) -> int | None:
        return self.fields.get("seed")

    @property
    def taken_on(self) -> str | None:
        return self.fields.get("taken_on")

    @property
    def candidate_id(self) -> str | None:
        return (self.fields.get("candidate") or {}).get("id")

    @property
    def candidate_name(self) -> str | None:
        return (self.fields.get("candidate") or {}).get("name")


def check_record(
    data: object, programs: Mapping[str, Program], only: str | None = None, finished: bool = True
) -> Record:
    """A record that is fit to score, or RecordError with all that is wrong.

    With `only`, the record need not name its program, and may name no other. Unless
    `finished`, it may have any length.
    """
    faults: list[Fault] = []
    try:
        given = _FIELDS.intersection(data) if isinstance(data, dict) else _FIELDS
        fields = _schema(given).load(data)  # type: ignore[arg-type]
    except ValidationError as error:
        for keys, message in flatten(error.messages):
            faults.append(Fault("".join(f"/{pointer_part(key)}" for key in keys), message))
        fields = error.valid_data or {}
        if any(fault.where in ("", "/program") for fault in faults):
            raise RecordError(*faults) from None

    program_id = fields.get("program") or only
    if problem := _program_problem(program_id, programs, only):
        raise RecordError(*faults, Fault("/program", problem))
    program = programs[str(program_id)]
    items, scores = check_responses(program, fields.get("responses", []), faults)
    if finished and not faults and (fault := check_length(program, items, scores)):
        faults.append(fault)
    if faults:
        raise RecordError(*faults)
    return Record(program, fields["id"], items, scores, fields)


def _program_problem(
    program_id: str | None, programs: Mapping[str, Program], only: str | None
) -> str | None:
    if program_id is None:
        return f"Is missing. Name the record's program. {suggestion('', programs)}"
    if only and program_id != only:
        return f"Is {quoted(program_id)}, but {quoted(only)} was asked for. Correct one of them."
    if program_id not in programs:
        return f"There is no program {quoted(program_id)}. {suggestion(program_id, programs)}"
    return None
