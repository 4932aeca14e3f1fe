"""Which responses count, and as what."""

from dataclasses import dataclass

import numpy as np

from scoring_service.irt.models import Bools, Ints
from scoring_service.irt.pool import Patterns
from scoring_service.programs import Program
from scoring_service.programs.items import ItemStatus
from scoring_service.records.responses import Code
from scoring_service.scoring.flags import Flag


@dataclass(frozen=True, eq=False)
class Tally:
    patterns: Patterns
    counted: Ints  # (n_tests, length) each response's score as counted; -1 where it is not
    flags: Ints  # (n_tests,) Flag bits


def tally(program: Program, items: Ints, scores: Ints) -> Tally:
    """Apply the program's rules to valid responses, both (n_tests, length).

    `items` is padded with -1 and `scores` with 0. Scores may be Codes.
    """
    pool = program.pool
    flags = np.zeros(len(items), dtype=np.intp)

    def flag(bit: Flag, touched: Bools) -> None:
        flags[touched.any(axis=1)] |= bit.value

    if scores.min() < 0:
        aside = (scores == Code.PRETEST.value) | (scores == Code.VOIDED.value)
        flag(Flag.OPERATIONAL_ITEM_SET_ASIDE, aside & (pool.max_score[items] > 0))
        flag(Flag.VOIDED_ITEM, program.with_status[ItemStatus.VOIDED][items])
        items, scores = np.where(aside, -1, items), np.maximum(scores, 0)
    if (credited := program.with_status[ItemStatus.CREDITED]).any():
        flag(Flag.CREDITED_ITEM, credited[items])
        scores = np.where(credited[items], pool.max_score[items], scores)
    return Tally(Patterns.of(pool, items, scores), np.where(items < 0, -1, scores), flags)


def counted_scores(program: Program, items: Ints, scores: Ints) -> Ints:
    return tally(program, items, scores).counted if items.size else items
