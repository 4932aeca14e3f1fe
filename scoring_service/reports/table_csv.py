"""A candidate's conversion table, as a spreadsheet in their language reads it."""

from collections.abc import Sequence
from typing import Any

from scoring_service.reports.description import Report
from scoring_service.reports.direction import unmarked
from scoring_service.tabular import csv_text

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel takes the file for the computer's own code page.


def table_csv(report: Report) -> str:
    """An examination's has every section's table, with the section's title in each row."""
    headings = [unmarked(report.say(f"csv_{name}")) for name in ("raw", "true_score", "scaled")]
    rows: list[Sequence[Any]] = [headings, *report.table_cells()]
    if report.sections:
        rows = [[unmarked(report.say("csv_section")), *headings]]
        for section in report.with_tables:
            rows += [[unmarked(section.title), *cells] for cells in section.table_cells()]
    text = csv_text(rows, decimal_comma=report.wording.decimal_mark == ",")
    return text if text.isascii() else BYTE_ORDER_MARK + text
