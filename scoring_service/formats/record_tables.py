"""Records from tables: wide (a column for each item) or long (a row for each response)."""

import itertools
import pickle
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import cache
from typing import Any

from scoring_service.errors import Fault, InputError, nearest, quoted
from scoring_service.formats.cells import CellError, CellReader
from scoring_service.formats.entries import Entry, Reading
from scoring_service.programs import Program
from scoring_service.programs.items import LARGEST_POOL
from scoring_service.tabular import Row, Table
from scoring_service.tabular.reading import EMPTY, ROWS_SAMPLED, column_name

# Columns that fill a record's fields. The first name of each is its own.
FIELD_COLUMNS = {
    "program": ("program",),
    "seed": ("seed",),
    "taken_on": ("taken_on", "test_date", "date"),
    "candidate_id": ("candidate_id", "candidate.id"),
    "candidate_name": ("candidate_name", "candidate.name", "name", "student_name", "full_name"),
}
RESPONSE_COLUMNS = ("item", "score", "answer", "status", "position", "instance_seed")
MOST_COLUMNS_NAMED = 50
MOST_ROWS_OF_RECORD = LARGEST_POOL  # A long table may list the items that were not given too.


def table_entries(table: Table, reading: Reading) -> Iterator[Entry]:
    sample = list(itertools.islice(table.rows, ROWS_SAMPLED))
    layout = Long if "item" in table.columns else Strings if "answers" in table.columns else Wide
    return layout(table, reading, sample).entries(itertools.chain(sample, table.rows))


class _Layout:
    def __init__(self, table: Table, reading: Reading, sample: list[Row]) -> None:
        self.table, self.reading, self.sample = table, reading, sample
        self.at = {column: index for index, column in enumerate(table.columns)}
        self.fields = {
            field: self.at[found]
            for field, names in ({"id": (reading.id_column,)} | FIELD_COLUMNS).items()
            if (found := next((name for name in names if name in self.at), None))
        }
        dates = [row.cells[self.fields["taken_on"]] for row in sample if "taken_on" in self.fields]
        self.cells = CellReader(table, reading, dates)
        if "program" not in self.fields and not reading.only:
            said = "Does not say which program its records are of."
            raise InputError(Fault(table.name, f"{said} Name it, or add a column 'program'."))

    def program_of(self, row: Row) -> Program | None:
        """None where there is no such program, which validation then reports."""
        named = row.cells[self.fields["program"]] if "program" in self.fields else None
        return self.reading.programs.get(named or self.reading.only or "")

    def record(self, row: Row, carried: list[int], faults: list[Fault]) -> dict[str, Any]:
        """A record with all but its responses."""
        record: dict[str, Any] = {}
        for field, index in self.fields.items():
            cell = row.cells[index]
            if not cell or (field in ("taken_on", "seed") and cell in EMPTY):
                continue
            if field.startswith("candidate_"):
                record.setdefault("candidate", {})[field.removeprefix("candidate_")] = cell
                continue
            try:
                record[field] = self.cells.day(cell) if field == "taken_on" else cell
                if field == "seed":
                    record[field] = _as_seed(cell)
            except CellError as error:
                faults.append(self.fault(row, index, str(error)))
        if carried:
            record["meta"] = {self.table.header[index]: row.cells[index] for index in carried}
        return record

    def fault(self, row: Row, index: int, message: str) -> Fault:
        return Fault(self.table.place(row, self.table.header[index]), message)


