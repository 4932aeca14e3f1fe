"""A table of examinations. Each section's share of it is read as a table of single tests is."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

import numpy as np

from scoring_service.arrays import Floats
from scoring_service.errors import Fault, InputError, nearest, quoted, suggestion
from scoring_service.formats.records.cells import DOTS, CellError
from scoring_service.formats.records.entries import Reading
from scoring_service.formats.records.entry_blocks import EntryBlock, SectionBlock
from scoring_service.formats.records.layouts import FIELD_COLUMNS, Layout, OfSection
from scoring_service.formats.records.long import RESPONSE_COLUMNS, Long
from scoring_service.formats.records.record_rows import RecordRows
from scoring_service.formats.records.strings import Strings
from scoring_service.formats.records.times import timed_item
from scoring_service.formats.records.wide import Wide
from scoring_service.programs import Program
from scoring_service.programs.examination import Examination, Section
from scoring_service.records.sections import OF_WHOLE, problem_of_score
from scoring_service.tabular import Table
from scoring_service.tabular.blocks import Block, Column, Indices, Mask, combinations
from scoring_service.tabular.reading import EMPTY, column_name

NO_SECTION = -1
SECTION_FIELDS = sorted(FIELD_COLUMNS.keys() - OF_WHOLE - {"candidate_id", "candidate_name"})
_NO_RESPONSE = "|".join(map(re.escape, [*EMPTY, *DOTS]))
_OF_STRINGS = ("answers", "form", "booklet")


def layout_for(columns: Collection[str]) -> type[Layout]:
    return Long if "item" in columns else Strings if "answers" in columns else Wide


def holds_examinations(table: Table, reading: Reading) -> bool:
    """By the program that was asked for, or else by the first that the table names."""
    named = [reading.only or ""]
    if "program" in table.columns:
        named += [row.cells[table.columns.index("program")] for row in table.sample]
    known = (reading.programs[name] for name in named if name in reading.programs)
    return isinstance(next(known, None), Examination)


@dataclass(frozen=True)
class _Columns:
    """Whose each column is, in one version of an examination."""

    layouts: dict[str, Layout]  # of the sections that are scored here
    scores: dict[str, int]  # of those scored elsewhere, if they have a column
    unclaimed: list[int]  # Those of them that no layout reads are the user's own.


class Examinations(Layout):
    """A record has one row, or one for each section, or one for each response."""

    def __init__(self, table: Table, reading: Reading) -> None:
        super().__init__(table, reading)
        self._section = None if "section" in self.carried else self.at.get("section")
        self.has_row_for_each_record = self._section is None and "item" not in self.at
        self._of_sections = {
            name: self.fields.pop(name) for name in SECTION_FIELDS if name in self.fields
        }
        self._of_items: set[int] = set()  # the columns of any section's items
        self._columns_of = cache(self._columns)

    def check_header(self) -> None:
        for name in {*self._of_sections, "answers"} & self.at.keys() - {"seed"}:
            if self.has_row_for_each_record:
                remedy = f"Add a column 'section', or begin its name with one, as in verbal_{name}."
                message = f"Does not say which section it is of. {remedy}"
                raise InputError(Fault(self.table.place(column=name), message))

    def entries_of(self, block: Block, record_of: Indices) -> EntryBlock:
        rows = RecordRows(self, block, record_of)
        rows.entries.sections, own = [], set[int]()
        examinations, which = self.versions_of(rows.entries, Examination)
        for at, examination in enumerate(examinations):
            if examination:
                own |= self._add_sections(rows, examination, (which == at)[record_of])
        for index in sorted(own):
            rows.add_meta(index)
        return rows.entries

    def _add_sections(self, rows: RecordRows, examination: Examination, is_its: Mask) -> set[int]:
        """Add the sections in this examination's rows, and return the user's own columns."""
        columns, section_of = self._columns_of(examination), None
        if not self.has_row_for_each_record:
            section_of = self._sections_of_rows(rows, examination, is_its)
        own, parts = set(columns.unclaimed), rows.entries.sections
        assert parts is not None
        for place, section in enumerate(examination.sections):
            is_own = is_its if section_of is None else is_its & (section_of == place)
            if not section.program:
                in_rows = np.zeros_like(is_its) if section_of is None else is_own
                column = columns.scores.get(section.name)
                records, held = self._scores(rows, section, column, is_its, in_rows)
                parts.append(SectionBlock(examination, section.name, records, held))
            elif found := self._tests(rows, columns.layouts[section.name], is_own):
                records, tests = found
                own -= {at for at in own if self.table.header[at] not in tests.meta}
                took_it = np.flatnonzero(
                    (tests.given >= 0).any(axis=1) | ~tests.column("ended").is_empty()
                )
                parts.append(
                    SectionBlock(
                        examination, section.name, records[took_it], tests.tests_alone(took_it)
                    )
                )
        return own

    def _tests(
        self, rows: RecordRows, layout: Layout, is_own: Mask
    ) -> tuple[Indices, EntryBlock] | None:
        """The records that have rows of one section, and their tests. Faults go to the records."""
        block = rows.block
        if isinstance(layout, Strings):
            is_own = is_own & ~block.columns[layout.at["answers"]].is_empty()
        chosen = np.flatnonzero(is_own)
        is_first = np.diff(rows.record_of[chosen], prepend=-1) > 0
        if layout.has_row_for_each_record and self._section is not None:
            self._refuse_strays(rows, layout, chosen, is_first, self._section)
            chosen, is_first = chosen[is_first], is_first[is_first]
        if not len(chosen):
            return None
        if len(chosen) < len(block):
            block = block.take(chosen, only=layout.at.values())
        tests, records = (
            layout.entries_in(block, is_first.cumsum() - 1),
            rows.record_of[chosen[is_first]],
        )
        for test, faults in tests.faults.items():
            for fault in faults:
                rows.entries.add_fault(int(records[test]), fault)
        return records, tests

    def _refuse_strays(
        self, rows: RecordRows, layout: Layout, chosen: Indices, is_first: Mask, named_in: int
    ) -> None:
        """Where a record has a row for each section: a second one, or another's responses in it."""
        names = rows.block.columns[named_in]
        for row in chosen[~is_first].tolist():
            rows.fault(row, named_in, f"{quoted(names[row])} is there twice. Keep one row.")
        for index in self._of_items - set(layout.at.values()):
            cells = rows.block.columns[index].take(chosen)
            for row in chosen[~cells.matching(_NO_RESPONSE)].tolist():
                message = f"Is not of the section {quoted(names[row])}. Move it to its own row."
                rows.fault(row, index, message)

    def _scores(
        self, rows: RecordRows, section: Section, index: int | None, is_its: Mask, in_rows: Mask
    ) -> tuple[Indices, Floats]:
        """Of a section that is scored elsewhere: from a column of its own, or from its rows."""
        scores = np.full(len(rows.entries), np.nan)
        sources = [(self.at.get(name), in_rows) for name in ("scaled", "score", "answer")]
        for at, is_source in [(index, is_its), *sources]:
            if at is None or not is_source.any():
                continue
            chosen = np.flatnonzero(is_source)
            numbers = self._numbers(rows, section, at, chosen)
            chosen, numbers = chosen[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
            records = rows.record_of[chosen]
            is_repeat = (np.diff(records, prepend=-1) == 0) & (at != index)
            is_first = (np.diff(records, prepend=-1) > 0) & np.isnan(scores[records])
            scores[records[is_first]] = numbers[is_first]
            for row in chosen[is_repeat | (scores[records] != numbers)].tolist():
                rows.fault(row, at, f"Is a second score of {quoted(section.name)}. Keep one.")
        records = np.flatnonzero(~np.isnan(scores))
        return records, scores[records]

    def _numbers(self, rows: RecordRows, section: Section, index: int, chosen: Indices) -> Floats:
        """Each of these rows' score, or NaN."""
        column, numbers = rows.block.columns[index].take(chosen).compacted(), []
        for code, cell in enumerate(column.distinct.to_pylist()):
            try:
                number = np.nan if cell in EMPTY else self.cells.number(cell)
                if cell not in EMPTY and (problem := problem_of_score(section, number)):
                    raise CellError(problem)
            except CellError as error:
                number = np.nan
                for row in chosen[column.codes == code].tolist():
                    rows.fault(row, index, str(error))
            numbers.append(number)
        return np.array(numbers)[column.codes] + 0.0

    def _sections_of_rows(
        self, rows: RecordRows, examination: Examination, is_its: Mask
    ) -> Indices:
        """Each row's section, by its place: the one that it names, or else the one of its item."""
        blank = Column.filled("", len(rows.block))
        item_column = self.at.get("item")
        named, items = (
            blank if index is None else rows.block.columns[index]
            for index in (self._section, item_column)
        )
        if not named.is_empty().any():
            items = blank
        pairs, which = combinations([named, items])
        places, problems = [], {}
        for code, (name, item) in enumerate(pairs):
            try:
                places.append(_place_of(examination, name, item))
            except CellError as error:
                places.append(NO_SECTION)
                column = self._section if name or item_column is None else item_column
                problems[code] = column or 0, str(error)
        section_of = np.array(places)[which]
        for row in rows.first_of_each_record((section_of == NO_SECTION) & is_its):
            rows.fault(row, *problems[int(which[row])])
        return section_of

    def _columns(self, examination: Examination) -> _Columns:
        """Raises InputError where a column could be either of two sections'."""
        taken = {*self.fields.values(), self._section}
        taken |= {self.at.get("scaled")} if not self.has_row_for_each_record else set()
        claimed: dict[str, dict[str, int]] = defaultdict(dict)
        scores, unclaimed = dict[str, int](), {}
        for name, index in self.at.items():
            if index in taken:
                continue
            claims = [] if name in self.carried else self._claims(examination, name)
            if len(claims) > 1 and self.has_row_for_each_record:
                sections = " and of ".join(quoted(section.name) for section, _ in claims)
                example = f"{claims[0][0].name}_{self.table.header[index]}"
                remedy = f"Begin its name with its section's, as in {example}."
                raise InputError(
                    Fault(self.table.place(column=name), f"Is of {sections}. {remedy}")
                )
            for section, own_name in claims:
                if own_name in claimed[section.name]:
                    other = self.table.header[claimed[section.name][own_name]]
                    message = f"Means the same as the column {quoted(other)}. Keep one."
                    raise InputError(Fault(self.table.place(column=name), message))
                claimed[section.name][own_name] = index
                if not section.program:
                    scores[section.name] = index
                elif own_name not in SECTION_FIELDS:
                    self._of_items.add(index)
            if not claims:
                unclaimed[name] = index
        self._refuse_misspelt(examination, unclaimed.keys() - self.carried, scores, claimed)
        layouts = {}
        for name, program in examination.programs.items():
            at = {self.reading.id_column: self.fields["id"]} | unclaimed | claimed[name]
            layouts[name] = layout_for(at)(self.table, self.reading, OfSection(program, at))
            layouts[name].check_header()
        ours = {*self._of_sections, *(*RESPONSE_COLUMNS, "position") * ("item" in self.at)}
        own = [index for name, index in unclaimed.items() if name not in ours]
        return _Columns(layouts, scores, own)

    def _claims(self, examination: Examination, column: str) -> list[tuple[Section, str]]:
        """The sections that a column is of, each with the name that it goes by there."""
        claims = []
        for section in examination.sections:
            prefixed = re.fullmatch(rf"{re.escape(column_name(section.name))}[._:/-]+(.+)", column)
            rest = prefixed[1] if prefixed else ""
            if not section.program:
                if column == column_name(section.name) or rest in ("scaled", "score"):
                    claims.append((section, "scaled"))
                continue
            items = () if "item" in self.at else section.program.derived(_item_columns)
            if column in items or timed_item(column, items):
                claims.append((section, column))
            elif (
                rest in items or rest in (*SECTION_FIELDS, *_OF_STRINGS) or timed_item(rest, items)
            ):
                claims.append((section, rest))
        return claims

    def _refuse_misspelt(
        self,
        examination: Examination,
        own: Collection[str],
        scores: Collection[str],
        claimed: dict[str, dict[str, int]],
    ) -> None:
        """A section whose columns passed as the user's own would be taken as missing."""
        absent = examination.section_named.keys() - examination.programs.keys() - set(scores)
        expected = [*absent, *["section"] * ("section" not in self.at)]
        for name in own:
            if meant := nearest(name, expected):
                remedy = f"Call it {meant!r}, or carry it along with --carry {quoted(name)}."
                raise InputError(Fault(self.table.place(column=name), f"Is not known. {remedy}"))
        if not (any(claimed.values()) or self.at.keys() & {"item", "answers", "scaled"}):
            message = f"Has no column for any section of {quoted(examination.id)}."
            remedy = "Name a column after each item, or give the columns section, item and score."
            raise InputError(Fault(self.table.name, f"{message} {remedy}"))


def _item_columns(program: Program) -> frozenset[str]:
    return frozenset(column_name(item.id) for item in program.items)


def _place_of(examination: Examination, name: str, item: str) -> int:
    """Of the section with that name or, where there is no name, that item. Raises CellError."""
    sections = list(enumerate(examination.sections))
    if name:
        for spelling in map(attrgetter, ("name", "rules.program", "title")):
            for place, section in sections:
                if column_name(spelling(section) or "") == column_name(name):
                    return place
        hint = suggestion(name, examination.section_named)
        raise CellError(f"{quoted(name)} is no section of {quoted(examination.id)}. {hint}")
    having = [
        (place, section.name)
        for place, section in sections
        if item.casefold()
        in (section.program.item_spellings if section.program else [section.name.casefold()])
    ]
    if len(having) == 1:
        return having[0][0]
    if having:
        names = " and ".join(quoted(name) for _, name in having)
        raise CellError(f"{quoted(item)} is in {names}. Say which in a column 'section'.")
    problem = f"{quoted(item)} is an item of no section." if item else "Is empty."
    raise CellError(f"{problem} Name the row's section in a column 'section'.")
