"""The rules for a test that the clock stopped. Each is a flag, on which `batch.py` then acts.

They are those of the NCLEX: below the least length the candidate fails. Beyond it, the final
estimate decides or, under the older rule, each of the last so many must reach the cut.
"""

import numpy as np

from scoring_service.arrays import Ints
from scoring_service.irt.pool import Responses
from scoring_service.programs import Program
from scoring_service.programs.rules import FINAL_ESTIMATE
from scoring_service.records.counting import apply_response_rules
from scoring_service.records.flags import Flag
from scoring_service.records.responses import Code
from scoring_service.scoring.batch import BatchScoring, Wanted

PASSING_LEVEL = 2  # of a Summary, in a program with one cut


def with_rule_for_time(program: Program, items: Ints, codes: Ints, flags: int) -> int:
    """The flags of one test that ran out of time, with that of the rule which decides it."""
    is_reached = (items >= 0) & (codes != Code.PRETEST) & (codes != Code.NOT_REACHED)
    if np.count_nonzero(is_reached) < program.length[0]:
        return flags & ~Flag.TOO_FEW_ANSWERED.value | Flag.OUT_OF_TIME_TOO_SHORT.value
    if flags & Flag.TOO_FEW_ANSWERED.value:
        return flags
    if program.scoring.out_of_time == FINAL_ESTIMATE:
        return flags | Flag.OUT_OF_TIME_FINAL_ESTIMATE.value
    passes = _last_levels(program, items, codes) == PASSING_LEVEL
    if passes[-1] and not passes.all():
        return flags | Flag.OUT_OF_TIME_EARLIER_BELOW_CUT.value
    return flags | Flag.OUT_OF_TIME_LAST_ESTIMATES.value


def _last_levels(program: Program, items: Ints, codes: Ints) -> Ints:
    """The level that the score of record gives after each of the last responses that count."""
    blank, test = program.pool.blank, (items[None], codes[None], np.zeros(1, np.intp))
    (counted,) = apply_response_rules(program, *test).responses
    (answered,) = apply_response_rules(program, *test, answered_only=True).responses
    last_places = np.flatnonzero(counted != blank)[-(program.scoring.last_estimates or 1) :]
    is_given_by_then = np.arange(len(counted)) <= last_places[:, None]

    def so_far(responses: Responses) -> Responses:
        return np.sort(np.where(is_given_by_then, responses, blank))

    scoring = program.derived(BatchScoring, (program.method,), program.method)
    no_flags = np.zeros(len(last_places), np.intp)
    return scoring(so_far(counted), so_far(answered), no_flags, Wanted()).summaries[
        "reported_level"
    ]
