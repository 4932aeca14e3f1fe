"""A folder of PDF reports, with an index from each record to its file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from scoring_service.batch.checking import Failure
from scoring_service.files import new_folder
from scoring_service.issuing import Issuer, report_of
from scoring_service.reports.description import Report
from scoring_service.reports.pdf import report_pdf
from scoring_service.reports.shortcomings import warnings_of
from scoring_service.scoring import AnyOutcome
from scoring_service.tabular import csv_text
from scoring_service.trust.receipts import receipt_hash

MOST_TOLD = 10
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


@dataclass(frozen=True)
class Printed:
    id: str
    candidate_id: str | None
    candidate_name: str | None
    receipt: str | None
    standing: str | None
    pdf: bytes
    warnings: str


def printed(report: Report) -> Printed:
    facts = report.facts
    whose = facts.record_id, facts.candidate_id, facts.candidate_name
    warnings = " ".join(warnings_of(facts, report.wording.presentation))
    return Printed(*whose, facts.receipt, report.standing, report_pdf(report), warnings)


@dataclass(frozen=True)
class Reporting:
    issuer: Issuer | None

    def __call__(self, outcome: AnyOutcome) -> Printed:
        return printed(report_of(outcome, self.issuer))


def telling_warnings(
    reports: Iterable[Printed | Failure], tell: Callable[[str], None]
) -> Iterator[Printed | Failure]:
    """The same reports. The first few that have warnings are told as they pass."""
    n_warned = 0
    for report in reports:
        if isinstance(report, Printed) and report.warnings:
            if (n_warned := n_warned + 1) <= MOST_TOLD:
                tell(f"{report.id}: {report.warnings}")
            elif n_warned == MOST_TOLD + 1:
                tell("More reports have warnings. index.csv has them all.")
        yield report


def write_folder(path: Path, reports: Iterable[Printed | Failure]) -> None:
    """Each file is named by its record's place in the input, so no two can collide."""
    with new_folder(path) as folder, (folder / "index.csv").open("wb") as index:
        index.write(csv_text([INDEX]).encode())
        for number, one in enumerate(reports, 1):
            if isinstance(one, Failure):
                row = [one.id, None, None, None, None, str(one), None, None]
            else:
                name = f"{number:06}-{re.sub('[^A-Za-z0-9_-]+', '_', one.id)[:60]}.pdf"
                (folder / name).write_bytes(one.pdf)
                signed = one.receipt and receipt_hash(one.receipt)
                row = [
                    one.id,
                    one.candidate_id,
                    one.candidate_name,
                    name,
                    signed,
                    None,
                    one.standing,
                    one.warnings,
                ]
            index.write(csv_text([row]).encode())
