"""A long table: a row for each response."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from scoring_service.errors import Fault, InputError, nearest, quoted
from scoring_service.fingerprints import fingerprints_of_tests
from scoring_service.formats.records.cells import CellError
from scoring_service.formats.records.entry_blocks import EntryBlock, as_whole_number
from scoring_service.formats.records.grouping import grouped
from scoring_service.formats.records.layouts import (
    BLANK,
    EMPTY_CELL,
    NOT_GIVEN,
    UNCLEAR_BLANK,
    DistinctResponses,
    Layout,
)
from scoring_service.formats.records.repeats import SeenTests
from scoring_service.formats.records.times import TIME_NAMES, read_seconds
from scoring_service.programs import Program
from scoring_service.programs.items import LARGEST_POOL
from scoring_service.programs.mistakes import NOT_OPERATIONAL, OPERATIONAL, POINTS
from scoring_service.records.schema import MOST_RESPONSES
from scoring_service.tabular.blocks import Block, Column, Indices, Mask, combinations
from scoring_service.tabular.reading import EMPTY

RESPONSE_COLUMNS = ("item", "score", "answer", "status", "instance_seed")
MOST_ROWS_OF_RECORD = LARGEST_POOL  # A long table may list the items that were not given too.
_ATTEMPT = re.compile(
    r"(test_?)?(attempt|sitting|opportunity|administration|retake|occasion|wave|window|session|"
    r"form|booklet)(_?(id|no\.?|num|number|#))?|test_?id"
)
_ORDER = re.compile(r"(item_)?(order|seq(uence)?)(_?(no|num|number))?")
_UNANSWERED = re.compile(r"(is_)?(omit(ted)?|skip(ped)?|not_reached)")


class Long(Layout):
    def entry_blocks(self) -> Iterator[EntryBlock]:
        self._check_header()
        self._seen = SeenTests()
        blocks, may_use_disk = self.table.blocks(), self.reading.may_use_disk
        for block, records in grouped(blocks, self._records_of, self._check_counts, may_use_disk):
            yield _Records(self, block, records).entries

    @property
    def own_columns(self) -> list[int]:
        known = {*self.fields.values(), *map(self.at.get, [*RESPONSE_COLUMNS, "position"])}
        return [index for index in self.at.values() if index not in {*known, self.time_column}]

    @cached_property
    def time_column(self) -> int | None:
        names = (name for name in TIME_NAMES if name in self.at and name not in self.carried)
        return self.at.get(next(names, ""))

    @cached_property
    def maximum_column(self) -> str:
        """One that gives each item's greatest score, if there is one."""
        names = (name for name in self.at if name.startswith("max") and name not in self.carried)
        return next(filter(POINTS.fullmatch, names), "")

    def _check_header(self) -> None:
        if not {"score", "answer"} & self.at.keys():
            message = "Has a column 'item' but none called 'score' or 'answer'. Add one."
            raise InputError(Fault(self.table.name, message))
        for name in (self.table.columns[index] for index in self.own_columns):
            meant = nearest(name, {*RESPONSE_COLUMNS, "position"} - self.at.keys())
            if meant and name not in self.carried:
                remedy = f"Call it {meant!r}, or carry it along with --carry {quoted(name)}."
                raise InputError(Fault(self.table.place(column=name), f"Is not known. {remedy}"))

    def _records_of(self, block: Block) -> Indices:
        """Only the first row of each run with one program and id need be looked up."""
        ids, programs = block.columns[self.fields["id"]], Column.filled("", len(block))
        if "program" in self.fields:
            programs = block.columns[self.fields["program"]].with_cell_replaced(
                "", self.reading.only or ""
            )
        starts = np.flatnonzero(
            np.diff(ids.codes, prepend=-1) | np.diff(programs.codes, prepend=-1)
        )
        tests = fingerprints_of_tests(programs.take(starts).cells(), ids.take(starts).cells())
        return (
            self._seen.assign_numbers(tests)
            .astype(np.int32)
            .repeat(np.diff(starts, append=len(block)))
        )

    def _check_counts(self, block: Block, n_rows: Indices) -> None:
        if n_rows.max() > MOST_ROWS_OF_RECORD:
            row, column = int(block.numbers[n_rows.argmax()]), self.table.header[self.fields["id"]]
            message = f"Over {MOST_ROWS_OF_RECORD:,} rows have this id. Give each record its own."
            raise InputError(Fault(self.table.place(row, column), message))

    def code_of_row(
        self, responses: DistinctResponses, program: Program, cells: dict[str, str]
    ) -> int:
        """What a row with these cells in the columns of a response stands for."""
        response: dict[str, Any] = {}
        for name in (name for name in ("score", "answer", "status") if name in cells):
            try:
                part = self.cells.part(name, cells[name])
            except CellError as error:
                return responses.add_fault(self.at[name], str(error))
            response = part | response if name == "answer" else response | part
        if not response:
            written = {cells.get("score", ""), cells.get("answer", "")}
            if written - EMPTY:
                return NOT_GIVEN
            if self.reading.blank != "omitted":
                return BLANK if any(written) else EMPTY_CELL
            response = {"status": "omitted"}
        if cells.get("instance_seed", "") not in EMPTY:
            response["seed"] = as_whole_number(cells["instance_seed"])
        item_id = program.item_spellings.get(cells["item"].casefold(), cells["item"])
        if (
            maximum := cells.get(self.maximum_column, "")
        ) not in EMPTY and item_id in program.item_index:
            max_score = program.items[program.item_index[item_id]].max_score
            if max_score and as_whole_number(maximum) != max_score:
                message = (
                    f"Is {quoted(maximum)}, but the item is out of {max_score} in pool.csv. Make them "
                    f"agree, or add --carry {quoted(self.maximum_column)}."
                )
                return responses.add_fault(self.at[self.maximum_column], message)
        return responses.add({"item": item_id} | response)


