"""A folder of PDF reports, with an index from each record to its file."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scoring_service.batch.checking import Failure
from scoring_service.batch.groups import column_among, group_name, no_such_column
from scoring_service.errors import quoted
from scoring_service.files import new_folder
from scoring_service.issuing import Issuer, report_of
from scoring_service.records import AnyRecord
from scoring_service.reports.description import Report
from scoring_service.reports.pdf import report_pdf
from scoring_service.reports.shortcomings import warnings_of
from scoring_service.scoring import AnyOutcome
from scoring_service.tabular import csv_text
from scoring_service.trust.receipts import receipt_hash

MOST_TOLD = 10
REPORTS_SEARCHED = 1000  # for the column of groups, before it is taken to be misspelled
NO_GROUP = "no-group"
RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # by Windows
INDEX = [
    "id",
    "candidate_id",
    "candidate_name",
    "file",
    "receipt_hash",
    "error",
    "standing",
    "warnings",
]
PART_OF_NAME = re.compile(r"(first|last|given|family|fore|sur)[ _-]?names?", re.IGNORECASE)


@dataclass(frozen=True)
class Printed:
    id: str
    candidate_id: str | None
    candidate_name: str | None
    receipt: str | None
    standing: str | None
    pdf: bytes
    warnings: str
    meta: dict[str, Any]


def printed(report: Report, record: AnyRecord) -> Printed:
    facts = report.facts
    whose = facts.record_id, facts.candidate_id, facts.candidate_name
    warnings = " ".join(warnings_of(facts, report.wording.presentation))
    meta = record.fields.get("meta") or {}
    return Printed(*whose, facts.receipt, report.standing, report_pdf(report), warnings, meta)


@dataclass(frozen=True)
class Reporting:
    issuer: Issuer | None

    def __call__(self, outcome: AnyOutcome) -> Printed:
        return printed(report_of(outcome, self.issuer), outcome.record)


def telling_warnings(
    reports: Iterable[Printed | Failure], tell: Callable[[str], None]
) -> Iterator[Printed | Failure]:
    """The same reports. The first few that have warnings are told as they pass."""
    n_warned = 0
    for place, report in enumerate(reports):
        if place == 0 and isinstance(report, Printed) and (parts := _unshown_name(report)):
            columns = " and ".join(map(quoted, parts))
            tell(f"The reports show no name. To show {columns}, give each with --name-column.")
        if isinstance(report, Printed) and report.warnings:
            if (n_warned := n_warned + 1) <= MOST_TOLD:
                tell(f"{report.id}: {report.warnings}")
            elif n_warned == MOST_TOLD + 1:
                tell("More reports have warnings. index.csv has them all.")
        yield report


def _unshown_name(report: Printed) -> list[str]:
    """The user's own columns that hold a name which the report lacks."""
    return [] if report.candidate_name else list(filter(PART_OF_NAME.fullmatch, report.meta))


def write_folder(
    path: Path, reports: Iterable[Printed | Failure], column: str | None = None
) -> None:
    """Each file is named by its record's place in the input, so no two can collide.

    With a `column` of the user's, each group's files are in a folder of their own.
    """
    subfolders: dict[str, str] = {"": NO_GROUP}
    header = [*INDEX, f"meta_{column}" if column in INDEX else column] if column else INDEX
    with new_folder(path) as folder, (folder / "index.csv").open("wb") as index:
        index.write(csv_text([header]).encode())
        for number, one in enumerate(_having(column, reports) if column else reports, 1):
            row: dict[str, str | None] = {"id": one.id}
            if isinstance(one, Failure):
                row["error"] = str(one)
            else:
                name = f"{number:06}-{re.sub('[^A-Za-z0-9_-]+', '_', one.id)[:60]}.pdf"
                if column:
                    group = group_name(one.meta.get(column_among(column, one.meta) or column))
                    name, row[header[-1]] = f"{_subfolder(group, subfolders)}/{name}", group
                    (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(one.pdf)
                row |= {"candidate_id": one.candidate_id, "candidate_name": one.candidate_name}
                row |= {"file": name, "receipt_hash": one.receipt and receipt_hash(one.receipt)}
                row |= {"standing": one.standing, "warnings": one.warnings}
            index.write(csv_text([map(row.get, header)]).encode())


def _having(column: str, reports: Iterable[Printed | Failure]) -> Iterator[Printed | Failure]:
    """The same reports, unless none of the first has the column."""
    reports, known, n_printed = iter(reports), set[str](), 0
    for report in itertools.islice(reports, REPORTS_SEARCHED):
        if isinstance(report, Printed):
            known, n_printed = known | report.meta.keys(), n_printed + 1
        yield report
    if n_printed and not column_among(column, known):
        raise no_such_column(column, sorted(known))
    yield from reports


def _subfolder(group: str, subfolders: dict[str, str]) -> str:
    """A name that any system takes. No two groups share one, since it may be sent to either."""
    key = unicodedata.normalize("NFC", group).casefold()
    if key not in subfolders:
        plain = re.sub(r"[^\w -]+", "_", unicodedata.normalize("NFC", group))[:50].strip()
        taken = {name.casefold() for name in subfolders.values()}
        names = itertools.chain([plain], (f"{plain} ({n})" for n in itertools.count(2)))
        subfolders[key] = next(
            name for name in names if name.casefold() not in taken and not RESERVED.fullmatch(name)
        )
    return subfolders[key]