class Wide(_Layout):
    def entries(self, rows: Iterator[Row]) -> Iterator[Entry]:
        columns_of = cache(self._columns)
        for row in rows:
            faults = [Fault(self.table.place(row), row.problem)] if row.problem else []
            program = self.program_of(row)
            items, carried = columns_of(program) if program else ([], [])
            record = self.record(row, carried, faults)
            record["responses"] = responses = []
            cells = row.cells
            for index, item, read in [column for column in items if cells[column[0]]]:
                try:
                    if response := read(cells[index]):
                        responses.append({"item": item} | response)
                except CellError as error:
                    faults.append(self.fault(row, index, str(error)))
            yield Entry(self.table.place(row), record, tuple(faults))

    def _columns(self, program: Program) -> tuple[list[tuple[int, str, Any]], list[int]]:
        """The items' columns with their readers, and the columns that are carried along."""
        ids = {column_name(item.id): item for item in program.items}
        items, others = [], []
        for index, column in enumerate(self.table.columns):
            if column in ids and index != self.fields["id"]:
                items.append((index, ids[column].id, self.cells.reader(ids[column])))
            elif index not in self.fields.values():
                others.append(index)
        if not items:
            said = f"Has no column for any item of {quoted(program.id)}."
            remedy = "Name a column after each item, or give the columns id, item and score."
            raise InputError(Fault(self.table.name, f"{said} {remedy}"))
        if "program" in self.fields and not self.reading.only:
            others = [index for index in others if not self._is_any_item(index)]
        absent = [item.id for column, item in ids.items() if column not in self.at]
        shapes = {_shape(item.id) for item in program.items}
        suspects = (self._suspect(index, program, absent, shapes) for index in others)
        if faults := list(itertools.islice(filter(None, suspects), MOST_COLUMNS_NAMED)):
            raise InputError(*faults)
        return items, others

    def _is_any_item(self, index: int) -> bool:
        name = self.table.header[index].casefold()
        return any(name in program.item_spellings for program in self.reading.programs.values())

    def _suspect(
        self, index: int, program: Program, absent: list[str], shapes: set[str]
    ) -> Fault | None:
        """A misspelt item's column must never pass as one of the user's own."""
        name = self.table.header[index]
        if column_name(name) in map(column_name, self.reading.carry):
            return None
        like_an_id = _shape(name) in shapes
        meant = nearest(name, absent)
        values = {row.cells[index] for row in self.sample} - EMPTY
        # Where all tests have one length, a lost column shows as a short record anyway.
        may_hide = absent and program.length[0] < program.length[1]
        if like_an_id or meant or (may_hide and all(len(value) == 1 for value in values)):
            hint = f"Did you mean {meant!r}?" if meant else "Correct its name."
            said = f"Is no item of {quoted(program.id)}. {hint}"
            remedy = f"If it is your own column, carry it along with --carry {quoted(name)}."
            return Fault(self.table.place(column=name), f"{said} {remedy}")
        return None


class Strings(_Layout):
    """A character for each item, in the order of the row's form or else of pool.csv."""

    def entries(self, rows: Iterator[Row]) -> Iterator[Entry]:
        at, forms = self.at["answers"], self.reading.forms
        carried = [index for index in self.at.values() if index not in (at, *self.fields.values())]
        if forms and forms.column not in self.at:
            said = f"Needs the column {forms.column!r}, to name each row's form."
            raise InputError(Fault(self.table.name, said))
        for row in rows:
            faults = [Fault(self.table.place(row), row.problem)] if row.problem else []
            record, program = self.record(row, carried, faults), self.program_of(row)
            record["responses"] = []
            try:
                if program:
                    form = self._form(program, row)
                    record["responses"] = self._responses(program, form, row.cells[at])
            except CellError as error:
                faults.append(self.fault(row, at, str(error)))
            yield Entry(self.table.place(row), record, tuple(faults))

    def _form(self, program: Program, row: Row) -> Collection[str]:
        if not (forms := self.reading.forms):
            return program.item_index
        name = row.cells[self.at[forms.column]]
        if not (form := forms.items.get(name.casefold())):
            raise CellError(f"Its form, {quoted(name)}, is not in --forms. Add it there.")
        return form

    def _responses(
        self, program: Program, form: Collection[str], answers: str
    ) -> list[dict[str, Any]]:
        if len(answers) != len(form):
            said = f"Has {len(answers)} characters for a form of {len(form)} items."
            raise CellError(f"{said} Give each item one, with '.' for no answer, or name --forms.")
        responses = []
        for name, cell in zip(form, answers.replace(" ", "."), strict=True):
            index = program.item_index.get(name)
            part = (
                {"answer": cell} if index is None else self.cells.reader(program.items[index])(cell)
            )
            if part:
                responses.append({"item": name} | part)
        return responses


def _as_seed(cell: str) -> int | str:
    """What is no whole number stays as it is, for validation to refuse."""
    return int(cell.removesuffix(".0")) if re.fullmatch(r"[0-9]{1,19}(\.0)?", cell) else cell


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name.casefold())


