"""Score completed adaptive tests: MLE, estimated true score and equated number-correct."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scoring_service.errors import Fault, InputError, ProgramError, RecordError

if TYPE_CHECKING:
    from scoring_service.analysis import Analysis, analyze
    from scoring_service.programs import Examination, Program, demo_tables, load_program
    from scoring_service.scoring import (
        ConversionTable,
        ExaminationResult,
        Result,
        SectionTables,
        conversion_table,
        score,
        score_arrays,
    )

__version__ = "2.0.0"
__all__ = [
    "Analysis",
    "ConversionTable",
    "Examination",
    "ExaminationResult",
    "Fault",
    "InputError",
    "Program",
    "ProgramError",
    "RecordError",
    "Result",
    "SectionTables",
    "analyze",
    "conversion_table",
    "demo_tables",
    "load_program",
    "score",
    "score_arrays",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` does not wait for NumPy."""
    if name in __all__:
        for module in ("programs", "scoring", "analysis"):
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                globals()[name] = value
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
