"""When a test is over, and why."""

import math
from enum import IntEnum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Floats, frozen
from scoring_service.engine.tally import Content, Tally, bounds_now, is_unfinished
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs import Program
from scoring_service.programs.shares import NO_SHARE


class Stop(IntEnum):
    GOING = 0
    LENGTH = 1
    STANDARD_ERROR = 2
    CONFIDENT_OF_LEVEL = 3
    POOL_EXHAUSTED = 4  # Selection finds this one.
    STANDARD_ERROR_SETTLED = 5


class Stopping(NamedTuple):
    target_se: float  # negative where there is no such rule
    least_se_change: float  # 0 where there is no such rule
    z: float  # the confidence interval's half-width, in errors; infinite where there is no rule
    cuts: Floats  # on theta


def stopping_of(program: Program) -> Stopping:
    z, cuts = math.inf, np.empty(0)
    if confidence := program.cat.stop_at_confidence:
        z, cuts = NormalDist().inv_cdf((1 + confidence) / 2), cut_thetas(program)
    target_se, least_change = program.cat.stop_at_se or -1, program.cat.stop_at_se_change or 0
    return Stopping(float(target_se), float(least_change), z, frozen(cuts))


def cut_thetas(program: Program) -> Floats:
    """The theta at which each level begins to be reported.

    Where tests have stopped depends on these values, so the grid that they are read from stays.
    """
    scale = program.scale
    cuts = [level.start for level in scale.levels if level.start is not None]
    edges = np.array([cut - scale.round_to / 2 for cut in cuts if cut > scale.lowest])
    theta = np.linspace(*program.theta_bounds, 4001)
    return np.interp(edges, program.scaled_at(theta), theta)


@inline_kernel
def reason_to_stop(
    stopping: Stopping, content: Content, tally: Tally, theta: float, se: float, se_change: float
) -> int:
    """A Stop. Precision ends a test only once it has the least that its blueprint asks for,
    and every share holds. `se_change` is how far the last response that counted moved the error.
    """
    if tally.position.length >= content.most:
        return Stop.LENGTH.value
    if is_short(content, tally):
        return Stop.GOING.value
    for constraint, count in enumerate(tally.counts):
        low, high = bounds_now(content, tally, constraint)
        if count < low or (count > high and content.high_share[constraint] != NO_SHARE):
            return Stop.GOING.value
    if se <= stopping.target_se:
        return Stop.STANDARD_ERROR.value
    if _is_confident_of_level(stopping, theta, se):
        return Stop.CONFIDENT_OF_LEVEL.value
    if se_change < stopping.least_se_change:
        return Stop.STANDARD_ERROR_SETTLED.value
    return Stop.GOING.value


@inline_kernel
def is_short(content: Content, tally: Tally) -> bool:
    """Whether the test, or the stimulus that it is in, still lacks its fewest items."""
    return tally.position.length < content.least or is_unfinished(
        content.stimuli, tally.from_stimulus, tally.position.stimulus
    )


@kernel
def _is_confident_of_level(stopping: Stopping, theta: float, se: float) -> bool:
    """Whether theta ± z SE holds no cut, so that more items would hardly change the level.

    This is the rule of Kingsbury and Weiss (1983).
    """
    distance = math.inf
    for cut in stopping.cuts:
        distance = min(distance, abs(theta - cut))
    return distance > stopping.z * max(se, 1e-9)
