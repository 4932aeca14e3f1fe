"""The program.toml of an examination: its keys, their types and their defaults."""

from dataclasses import dataclass, field
from typing import Annotated

from marshmallow import validate

from scoring_service.programs.rules import (
    TITLE,
    Choice,
    Level,
    Number,
    ReportRules,
    ReportTable,
    ScaleRules,
    Several,
    Table,
)
from scoring_service.schemas import Text, required

SUM, MEAN = "sum", "mean"
NO_TOTAL, AS_LOWEST, LEFT_OUT = "no_total", "lowest", "left_out"  # rules for a missing section
MOST_SECTIONS = 12
MOST_DECIMALS = 6  # of a weight, and of a score from elsewhere


@dataclass(frozen=True)
class SectionRules:
    program: Annotated[str | None, Text(128)] = None
    name: Annotated[str | None, Text(128)] = None
    title: Annotated[str | None, Text(200)] = None
    weight: Annotated[float, Number(0, 1000)] = 1.0
    least: Annotated[float | None, Number()] = None
    if_missing: Annotated[str, Choice(NO_TOTAL, AS_LOWEST, LEFT_OUT)] = NO_TOTAL
    # Of a section that is scored elsewhere:
    lowest: Annotated[float | None, Number(-1e6, 1e6)] = None
    highest: Annotated[float | None, Number(-1e6, 1e6)] = None
    round_to: Annotated[float | None, Number(1e-6, 1e6)] = None
    se: Annotated[float | None, Number(0, 1e6)] = None


@dataclass(frozen=True)
class TotalRules:
    combine: Annotated[str, Choice(SUM, MEAN)] = SUM


_SECTIONS = Several(
    Table(SectionRules),
    validate=validate.Length(1, MOST_SECTIONS, error="List from {min} to {max} sections."),
    **required("Begin each section with [[sections]]."),
)


@dataclass(frozen=True)
class ExaminationRules:
    """The whole file. A part that is faulty is None, so that the others can still be checked."""

    title: Annotated[str | None, Text(200, **TITLE)]
    sections: Annotated[tuple[SectionRules, ...] | None, _SECTIONS]
    total: Annotated[TotalRules | None, Table(TotalRules)] = TotalRules()
    scale: Annotated[ScaleRules | None, Table(ScaleRules)] = field(default_factory=ScaleRules)
    levels: Annotated[tuple[Level, ...] | None, Several(Table(Level))] = ()
    report: Annotated[ReportRules | None, ReportTable()] = field(default_factory=ReportRules)