class Long(_Layout):
    def entries(self, rows: Iterator[Row]) -> Iterator[Entry]:
        if not {"score", "answer"} & self.at.keys():
            said = "Has a column 'item' but none called 'score' or 'answer'. Add one."
            raise InputError(Fault(self.table.name, said))
        known = {*self.fields.values(), *(self.at.get(name) for name in RESPONSE_COLUMNS)}
        others = [index for index in range(len(self.at)) if index not in known]
        for index in others:
            name = self.table.columns[index]
            meant = nearest(name, set(RESPONSE_COLUMNS) - self.at.keys())
            if meant and name not in map(column_name, self.reading.carry):
                remedy = f"Call it {meant!r}, or carry it along with --carry {quoted(name)}."
                raise InputError(Fault(self.table.place(column=name), f"Is not known. {remedy}"))
        for group in self._grouped(rows):
            yield self._entry(group, others)

    def _grouped(self, rows: Iterator[Row]) -> Iterator[list[Row]]:
        """Each record's rows, wherever in the file they are, in order of first appearance."""
        import sqlite3

        keys = [self.fields[field] for field in ("id", "program") if field in self.fields]
        runs = itertools.groupby(rows, lambda row: "\0".join([row.cells[key] for key in keys]))
        with closing(sqlite3.connect(self.reading.scratch)) as store:
            store.execute("CREATE TABLE runs (record TEXT, content BLOB)")
            store.executemany(
                "INSERT INTO runs VALUES (?, ?)",
                (
                    (key, pickle.dumps(list(map(tuple, self._of_one_record(run)))))
                    for key, run in runs
                ),
            )
            store.execute("CREATE INDEX by_record ON runs (record)")
            records = "SELECT record FROM runs GROUP BY record ORDER BY min(rowid)"
            for key in store.execute(records):
                found = store.execute(
                    "SELECT content FROM runs WHERE record = ? ORDER BY rowid", key
                )
                yield self._of_one_record(
                    Row(*row) for (content,) in found for row in pickle.loads(content)
                )

    def _of_one_record(self, rows: Iterable[Row]) -> list[Row]:
        held = list(itertools.islice(rows, MOST_ROWS_OF_RECORD + 1))
        if len(held) > MOST_ROWS_OF_RECORD:
            said = f"Over {MOST_ROWS_OF_RECORD:,} rows have this id. Give each record its own."
            raise InputError(self.fault(held[0], self.fields["id"], said))
        return held

    def _entry(self, rows: list[Row], others: list[int]) -> Entry:
        faults = [Fault(self.table.place(row), row.problem) for row in rows if row.problem]
        merged = list(rows[0].cells)
        for index in self.fields.values():
            given = [row for row in rows if row.cells[index]]
            merged[index] = given[0].cells[index] if given else ""
            if other := next((row for row in given if row.cells[index] != merged[index]), None):
                said = (
                    f"Differs from row {given[0].number}, which has the same id. Make them agree."
                )
                faults.append(self.fault(other, index, said))
        first = Row(rows[0].number, merged)
        # A column that changes from response to response is no fact about the record.
        steady = [i for i in others if all(row.cells[i] in ("", merged[i]) for row in rows)]
        record = self.record(first, steady, faults)
        program = self.program_of(first)
        placed = [self._response(row, program, faults) for row in rows] if program else []
        placed.sort(key=lambda pair: pair[0])
        record["responses"] = [response for _, response in placed if response]
        return Entry(self.table.place(first), record, tuple(faults))

    def _response(
        self, row: Row, program: Program, faults: list[Fault]
    ) -> tuple[float, dict[str, Any] | None]:
        """The row's position, and its response unless the item was not given."""
        name = row.cells[self.at["item"]]
        response: dict[str, Any] = {}
        position, not_given, seed = float(row.number), False, None
        for column in RESPONSE_COLUMNS[1:]:
            if column not in self.at:
                continue
            cell = row.cells[self.at[column]]
            try:
                if column == "position":
                    position = self.cells.number(cell) if cell not in EMPTY else position
                    continue
                if column == "instance_seed":
                    seed = _as_seed(cell) if cell not in EMPTY else None
                    continue
                part = self.cells.part(column, cell)
                not_given |= bool(cell) and not part
                response = part | response if column == "answer" else response | part
            except CellError as error:
                faults.append(self.fault(row, self.at[column], str(error)))
        # Dropping a blank row is safe only where the test's length would show the loss.
        if not response and (not_given or program.length[0] == program.length[1]):
            return position, None
        response |= {} if seed is None else {"seed": seed}
        return position, {"item": program.item_spellings.get(name.casefold(), name)} | response
