"""How often other methods would decide otherwise than the score of record, at each cut."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scoring_service.programs import Program
from scoring_service.studies.document import COUNT, SHARE, Column, Document
from scoring_service.studies.names import METHOD


def cuts_of(program: Program) -> list[tuple[str, float]]:
    """The name and the least score of each level that a score can fall short of."""
    scale = program.scale
    return [
        (f"{level.name} ({level.start:g})", level.start)
        for level in scale.levels
        if level.start is not None and level.start > scale.lowest
    ]


def report_decisions(document: Document, program: Program, columns: Mapping[str, Any]) -> None:
    """`columns` has each method's scaled scores, as `score_columns` names them."""
    rows, record = [], columns[f"{program.method}_scaled"]
    otherwise = f"decided_otherwise_than_{program.method}"
    for cut, start in cuts_of(program):
        for method in program.methods:
            scaled = columns[f"{method}_scaled"]
            has_both = ~np.isnan(scaled + record)
            reaches, record_reaches = scaled[has_both] >= start, record[has_both] >= start
            n_tests = max(int(has_both.sum()), 1)
            rows.append(
                {
                    "cut": cut,
                    "method": method,
                    "share_reaching_it": int(reaches.sum()) / n_tests,
                    otherwise: int((reaches != record_reaches).sum()) / n_tests,
                    "would_gain": int((reaches & ~record_reaches).sum()),
                    "would_lose": int((~reaches & record_reaches).sum()),
                }
            )
    headings = {
        "cut": Column("Cut"),
        "method": METHOD,
        "share_reaching_it": Column("Reach it", SHARE),
        otherwise: Column("Decided otherwise", ".2%"),
        "would_gain": Column("Candidates who would gain the level", COUNT),
        "would_lose": Column("Candidates who would lose it", COUNT),
    }
    caption = "The same responses under each method, beside the score of record."
    document.table("decisions", caption, rows, headings)
