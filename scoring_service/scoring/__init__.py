"""A program's rules, applied to batches of tests."""

from scoring_service.scoring.arrays import score_arrays
from scoring_service.scoring.columns import Coded, score_columns
from scoring_service.scoring.outcomes import (
    AnyOutcome,
    ExaminationOutcome,
    Outcome,
    conversion_table,
    score,
    score_records,
)
from scoring_service.scoring.preparing import prepare
from scoring_service.scoring.results import (
    AnyResult,
    ConversionTable,
    ExaminationResult,
    Result,
    SectionTables,
)
from scoring_service.scoring.rows import results_of

# Receipts carry this. Raise it with any change that gives a valid record another score.
RULES_REVISION = 1

__all__ = [
    "RULES_REVISION",
    "AnyOutcome",
    "AnyResult",
    "Coded",
    "ConversionTable",
    "ExaminationOutcome",
    "ExaminationResult",
    "Outcome",
    "Result",
    "SectionTables",
    "conversion_table",
    "prepare",
    "results_of",
    "score",
    "score_arrays",
    "score_columns",
    "score_records",
]
