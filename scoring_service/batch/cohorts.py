"""Valid tests as arrays, from a chunk of any file. A table's never become objects one by one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as arrow

from scoring_service.arrays import Bools, Ints
from scoring_service.batch.checking import Failure, checked
from scoring_service.errors import RecordError
from scoring_service.fingerprints import fingerprints_of_tests
from scoring_service.formats.records.entries import Entry, Reading
from scoring_service.formats.records.entry_blocks import EntryBlock
from scoring_service.formats.writers import column_of
from scoring_service.programs import Program
from scoring_service.records import Record, check_record
from scoring_service.records.forms import check_forms
from scoring_service.records.history import history_of
from scoring_service.records.responses import ResponseError, recall_response
from scoring_service.records.schema import LONGEST_ID, LONGEST_NAME
from scoring_service.records.validation import as_arrays
from scoring_service.tabular.blocks import combinations, factorized
from scoring_service.trust.withdrawals import Withdrawals

TEXT_FIELDS = ("id", "candidate_id", "candidate_name", "taken_on", "ended")
_LONGEST = {"id": LONGEST_ID, "candidate_id": LONGEST_ID, "candidate_name": LONGEST_NAME}
_SHARED_FIELDS = ("program", "digest", "ended", "language")  # Few records differ in these.
_FAULTY = -2  # in place of a row of the pool


@dataclass(frozen=True, eq=False)
class Cohort:
    """Valid tests of one version of a program."""

    program: Program
    places: Ints  # (n_tests,) in the chunk that they came from
    items: Ints  # (n_tests, longest) rows of the pool, padded with -1
    codes: Ints  # (n_tests, longest) scores or Codes
    finished_lengths: Ints | None  # None where each needs the program's least
    fields: dict[str, arrow.Array]  # each of TEXT_FIELDS
    meta: dict[str, arrow.Array]  # the user's own fields, null where a test has none

    def are_withdrawn(self, withdrawals: Withdrawals) -> Bools:
        if not withdrawals:
            return np.zeros(len(self.places), dtype=bool)
        program_ids = arrow.repeat(self.program.id, len(self.places))
        return withdrawals.are_withdrawn(fingerprints_of_tests(program_ids, self.fields["id"]))


def cohorts_of(
    chunk: list[Entry] | EntryBlock, reading: Reading
) -> tuple[list[Cohort], dict[int, Failure]]:
    """The chunk's valid tests, and by its place each record that is not valid."""
    cohorts, others = plain_cohorts(chunk, reading)
    records = dict(zip(others, checked(list(others.values()), reading), strict=True))
    failures = {place: found for place, found in records.items() if isinstance(found, Failure)}
    sound = {place: found for place, found in records.items() if isinstance(found, Record)}
    return cohorts + cohorts_of_records(sound), failures


def plain_cohorts(
    chunk: list[Entry] | EntryBlock, reading: Reading
) -> tuple[list[Cohort], dict[int, Entry]]:
    """The tests that pass validation as columns, and by its place each entry that does not."""
    if isinstance(chunk, list):
        return [], dict(enumerate(chunk))
    cohorts, is_left = list(_cohorts_in(chunk, reading)), np.ones(len(chunk), dtype=bool)
    for cohort in cohorts:
        is_left[cohort.places] = False
    left = np.flatnonzero(is_left)
    return cohorts, dict(zip(left.tolist(), chunk.entries(left), strict=True))


def cohorts_of_records(records: dict[int, Record]) -> list[Cohort]:
    """From records by their places."""
    by_program: dict[Program, list[int]] = {}
    for place, record in records.items():
        by_program.setdefault(record.program, []).append(place)
    return [_cohort([records[place] for place in places], places) for places in by_program.values()]


def _cohort(records: Sequence[Record], places: list[int]) -> Cohort:
    metas = [record.fields.get("meta") or {} for record in records]
    return Cohort(
        records[0].program,
        np.array(places),
        *as_arrays(records),
        np.array([record.finished_length for record in records]),
        {
            name: arrow.array([getattr(r, name) for r in records], arrow.string())
            for name in TEXT_FIELDS
        },
        {
            name: column_of([meta.get(name) for meta in metas])
            for name in dict.fromkeys(name for meta in metas for name in meta)
        },
    )


def _cohorts_in(block: EntryBlock, reading: Reading) -> Iterator[Cohort]:
    """The records that validation passes as columns, a distinct value at a time.

    Any other is left to `check_record`, which says what is wrong with it or else finds it sound:
    one with an item model, say, or one that may have stopped early or run out of time.
    """
    shared, which = combinations([block.column(name) for name in _SHARED_FIELDS])
    is_plain = _has_plain_fields(block)
    for number, cells in enumerate(shared):
        places = np.flatnonzero(is_plain & (which == number))
        fields = {name: cell for name, cell in zip(_SHARED_FIELDS, cells, strict=True) if cell}
        try:
            empty = fields | {"id": "any", "responses": []}
            program = check_record(empty, reading.programs, reading.only, finished=False).program
        except RecordError:
            continue
        if program.scoring.out_of_time and "ended" in fields:
            continue
        items, codes = _checked_responses(program, block, places)
        is_sound = (items != _FAULTY).all(axis=1) & ~check_forms(program, items, codes)
        if program.has_stopping_rule and "ended" not in fields:
            is_sound[is_sound] = ~history_of(
                program, items[is_sound], codes[is_sound]
            ).stops_early()
        if not is_sound.all():
            places, items, codes = places[is_sound], items[is_sound], codes[is_sound]
        if len(places):
            yield Cohort(program, places, items, codes, None, *_fields_and_meta(block, places))


def _has_plain_fields(block: EntryBlock) -> Bools:
    is_plain = ~block.fields["id"].is_empty() & block.column("seed").matching(r"\d{0,18}")
    for name, longest in _LONGEST.items():
        is_plain &= block.column(name).lengths() <= longest
    is_plain &= block.column("exclude").is_empty()
    is_plain[list(block.faults)] = False
    return is_plain


def _checked_responses(program: Program, block: EntryBlock, places: Ints) -> tuple[Ints, Ints]:
    """These records' items and codes. An item is _FAULTY where its response must be looked into."""
    given = block.given if len(places) == len(block) else block.given[places]
    pairs = np.tile([-1, 0], (len(block.responses) + 1, 1))  # The last serves the padding.
    used: Sequence[int] = range(len(block.responses))
    if len(places) < len(block):
        used = factorized(given[given >= 0], len(block.responses))[0].tolist()
    for at in used:
        pairs[at] = _checked_response(program, block.responses[at])
    items, codes = pairs.T.copy()
    return items[given], codes[given]


def _checked_response(program: Program, response: dict[str, Any]) -> tuple[int, int]:
    with suppress(ResponseError):
        item, code, _ = recall_response(program, response)
        if item not in program.models:  # Whether it is a repeat depends on its seed.
            return item, code
    return _FAULTY, 0


def _fields_and_meta(block: EntryBlock, places: Ints) -> tuple[dict[str, Any], dict[str, Any]]:
    fields = {}
    for name in TEXT_FIELDS:
        column = block.column(name).take(places)
        fields[name] = column.cells(absent=column.is_empty())
    meta = {
        name: column.take(places).cells(absent=~has_it[places])
        for name, (column, has_it) in block.meta.items()
        if has_it[places].any()
    }
    return fields, meta
