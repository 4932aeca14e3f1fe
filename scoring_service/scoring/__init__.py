"""A program's rules, applied to batches of tests."""

from scoring_service.scoring.arrays import score_arrays
from scoring_service.scoring.outcomes import Outcome, conversion_table, score, score_records
from scoring_service.scoring.results import ConversionTable, Result

__all__ = [
    "ConversionTable",
    "Outcome",
    "Result",
    "conversion_table",
    "score",
    "score_arrays",
    "score_records",
]
