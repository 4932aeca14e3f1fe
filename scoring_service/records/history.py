"""Tests as the engine reads them, and whether it would have ended them where they end."""

from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Bools, Ints
from scoring_service.draws import Words
from scoring_service.engine.engine import Decisions, Recorded, engine_of
from scoring_service.engine.stopping import Stop
from scoring_service.methods.scorer import needs_answered
from scoring_service.programs import Program
from scoring_service.records.counting import apply_response_rules
from scoring_service.records.paths import modules_given
from scoring_service.records.responses import Code


class History(NamedTuple):
    program: Program
    tests: Recorded

    def stops_early(self, at_end: Decisions | None = None) -> Bools:
        """Which tests have their least length, yet end where the stopping rule would go on.

        `at_end` is the engine's decision after each test, if that is at hand.
        """
        if not self.program.has_stopping_rule:
            return np.zeros(len(self.tests.seeds), dtype=bool)
        if self.program.panel:  # Even a test that was sent the wrong way is finished at its end.
            items, is_pretest = self.tests.items, self.tests.is_pretest
            lengths, (least, most) = ((items >= 0) & ~is_pretest).sum(axis=1), self.program.length
            is_whole = modules_given(self.program, items, is_pretest)[1]
            return (least <= lengths) & (lengths < most) & ~is_whole
        if at_end is None:
            at_end = engine_of(self.program).decide_next(self.tests)
        return (at_end["step"] > self.program.length[0]) & (at_end["stop"] == Stop.GOING.value)


def history_of(
    program: Program,
    items: Ints,
    codes: Ints,
    seeds: Words | None = None,
    excluded: Ints | None = None,
) -> History:
    """From valid responses, as `apply_response_rules` takes them. Without seeds, each is zero."""
    is_empty = items < 0
    if np.count_nonzero(is_empty[:, :-1] > is_empty[:, 1:]):  # An item follows an empty place.
        order = np.argsort(is_empty, axis=1, kind="stable")
        items, codes = np.take_along_axis(items, order, 1), np.take_along_axis(codes, order, 1)
    any_length = np.zeros(len(items), np.intp)  # so that nothing stands in for missing items
    responses = answered = apply_response_rules(program, items, codes, any_length).responses
    if program.cat.interim and needs_answered(program):
        answered = apply_response_rules(program, items, codes, any_length, answered_only=True)[0]
    seeds = np.zeros(len(items), dtype=np.uint64) if seeds is None else seeds
    excluded = np.empty((len(items), 0), np.intp) if excluded is None else excluded
    is_pretest = codes == Code.PRETEST.value
    return History(program, Recorded(seeds, excluded, items, responses, answered, is_pretest))
