"""Conversion tables as rows of a spreadsheet."""

from collections.abc import Iterator
from itertools import chain, islice

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.scoring.results import AnyTable, SectionTables
from scoring_service.tabular import csv_text

TABLE_COLUMNS = ["raw", "true_score", "scaled"]


def tables_csv(tables: Iterator[AnyTable]) -> Iterator[bytes]:
    """One table has its three columns. Before them, an examination's have their section, and
    those of several records have the record's id.
    """
    first = list(islice(tables, 2))
    has_ids, has_sections = len(first) > 1, any(isinstance(one, SectionTables) for one in first)
    yield csv_text([["id"] * has_ids + ["section"] * has_sections + TABLE_COLUMNS]).encode()
    for table in chain(first, tables):
        if isinstance(table, SectionTables) and not has_sections:
            message = (
                "Is an examination, among single tests. Give examinations a file of their own."
            )
            raise InputError(Fault(f"record {quoted(table.id)}", message))
        sections = table.sections if isinstance(table, SectionTables) else {"": table}
        for section, own in sections.items():
            whose = [table.id] * has_ids + [section] * has_sections
            rows = ([*whose, row.raw, row.true_score, row.scaled] for row in own.rows)
            yield csv_text(rows).encode()
