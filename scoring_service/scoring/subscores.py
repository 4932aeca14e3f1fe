"""Scores on parts of a test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Bools, Ints
from scoring_service.irt.pool import Responses
from scoring_service.programs import Program
from scoring_service.records.flags import WITHOUT_SUBSCORES, Flag
from scoring_service.scoring.batch import BatchScoring, Wanted
from scoring_service.scoring.measures import Measure
from scoring_service.scoring.standings import standings_of


def score_part(
    program: Program, chosen: Bools, counted: Responses, answered: Responses, flags: Ints
) -> dict[str, NDArray[Any]]:
    """Each of Subscore's fields, on the `chosen` items alone. A standing indexes STANDINGS.

    An unfinished test, or one with none of those items, has no score for the part.
    """
    pool, method = program.pool, program.subscore_method
    is_withheld = flags & WITHOUT_SUBSCORES > 0
    counted, answered = (
        np.sort(np.where(chosen[pool.item_of[responses]], responses, pool.blank))
        for responses in (counted, answered)
    )
    flags = is_withheld * Flag.TOO_FEW_ANSWERED.value
    batch = program.derived(BatchScoring, (method,), method)(counted, answered, flags, Wanted())
    part = {field: batch.summaries[field] for field in ("number_correct", "max_score")}
    part |= {field: batch.measures[0][field] for field in Measure.__annotations__}
    part["scaled"][is_withheld] = np.nan  # No rule gives a score to a part.
    return part | {"standing": standings_of(program, part, counted)}