class _Records:
    """Makes the entries of a block of whole records. `record_of` has each row's record."""

    def __init__(self, layout: Long, block: Block, record_of: Indices) -> None:
        self.layout, self.block, self.record_of = layout, block, record_of
        self.starts = np.flatnonzero(np.diff(record_of, prepend=-1))
        self.responses = DistinctResponses()
        self._begin()
        self._add_meta()
        programs, which = layout.programs_of(self.entries)
        codes = self._codes(programs, which)
        self._add_responses(codes)
        for at, program in enumerate(programs):
            if program and program.length[0] < program.length[1] and not layout.reading.blank:
                self._check_blanks(program, np.flatnonzero(which == at), codes)

    def _fault(self, row: int, column: int, message: str) -> None:
        record, number = int(self.record_of[row]), int(self.block.numbers[row])
        self.layout.fault(self.entries, record, column, message, number)

    def _first_of_each_record(self, rows: Mask) -> list[int]:
        chosen = np.flatnonzero(rows)
        return chosen[np.diff(self.record_of[chosen], prepend=-1) > 0].tolist()

    def _first_filled(self, column: Column) -> Indices:
        """For each record, the first row that has a value in the column, or else its first row."""
        firsts = self.starts.copy()
        if (is_empty := column.is_empty())[self.starts].any():
            rows = self._first_of_each_record(~is_empty)
            firsts[self.record_of[rows]] = rows
        return firsts

    def _departures(self, column: Column, firsts: Indices) -> Mask:
        """The rows with a value that is not the one in their record's row of `firsts`."""
        differs = column.codes != column.codes[firsts][self.record_of]
        return differs & ~column.is_empty() if differs.any() else differs

    def _refuse_departures(self, index: int, remedy: str) -> None:
        """In a column that must hold one value for each record."""
        column = self.block.columns[index]
        firsts = self._first_filled(column)
        for row in self._first_of_each_record(self._departures(column, firsts)):
            first = self.block.numbers[firsts[self.record_of[row]]]
            self._fault(row, index, f"Differs from row {first}, which has the same id. {remedy}")

    def _begin(self) -> None:
        layout, block = self.layout, self.block
        columns = [column.take(self.starts) for column in block.columns]
        for index in layout.fields.values():
            columns[index] = block.columns[index].take(self._first_filled(block.columns[index]))
        self.entries = layout.begin(Block(block.numbers[self.starts], columns))
        for row, number in block.rows_with_problems():
            fault = Fault(layout.table.place(number), block.problems[number])
            self.entries.add_fault(int(self.record_of[row]), fault)
        for index in layout.fields.values():
            self._refuse_departures(index, "Make them agree.")

    def _add_meta(self) -> None:
        """A column that changes from response to response is no fact about the record."""
        layout = self.layout
        for index in layout.own_columns:
            name, column = layout.table.columns[index], self.block.columns[index]
            if name not in layout.carried:
                self._refuse_what_bears_on_scores(index)
            if _ATTEMPT.fullmatch(name) and name not in layout.carried:
                remedy = f"Give each test its own id or, if this is one test, add --carry {quoted(name)}."
                self._refuse_departures(index, remedy)
            varies = np.logical_or.reduceat(self._departures(column, self.starts), self.starts)
            self.entries.meta[layout.table.header[index]] = column.take(self.starts), ~varies

    def _refuse_what_bears_on_scores(self, index: int) -> None:
        """A column of the user's own is not read, so it must not say how a response counts."""
        name, column = self.layout.table.columns[index], self.block.columns[index]
        matters = column.matching("omitted|not[ _]reached|pretest|voided")
        matters &= np.logical_or.reduceat(self._departures(column, self.starts), self.starts)[
            self.record_of
        ]
        remedy = "Write it in a column 'status'"
        if NOT_OPERATIONAL.fullmatch(name) or _UNANSWERED.fullmatch(name):
            matters = column.matching(r"1(\.0)?|true|yes|y|x")
        elif OPERATIONAL.fullmatch(name):
            matters = column.matching(r"0(\.0)?|false|no|n")
        elif _ORDER.fullmatch(name):
            pairs = self.record_of.astype(np.int64) * len(column.distinct) + column.codes
            matters = ~column.is_empty()
            matters[np.unique(pairs, return_index=True)[1]] = False
            remedy = "It is there twice under one id. Give each test its own id"
        for row in self._first_of_each_record(matters):
            message = f"{quoted(column[row])} is not read. {remedy}, or add --carry {quoted(name)}."
            self._fault(row, index, message)

    def _codes(self, programs: list[Program | None], which: Indices) -> Indices:
        """What each row stands for."""
        layout = self.layout
        names = [name for name in (*RESPONSE_COLUMNS, layout.maximum_column) if name in layout.at]
        columns = [self.block.columns[layout.at[name]] for name in names]
        numbered = Column.of_text(list(map(str, range(len(programs)))))
        distinct, which_row = combinations([numbered.take(which).take(self.record_of), *columns])
        codes = [
            layout.code_of_row(self.responses, program, dict(zip(names, cells, strict=True)))
            if (program := programs[int(number)])
            else NOT_GIVEN
            for number, *cells in distinct
        ]
        return np.array(codes, dtype=np.int32)[which_row]

    def _add_responses(self, codes: Indices) -> None:
        for row in np.flatnonzero(codes < EMPTY_CELL).tolist():
            self._fault(row, *self.responses.fault(codes[row]))
        rows = self._in_order_given(np.flatnonzero(codes >= 0))
        lengths = np.bincount(self.record_of[rows], minlength=len(self.starts))
        for record in np.flatnonzero(lengths > MOST_RESPONSES).tolist():
            message = f"Has {lengths[record]:,} responses. Give a test at most {MOST_RESPONSES:,}."
            self.layout.fault(self.entries, record, self.layout.fields["id"], message)
        if lengths.max() > MOST_RESPONSES:
            rows = rows[lengths[self.record_of[rows]] <= MOST_RESPONSES]
            lengths[lengths > MOST_RESPONSES] = 0
        given = np.full((len(lengths), lengths.max()), -1, dtype=np.int32)
        given[np.arange(given.shape[1]) < lengths[:, None]] = codes[rows]
        self.entries.responses, self.entries.given = self.responses.distinct, given
        if (index := self.layout.time_column) is not None:
            seconds, problems = read_seconds(self.layout.table, index, self.block.columns[index])
            for row, problem in problems.items():
                self._fault(row, index, problem)
            self.entries.seconds = np.full(given.shape, np.nan)
            self.entries.seconds[given >= 0] = seconds[rows]

    def _in_order_given(self, rows: Indices) -> Indices:
        """A test's responses each have a position of their own, or none has one."""
        if (index := self.layout.at.get("position")) is None:
            return rows
        positions = self._positions(index)[rows]
        records, is_missing = self.record_of[rows], np.isnan(positions)
        if ((np.diff(positions) <= 0) & (np.diff(records) == 0)).any():
            order = np.lexsort([positions, records])
            rows, positions, is_missing = rows[order], positions[order], is_missing[order]
        has_any = np.bincount(records, ~is_missing, len(self.starts)) > 0
        for row in rows[is_missing & has_any[records]].tolist():
            self._fault(
                row, index, "Is empty. Give every response of a test its position, or none."
            )
        for at in np.flatnonzero((np.diff(positions) == 0) & (np.diff(records) == 0)).tolist():
            message = (
                f"Is also that of row {self.block.numbers[rows[at]]}, which has the same id. "
                "Give each test its own id, and each response its own position."
            )
            self._fault(rows[at + 1], index, message)
        return rows

    def _positions(self, index: int) -> Any:
        """Each row's position, or NaN."""
        column, numbers, problems = self.block.columns[index], [], {}
        for code, cell in enumerate(column.distinct.to_pylist()):
            try:
                numbers.append(np.nan if cell in EMPTY else self.layout.cells.number(cell))
            except CellError as error:
                numbers.append(np.nan)
                problems[code] = str(error)
        for row in (
            np.flatnonzero(np.isin(column.codes, list(problems))).tolist() if problems else ()
        ):
            self._fault(row, index, problems[column.codes[row]])
        return np.array(numbers)[column.codes]

    def _check_blanks(self, program: Program, records: Indices, codes: Indices) -> None:
        """For a program whose tests vary in length."""
        is_unclear, is_sound = np.zeros((2, len(self.starts)), dtype=bool)
        is_unclear[records] = self.layout.has_unclear_length(self.entries, program, records)
        is_sound[records] = ~np.isin(records, list(self.entries.faults))
        # An empty row was written for some reason, so not even a rule for stopping explains it.
        unclear = ((codes == BLANK) & is_unclear[self.record_of]) | (
            (codes == EMPTY_CELL) & is_sound[self.record_of]
        )
        column = self.layout.at.get("score", self.layout.at.get("answer", 0))
        for row in self._first_of_each_record(unclear):
            self._fault(row, column, UNCLEAR_BLANK)
