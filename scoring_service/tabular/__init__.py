"""The one reader of users' tables, and the writer of ours."""

from scoring_service.tabular.reading import Row, Table, decode, open_table, read_table
from scoring_service.tabular.writing import csv_text

__all__ = ["Row", "Table", "csv_text", "decode", "open_table", "read_table"]
