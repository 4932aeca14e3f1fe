"""The one validation that every record passes, wherever it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from marshmallow import ValidationError

from scoring_service.arrays import Ints
from scoring_service.errors import Fault, RecordError, flatten, quoted, suggestion
from scoring_service.programs import Catalog, Program
from scoring_service.records.counting import OUT_OF_TIME
from scoring_service.records.forms import form_faults
from scoring_service.records.history import History, history_of
from scoring_service.records.responses import MOST_FAULTS, Code, check_responses, pointer_part
from scoring_service.records.schema import RecordSchema

STOPS_EARLY = (
    "Ends before the program's stopping rule allows. Send the whole test, or add "
    '"ended": "time" if the clock stopped it, or declare a rule for unfinished tests.'
)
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
    stops_early: bool = False  # before the program's stopping rule allows, with time left

    @property
    def finished_length(self) -> int:
        """How many items the test needs. One that stopped early might have gone on to the most."""
        if self.program.scoring.out_of_time and self.ended:
            return OUT_OF_TIME
        least, most = self.program.length
        return most if self.stops_early else least

    @property
    def ended(self) -> str | None:
        return self.fields.get("ended")

    @property
    def places_of_steps(self) -> list[int]:
        """Where the record has the items that are not pretest items, from 0."""
        pretest = Code.PRETEST.value
        return [place for place, code in enumerate(self.scores) if code != pretest]

    @property
    def excluded(self) -> list[int]:
        """The rows of the pool that the engine must not give."""
        rows = self.program.item_index
        return [rows[item] for item in self.fields.get("exclude") or () if item in rows]

    @property
    def language(self) -> str | None:
        return self.fields.get("language")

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
    data: object,
    programs: Mapping[str, Program],
    only: str | None = None,
    finished: bool = True,
    version: Program | None = None,
) -> Record:
    """A record that is fit to score, or RecordError with all that is wrong.

    With `only`, the record need not name its program, and may name no other. Unless `finished`,
    it may have any length. It is of the version that its digest names, or else of the current one,
    unless it is being scored again under another `version`.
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
    program = given_under = programs[str(program_id)]
    if (digest := fields.get("digest")) and digest != program.digest:
        if digest not in (kept := versions_of(programs, program.id)):
            message = (
                f"Names a version of {quoted(program.id)} that is not at hand. Put its folder in "
                "the program's versions/ or, in Python, load that folder."
            )
            raise RecordError(*faults, Fault("/digest", message))
        program = given_under = kept[digest]
    program = version if version and version.id == program.id else program

    responses = fields.get("responses", [])
    items, scores = check_responses(program, responses, faults)
    seeds = (
        responses[place].get("seed") if item >= 0 else None for place, item in enumerate(items)
    )
    is_out_of_time = bool(program.scoring.out_of_time and fields.get("ended"))
    faults += form_faults(program, items, scores, seeds, finished and not faults, is_out_of_time)
    if fields.get("exclude"):
        faults += _unknown_exclusions(fields["exclude"], program, programs)
    if faults:
        raise RecordError(*faults)
    record = Record(program, fields["id"], items, scores, fields)
    if finished and not record.ended:
        record.stops_early = _stops_early(record, given_under if digest else None, programs)
        if record.stops_early and not program.scores_unfinished:
            raise RecordError(Fault("/responses", STOPS_EARLY))
    return record


def versions_of(programs: Mapping[str, Program], program_id: str) -> dict[str, Program]:
    """Every version of a program that is at hand, by digest."""
    if isinstance(programs, Catalog):
        return programs.versions(program_id)
    return {programs[program_id].digest: programs[program_id]}


def history_of_records(records: Sequence[Record]) -> History:
    """Of records of one program."""
    seeds = np.array([record.seed or 0 for record in records], dtype=np.uint64)
    excluded = None
    if any(record.fields.get("exclude") for record in records):
        excluded = _padded([record.excluded for record in records], -1)
    return history_of(records[0].program, *as_arrays(records), seeds, excluded)


def as_arrays(records: Sequence[Record]) -> tuple[Ints, Ints]:
    """Items padded with -1 and scores padded with 0, both (n_records, length)."""
    items, scores = [record.items for record in records], [record.scores for record in records]
    return _padded(items, -1), _padded(scores, 0)


def _padded(rows: list[list[int]], filler: int) -> Ints:
    longest = max(map(len, rows))
    return np.array([row + [filler] * (longest - len(row)) for row in rows], np.intp)


def _unknown_exclusions(
    item_ids: list[str], program: Program, programs: Mapping[str, Program]
) -> list[Fault]:
    """A misspelled id would exclude nothing. One that only another version has is no mistake."""
    faults = []
    for item_id in (item_id for item_id in item_ids if item_id not in program.item_index):
        if not any(
            item_id in kept.item_index for kept in versions_of(programs, program.id).values()
        ):
            alike = program.item_spellings.get(item_id.strip().casefold())
            remedy = f"Did you mean {alike!r}?" if alike else "Correct the id, or leave it out."
            problem = (
                f"Item {quoted(item_id)} is in no pool of {quoted(program.id)} that is at hand."
            )
            faults.append(Fault("/exclude", f"{problem} {remedy}"))
    return faults[:MOST_FAULTS]


def _stops_early(
    record: Record, given_under: Program | None, programs: Mapping[str, Program]
) -> bool:
    """Whether the test ends where the version that gave it would have gone on.

    A later correction must not make a finished test an unfinished one. So where the record does
    not name its version, it stops early only if it does so under every version that is kept.
    """

    def stops_early_under(version: Program) -> bool:
        faults: list[Fault] = []
        items, scores = check_responses(version, list(record.fields["responses"]), faults)
        if faults or not version.length[0] <= len(items) - scores.count(Code.PRETEST):
            return True  # That version cannot have given a test that ended here.
        if not version.has_stopping_rule:  # Its engine goes on to the greatest length.
            return len(items) - scores.count(Code.PRETEST) < version.length[1]
        same_test = Record(version, record.id, items, scores, record.fields)
        return bool(history_of_records([same_test]).stops_early()[0])

    program = record.program
    length = len(record.items) - record.scores.count(Code.PRETEST)
    if not (program.has_stopping_rule and program.length[0] <= length < program.length[1]):
        return False
    if given_under:
        return stops_early_under(given_under)
    return stops_early_under(program) and all(
        map(stops_early_under, versions_of(programs, program.id).values())
    )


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
