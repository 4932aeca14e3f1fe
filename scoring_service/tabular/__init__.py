"""The one reader of users' tables, and the writer of ours."""

from scoring_service.tabular.reading import Row, Table, open_table, read_table, read_text, text_of
from scoring_service.tabular.writing import csv_text

__all__ = ["Row", "Table", "csv_text", "open_table", "read_table", "read_text", "text_of"]
