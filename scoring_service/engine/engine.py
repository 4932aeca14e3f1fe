"""The three ways to run the steps of a test: to its next item, over its record, and simulated."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Bools, Floats, Ints, chunks, for_kernel, row_type
from scoring_service.draws import Words, bits, keys_of, uniform_draw
from scoring_service.engine.selection.selector import most_on_offer
from scoring_service.engine.specification import NO_ITEM
from scoring_service.engine.steps import (
    Decision,
    Design,
    State,
    begin,
    decide,
    design_of,
    information_of_items,
    new_state,
    take,
    update_costs,
)
from scoring_service.engine.stopping import Stop
from scoring_service.irt.pool import Parameters, Responses
from scoring_service.irt.tables import draw_score
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs import Program
from scoring_service.programs.rules import SHADOW

# A kernel cannot be interrupted, so a batch should take it only a few hundredths of a second.
COSTS_AT_ONCE, MOST_TESTS_AT_ONCE = 5_000_000, 250
SPARE_STATES = 4
RESPONSE, _INSTANCE = keys_of(["response", "instance"])  # the keys of two kinds of draw
_DECISION = row_type(Decision)

Decisions = NDArray[Any]  # rows with the fields of Decision


class Recorded(NamedTuple):
    """Tests that were given, whole or in part. From `items` on, arrays are (n_tests, n_places)."""

    seeds: Words
    excluded: Ints  # for each test, a row of the items that it must not give, and then NO_ITEM
    items: Ints  # in the order given, and then NO_ITEM
    responses: Responses  # with the pool's blank for one that does not count
    answers: Responses  # the same, with the blank also for one that was left unanswered
    is_pretest: Bools


class Retraced(NamedTuple):
    """The engine's view at each place of recorded tests. The information is 0 at a pretest item."""

    decisions: Decisions  # (n_tests, n_places + 1): before each item, and after the last
    information: Floats  # (n_tests, n_places): of the item that was given
    best_information: Floats  # the most that was on offer


class Simulated(NamedTuple):
    """The arrays by step are (n_tests, the program's greatest length)."""

    seeds: Words
    true_theta: Floats
    excluded: Ints  # as in Recorded
    items: Ints  # by step, and then NO_ITEM
    scores: Ints  # by step, and then 0
    levels: Ints  # by step: the ability level whose exposure parameters applied
    stops: Ints  # a Stop for each test
    pretest_items: Ints  # for each test, a row of those that it gave, and then NO_ITEM
    pretest_steps: Ints  # likewise: the step before which each came


