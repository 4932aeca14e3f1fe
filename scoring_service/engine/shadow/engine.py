"""The engine's three loops, with each item taken from a shadow test.

A kernel cannot call HiGHS, so these loops are in Python. At each place the compiled steps run on
the test so far, and estimate, stop, exclude and place pretest items as for any program. They also
select by information alone, and the shadow test's item then replaces that one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from scoring_service.arrays import Ints, row_type
from scoring_service.draws import uniform_draw
from scoring_service.engine.engine import (
    RESPONSE,
    Decisions,
    Engine,
    Recorded,
    Retraced,
    Simulated,
)
from scoring_service.engine.pretest import pretest_item_due
from scoring_service.engine.selection.information import information_now
from scoring_service.engine.shadow.selection import ShadowSelector, Situation
from scoring_service.engine.specification import NO_ITEM
from scoring_service.engine.steps import Decision, Design, State
from scoring_service.engine.stopping import Stop
from scoring_service.irt.pool import Parameters
from scoring_service.irt.tables import draw_score
from scoring_service.programs import Program

TESTS_AT_ONCE = 10  # so that a command shows its progress


class ShadowEngine(Engine):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.tests_at_once, self._program = TESTS_AT_ONCE, program
        self._idle = [ShadowSelector(program)]
        penalties, n_items = self._design.selector.penalties, len(program.items)
        self._cost_of_a_grade = np.full(len(program.exposure.elements), penalties.refused_stimulus)
        self._cost_of_a_grade[:n_items] = penalties.refused_item

        self._compiled_decide_next, self._compiled_retrace = self._decide_next, self._retrace
        self._decide_next, self._retrace = self._decide_next_in_turn, self._retrace_in_turn
        self._simulate = self._simulate_in_turn
        self._pretest_item_due = pretest_item_due.with_fixed_types()
        self._draw_score = draw_score.with_fixed_types()

    def _decide_next_in_turn(
        self, design: Design, state: State, tests: Recorded, decisions: Decisions
    ) -> None:
        with self._selector() as selector:
            for test in range(len(tests.seeds)):
                self._decide(selector, state, _so_far(tests, test), decisions[test : test + 1])

    def _retrace_in_turn(
        self, design: Design, state: State, tests: Recorded, retraced: Retraced
    ) -> None:
        self._compiled_retrace(design, state, tests, retraced)
        with self._selector() as selector:
            for test, decisions in enumerate(retraced.decisions):
                for place in range(np.count_nonzero(tests.items[test] >= 0) + 1):
                    so_far = _so_far(tests, test, place)
                    self._decide(selector, state, so_far, decisions[place : place + 1])

    def _simulate_in_turn(
        self,
        design: Design,
        state: State,
        parameters: Parameters,
        first_response: Ints,
        tests: Simulated,
    ) -> None:
        shape = len(tests.seeds), tests.items.shape[1] + tests.pretest_items.shape[1]
        items, responses = np.full(shape, NO_ITEM, np.intp), np.full(shape, design.blank, np.uint32)
        is_pretest, decisions = np.zeros(shape, bool), np.empty(1, row_type(Decision))
        taken = Recorded(tests.seeds, tests.excluded, items, responses, responses, is_pretest)
        with self._selector() as selector:
            for test, (seed, theta) in enumerate(zip(tests.seeds, tests.true_theta, strict=True)):
                for place in range(shape[1] + 1):
                    decision = self._decide(selector, state, _so_far(taken, test), decisions)
                    step, item = decision.step, decision.item
                    if decision.pretest_item != NO_ITEM:
                        items[test, place], is_pretest[test, place] = decision.pretest_item, True
                        tests.pretest_items[test, place - step + 1] = decision.pretest_item
                        tests.pretest_steps[test, place - step + 1] = step
                        continue
                    if decision.stop != Stop.GOING:
                        break
                    draw = uniform_draw(seed, step, RESPONSE)
                    score = self._draw_score(parameters, first_response[item], theta, draw)
                    items[test, place], responses[test, place] = item, first_response[item] + score
                    tests.items[test, step - 1], tests.scores[test, step - 1] = item, score
                    tests.levels[test, step - 1] = _progress(state)["level"]
                tests.stops[test] = decision.stop

    def _decide(
        self, selector: ShadowSelector, state: State, test: Recorded, decisions: Decisions
    ) -> Decision:
        """What follows the last item of one test. It is also written to the one row given."""
        design = self._design
        self._compiled_decide_next(design, state, test, decisions)
        decision = Decision(*decisions.item())
        if decision.stop not in (Stop.GOING, Stop.POOL_EXHAUSTED):
            return decision
        information = information_now.plain(
            design.selector.information, decision.theta, state.posterior, state.costs.information
        )
        situation = Situation(
            given=test.items[(test.items >= 0) & ~test.is_pretest],
            is_available=state.availability.is_available,
            information=information.by_item,
            refusals=state.refusals / self._cost_of_a_grade,
        )
        if (item := selector.select_item(situation)) is not None:
            stop = Stop.POOL_EXHAUSTED if item == NO_ITEM else Stop.GOING
            first = self._pretest_item_due(
                state.placement, design.content, state.tally, state.availability, item
            )
            decisions[0] = decision = decision._replace(
                item=item, stop=stop.value, pretest_item=first
            )
        return decision

    @contextmanager
    def _selector(self) -> Iterator[ShadowSelector]:
        """One that no other thread is using. After an error it is not used again."""
        try:
            selector = self._idle.pop()
        except IndexError:
            selector = ShadowSelector(self._program)
        yield selector
        self._idle.append(selector)


def _so_far(tests: Recorded, test: int, n_places: int | None = None) -> Recorded:
    """A batch of this one test, up to a place."""
    one: list[Any] = [array[test : test + 1] for array in tests]
    seeds, excluded, *by_place = one
    return Recorded(seeds, excluded, *(array[:, :n_places] for array in by_place))


def _progress(state: State) -> Any:
    """Outside a kernel, a row's fields are read by name."""
    return state.progress
