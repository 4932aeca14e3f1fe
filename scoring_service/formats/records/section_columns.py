"""Whose each column of a table of examinations is."""

import re
from collections.abc import Collection

from scoring_service.errors import Fault, InputError, nearest, quoted
from scoring_service.formats.records.layouts import FIELD_COLUMNS, Layout, OfSection
from scoring_service.formats.records.long import RESPONSE_COLUMNS, Long
from scoring_service.formats.records.strings import Strings
from scoring_service.formats.records.times import timed_item
from scoring_service.formats.records.wide import Wide
from scoring_service.programs import Program
from scoring_service.programs.examination import Examination, Section
from scoring_service.records.sections import OF_WHOLE
from scoring_service.tabular.reading import column_name

SECTION_FIELDS = sorted(FIELD_COLUMNS.keys() - OF_WHOLE - {"candidate_id", "candidate_name"})
_AFTER_A_NAME = (*SECTION_FIELDS, "answers", "form", "booklet")
MOST_NAMED = 5


def layout_for(columns: Collection[str]) -> type[Layout]:
    return Long if "item" in columns else Strings if "answers" in columns else Wide


class SectionColumns:
    """In one version of an examination. Raises InputError where a column could be misread."""

    def __init__(
        self, whole: Layout, taken: Collection[int | None], examination: Examination
    ) -> None:
        """`taken` has the places of the columns that the `whole` table reads itself."""
        self._whole, self._examination = whole, examination
        self._claimed: dict[str, dict[str, int]] = {name: {} for name in examination.section_named}
        unclaimed = {}
        for name, index in whole.at.items():
            is_taken = index in taken or (name == "scaled" and not whole.has_row_for_each_record)
            if not (is_taken or self._claim(name, index)):
                unclaimed[name] = index
        ours = {*SECTION_FIELDS, *(*RESPONSE_COLUMNS, "position") * ("item" in whole.at)}
        ours -= whole.carried
        # Those of them that no section's layout reads are the user's own.
        self.unclaimed = [index for name, index in unclaimed.items() if name not in ours]
        # The column of each section that is scored elsewhere, if it has one.
        self.scores = {
            name: own["scaled"] for name, own in self._claimed.items() if "scaled" in own
        }
        self.layouts: dict[str, Layout] = {}  # of each section that is scored here
        self.of_responses: dict[str, set[int]] = {}  # its items' columns, or its answer string's
        for name, program in examination.programs.items():
            at = {whole.reading.id_column: whole.fields["id"]} | unclaimed | self._claimed[name]
            self.layouts[name] = layout_for(at)(whole.table, whole.reading, OfSection(program, at))
            self.layouts[name].check_header()
            responses = {*program.derived(_item_columns), "item", "answers"}
            self.of_responses[name] = {at[column] for column in at.keys() & responses}
        self._refuse_unrecognized(sorted(unclaimed.keys() - ours - whole.carried - {"answers"}))

    def _claim(self, column: str, index: int) -> bool:
        """Give a column to the sections that it is of, and say whether there are any."""
        table, sections = self._whole.table, self._examination.sections
        names = ((section, self._name_within(section, column)) for section in sections)
        claims = [
            (one.name, name) for one, name in names if name and column not in self._whole.carried
        ]
        if len(claims) > 1 and self._whole.has_row_for_each_record:
            whose = " and of ".join(quoted(section) for section, _ in claims)
            remedy = (
                f"Begin its name with its section's, as in {claims[0][0]}_{table.header[index]}."
            )
            raise InputError(Fault(table.place(column=column), f"Is of {whose}. {remedy}"))
        for section, name in claims:
            if (other := self._claimed[section].setdefault(name, index)) != index:
                message = f"Means the same as the column {quoted(table.header[other])}. Keep one."
                raise InputError(Fault(table.place(column=column), message))
        return bool(claims)

    def _name_within(self, section: Section, column: str) -> str | None:
        """What a column would be called in a table of that section alone, if it is of that one."""
        spellings = _spellings(section)
        prefixed = re.fullmatch(rf"(?:{'|'.join(map(re.escape, spellings))})[._:/-]+(.+)", column)
        rest = prefixed[1] if prefixed else ""
        if not section.program:
            return "scaled" if column in spellings or rest in ("scaled", "score") else None
        items = () if "item" in self._whole.at else section.program.derived(_item_columns)
        if column in items or timed_item(column, items):
            return column
        return rest if rest in items or rest in _AFTER_A_NAME or timed_item(rest, items) else None

    def _refuse_unrecognized(self, unknown: list[str]) -> None:
        """A section whose columns passed as the user's own would be taken as missing for everyone."""
        whole, table = self._whole, self._whole.table
        for name in unknown if "section" not in whole.at else ():
            if nearest(name, ["section"]):
                raise InputError(
                    Fault(table.place(column=name), f"Is not known. {_either('section', name)}")
                )
        for section in self._examination.sections:
            if section.name in self.scores or self.of_responses.get(section.name):
                continue
            for name in unknown if not section.program else ():
                words = set(re.split(r"[\W_]+", name))
                if nearest(name, _spellings(section)) or words.intersection(_spellings(section)):
                    message = f"Is not known. {_either(section.name, name)}"
                    raise InputError(Fault(table.place(column=name), message))
            if unknown and (section.program or whole.has_row_for_each_record):
                wanted = (
                    f"{section.name}_answers, or after its items"
                    if section.program
                    else section.name
                )
                others = ", ".join(map(quoted, unknown[:MOST_NAMED])) + " and more" * (
                    len(unknown) > MOST_NAMED
                )
                message = (
                    f"Has no column for the section {quoted(section.name)}, but has {others}. Name "
                    f"the column {wanted}. If nobody took it, add such a column and leave it empty."
                )
                raise InputError(Fault(table.name, message))
        if not (self.scores or any(self.of_responses.values()) or "scaled" in whole.at):
            message = f"Has no column for any section of {quoted(self._examination.id)}."
            remedy = "Name a column after each item, or give the columns section, item and score."
            raise InputError(Fault(table.name, f"{message} {remedy}"))


def _either(meant: str, column: str) -> str:
    return f"Call it {meant!r}, or carry it along with --carry {quoted(column)}."


def _spellings(section: Section) -> list[str]:
    names = section.name, section.rules.program or section.name, section.title
    return sorted(set(map(column_name, names)), key=len, reverse=True)


def _item_columns(program: Program) -> frozenset[str]:
    return frozenset(column_name(item.id) for item in program.items)