class Engine:
    """A program's engine, for batches of tests. Get it from `engine_of`."""

    def __init__(self, program: Program) -> None:
        self._design, self._pool = design_of(program), program.pool
        n_costs = program.length[1] * len(program.items)  # that one test works out
        self.tests_at_once = min(max(COSTS_AT_ONCE // n_costs, 1), MOST_TESTS_AT_ONCE)
        self._decide_next = _decide_next.with_fixed_types()
        self._retrace = _retrace.with_fixed_types()
        self._simulate = _simulate.with_fixed_types()
        self._spare_states: deque[State] = deque(maxlen=SPARE_STATES)

    def decide_next(self, tests: Recorded) -> Decisions:
        """What follows the last item of each test."""
        decisions = np.empty(len(tests.seeds), _DECISION)
        state = self._state_for(tests.items.shape[1])
        self._decide_next(self._design, state, _for_kernel(tests), decisions)
        self._spare_states.append(state)
        return decisions

    def _state_for(self, n_places: int) -> State:
        """Making a state takes a fifth of a live step, so one that no thread is using serves again."""
        longest = self._design.content.most + self._design.pretest.n_per_test
        try:
            if n_places <= longest:
                return self._spare_states.pop()
        except IndexError:
            pass
        return new_state(self._design, max(n_places, longest))

    def retrace(self, tests: Recorded) -> Retraced:
        """What the engine would have done at each place, given the test up to there."""
        n_tests, n_places = shape = tests.items.shape
        decisions = np.zeros((n_tests, n_places + 1), _DECISION)
        retraced = Retraced(decisions, np.zeros(shape), np.zeros(shape))
        self._retrace(self._design, new_state(self._design, n_places), _for_kernel(tests), retraced)
        return retraced

    def simulate(self, seeds: Words, true_theta: Floats, excluded: Ints | None = None) -> Simulated:
        """Give a test to each simulee, who responds as the items' models say."""
        excluded = np.empty((len(seeds), 0), np.intp) if excluded is None else excluded
        if not seeds.shape == true_theta.shape == excluded.shape[:1]:
            raise ValueError("Each simulee needs one seed, one theta and one row of exclusions.")
        pretest_shape = len(seeds), self._design.pretest.n_per_test
        design, pool, shape = self._design, self._pool, (len(seeds), self._design.content.most)
        tests = Simulated(
            for_kernel(seeds, np.uint64),
            for_kernel(true_theta, float),
            for_kernel(excluded, np.intp),
            items=np.full(shape, NO_ITEM, np.intp),
            scores=np.zeros(shape, np.intp),
            levels=np.zeros(shape, np.intp),
            stops=np.zeros(len(seeds), np.intp),
            pretest_items=np.full(pretest_shape, NO_ITEM, np.intp),
            pretest_steps=np.zeros(pretest_shape, np.intp),
        )
        for batch in chunks(len(seeds), self.tests_at_once):
            some = Simulated._make(array[batch] for array in tests)
            self._simulate(design, new_state(design), pool.parameters, pool.first_response, some)
        return tests


def engine_of(program: Program) -> Engine:
    """The program's engine, built once."""
    if program.cat.selection == SHADOW:
        from scoring_service.engine.shadow.engine import ShadowEngine  # It loads HiGHS.

        return program.derived(ShadowEngine)
    return program.derived(Engine)


def instance_seeds(seeds: Words, steps: int | Ints) -> Words:
    """The seed of the instance that an item model shows at a step. The arrays broadcast.

    It has 14 digits, all of which a spreadsheet keeps.
    """
    return bits(seeds, steps, _INSTANCE) % np.uint64(10**14)


def _for_kernel(tests: Recorded) -> Recorded:
    return Recorded(
        for_kernel(tests.seeds, np.uint64),
        for_kernel(tests.excluded, np.intp),
        for_kernel(tests.items, np.intp),
        for_kernel(tests.responses, np.uint32),
        for_kernel(tests.answers, np.uint32),
        for_kernel(tests.is_pretest, bool),
    )


@kernel
def _decide_next(design: Design, state: State, tests: Recorded, decisions: Decisions) -> None:
    for test, seed in enumerate(tests.seeds):
        begin(design, state, seed, tests.excluded[test])
        for place, item in enumerate(tests.items[test]):
            if item < 0:
                break
            response, answer = tests.responses[test, place], tests.answers[test, place]
            take(design, state, item, response, answer, tests.is_pretest[test, place])
        _write(decide(design, state), decisions[test])


@kernel
def _retrace(design: Design, state: State, tests: Recorded, retraced: Retraced) -> None:
    selector, n_places = design.selector, tests.items.shape[1]
    for test, seed in enumerate(tests.seeds):
        begin(design, state, seed, tests.excluded[test])
        for place in range(n_places + 1):
            decision = decide(design, state)
            _write(decision, retraced.decisions[test, place])
            if place == n_places or tests.items[test, place] < 0:
                break
            item, is_pretest = tests.items[test, place], tests.is_pretest[test, place]
            if not is_pretest:
                if decision.stop != Stop.GOING or design.routing.is_multistage:
                    # The engine did not weigh the pool's items.
                    update_costs(design, state, decision.theta)
                information = information_of_items(design, state, decision.theta).by_item
                best = most_on_offer(selector.penalties, information, state.costs.by_item)
                retraced.information[test, place] = information[item]
                retraced.best_information[test, place] = max(best, information[item])
            response, answer = tests.responses[test, place], tests.answers[test, place]
            take(design, state, item, response, answer, is_pretest)


@kernel
def _simulate(
    design: Design, state: State, parameters: Parameters, first_response: Ints, tests: Simulated
) -> None:
    for test, seed in enumerate(tests.seeds):
        begin(design, state, seed, tests.excluded[test])
        n_pretest = 0
        while True:
            decision = decide(design, state)
            step, item, stop = decision.step, decision.item, decision.stop
            if decision.pretest_item != NO_ITEM:
                take(design, state, decision.pretest_item, design.blank, design.blank, True)
                tests.pretest_items[test, n_pretest] = decision.pretest_item
                tests.pretest_steps[test, n_pretest] = step
                n_pretest += 1
                continue
            if stop != Stop.GOING:
                break
            draw = uniform_draw(seed, step, RESPONSE)
            score = draw_score(parameters, first_response[item], tests.true_theta[test], draw)
            if not design.overlap.is_operational[item]:  # A module's item is voided or credited.
                score = parameters[first_response[item]].max_score
            response = first_response[item] + score
            take(design, state, item, response, response, False)
            tests.items[test, step - 1], tests.scores[test, step - 1] = item, score
            tests.levels[test, step - 1] = state.progress.level
        tests.stops[test] = stop


@inline_kernel
def _write(decision: Decision, row: Any) -> None:
    row.step, row.item, row.stop, row.theta, row.se, row.pretest_item, row.module = decision
