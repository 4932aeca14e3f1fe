"""A program's rules, applied to batches of tests."""

from scoring_service.scoring.arrays import score_arrays
from scoring_service.scoring.outcomes import Outcome, conversion_table, score, score_records
from scoring_service.scoring.results import ConversionTable, Result

# Receipts carry this. Raise it with any change that gives a valid record another score.
RULES_REVISION = 1

__all__ = [
    "RULES_REVISION",
    "ConversionTable",
    "Outcome",
    "Result",
    "conversion_table",
    "score",
    "score_arrays",
    "score_records",
]
