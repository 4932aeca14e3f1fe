"""A long table: a row for each response."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from scoring_service.errors import Fault, InputError, nearest, quoted
from scoring_service.formats.records.cells import CellError
from scoring_service.formats.records.entry_blocks import EntryBlock, as_whole_number
from scoring_service.formats.records.layouts import (
    BLANK,
    EMPTY_CELL,
    NOT_GIVEN,
    UNCLEAR_BLANK,
    DistinctResponses,
    Layout,
)
from scoring_service.formats.records.record_rows import RecordRows
from scoring_service.formats.records.times import TIME_NAMES, read_seconds
from scoring_service.programs import Program
from scoring_service.programs.mistakes import NOT_OPERATIONAL, OPERATIONAL, POINTS
from scoring_service.records.schema import MOST_RESPONSES
from scoring_service.tabular.blocks import Block, Column, Indices, combinations
from scoring_service.tabular.reading import EMPTY

RESPONSE_COLUMNS = ("item", "score", "answer", "status", "instance_seed")
_ATTEMPT = re.compile(
    r"(test_?)?(attempt|sitting|opportunity|administration|retake|occasion|wave|window|session|"
    r"form|booklet)(_?(id|no\.?|num|number|#))?|test_?id"
)
_ORDER = re.compile(r"(item_)?(order|seq(uence)?)(_?(no|num|number))?")
_UNANSWERED = re.compile(r"(is_)?(omit(ted)?|skip(ped)?|not_reached)")


class Long(Layout):
    has_row_for_each_record = False

    def entries_of(self, block: Block, record_of: Indices) -> EntryBlock:
        return _Records(self, block, record_of).entries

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

    def check_header(self) -> None:
        if not {"score", "answer"} & self.at.keys():
            message = "Has a column 'item' but none called 'score' or 'answer'. Add one."
            raise InputError(Fault(self.table.name, message))
        for name in (self.table.columns[index] for index in self.own_columns):
            meant = nearest(name, {*RESPONSE_COLUMNS, "position"} - self.at.keys())
            if meant and name not in self.carried:
                remedy = f"Call it {meant!r}, or carry it along with --carry {quoted(name)}."
                raise InputError(Fault(self.table.place(column=name), f"Is not known. {remedy}"))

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


class _Records(RecordRows):
    """Makes the entries of a block of whole records."""

    layout: Long

    def __init__(self, layout: Long, block: Block, record_of: Indices) -> None:
        super().__init__(layout, block, record_of)
        self.responses = DistinctResponses()
        self._add_meta()
        programs, which = layout.programs_of(self.entries)
        codes = self._codes(programs, which)
        self._add_responses(codes)
        for at, program in enumerate(programs):
            if program and program.length[0] < program.length[1] and not layout.reading.blank:
                self._check_blanks(program, np.flatnonzero(which == at), codes)

    def _add_meta(self) -> None:
        layout = self.layout
        for index in layout.own_columns:
            name = layout.table.columns[index]
            if name not in layout.carried:
                self._refuse_what_bears_on_scores(index)
            if _ATTEMPT.fullmatch(name) and name not in layout.carried:
                remedy = f"Give each test its own id or, if this is one test, add --carry {quoted(name)}."
                self.refuse_departures(index, remedy)
            self.add_meta(index)

    def _refuse_what_bears_on_scores(self, index: int) -> None:
        """A column of the user's own is not read, so it must not say how a response counts."""
        name, column = self.layout.table.columns[index], self.block.columns[index]
        matters = column.matching("omitted|not[ _]reached|pretest|voided")
        matters &= np.logical_or.reduceat(self.departures(column, self.starts), self.starts)[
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
        for row in self.first_of_each_record(matters):
            message = f"{quoted(column[row])} is not read. {remedy}, or add --carry {quoted(name)}."
            self.fault(row, index, message)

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
            self.fault(row, *self.responses.fault(codes[row]))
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
                self.fault(row, index, problem)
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
            self.fault(row, index, "Is empty. Give every response of a test its position, or none.")
        for at in np.flatnonzero((np.diff(positions) == 0) & (np.diff(records) == 0)).tolist():
            message = (
                f"Is also that of row {self.block.numbers[rows[at]]}, which has the same id. "
                "Give each test its own id, and each response its own position."
            )
            self.fault(rows[at + 1], index, message)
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
            self.fault(row, index, problems[column.codes[row]])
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
        for row in self.first_of_each_record(unclear):
            self.fault(row, column, UNCLEAR_BLANK)
