"""The interim estimate by a scoring method of the program's, where `[cat] interim` names one.

It is what scoring the test so far would give: the same kernel runs, with the program's bounds,
prior, grid and rules for extremes and for the error.
"""

import math
from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Ints
from scoring_service.irt.estimates import Status
from scoring_service.irt.patterns import pattern_of
from scoring_service.irt.pool import Responses
from scoring_service.kernels import kernel
from scoring_service.methods.scorer import Scorer, Slot, Workspace, scorer_of, workspace_for
from scoring_service.methods.theta import Test, theta_and_se
from scoring_service.programs import Program

COUNTED, ANSWERED = range(2)  # as in Test


class Interim(NamedTuple):
    is_declared: bool
    scorer: Scorer  # whose reported method is the interim one
    theta_bounds: tuple[float, float]
    greatest_score: int  # of any item


class Answers(NamedTuple):
    """One test's so far. The first two have a row for COUNTED and one for ANSWERED."""

    responses: Responses  # sorted
    lengths: Ints
    workspace: Workspace


_NO_ANSWERS = Answers(
    np.empty((0, 0), np.uint32),
    np.empty(0, np.intp),
    Workspace(np.empty((0, 0), np.uint32), np.empty((0, 0), np.float32), np.empty((0, 0))),
)


def interim_of(program: Program) -> Interim:
    method = program.cat.interim
    scorer = scorer_of(program, (method,) if method else (), method or program.method)
    return Interim(bool(method), scorer, program.theta_bounds, program.pool.greatest_score)


def new_answers(interim: Interim, length: int) -> Answers:
    if not interim.is_declared:
        return _NO_ANSWERS
    workspace = workspace_for(interim.scorer, length, length * interim.greatest_score)
    return Answers(np.empty((2, length), np.uint32), np.zeros(2, np.intp), workspace)


@kernel
def add_answer(responses: Responses, lengths: Ints, row: int, response: int) -> None:
    """Put a response into its place in one row of `Answers`."""
    place = lengths[row]
    while place and responses[row, place - 1] > response:
        responses[row, place] = responses[row, place - 1]
        place -= 1
    responses[row, place] = response
    lengths[row] += 1


@kernel
def estimate_by_method(interim: Interim, answers: Answers) -> tuple[float, float]:
    """Theta and its error. Both are NaN where nothing counts yet, or the method finds no answer.

    An equated score has no theta at or below chance, nor when it is perfect. The nearer theta
    bound then serves. An error that does not exist is given as the distance between the bounds.
    """
    scorer, workspace, (low, high) = interim.scorer, answers.workspace, interim.theta_bounds
    parameters, rooms = scorer.by_count.parameters, workspace.patterns
    counted = answers.responses[COUNTED][: answers.lengths[COUNTED]]
    answered = answers.responses[ANSWERED][: answers.lengths[ANSWERED]]
    test = Test(
        pattern_of(parameters, counted, rooms[Slot.COUNTED.value]),
        pattern_of(parameters, answered, rooms[Slot.ANSWERED.value]),
    )
    if not test.counted.max_score:
        return math.nan, math.nan
    estimate, se = theta_and_se(scorer, scorer.reported, test, workspace)
    if estimate.status == Status.UNSOLVED:
        return math.nan, math.nan
    if math.isnan(estimate.theta):
        return low if estimate.status == Status.BELOW_CHANCE else high, high - low
    return estimate.theta, se if se < math.inf else high - low
