"""What every way of scoring returns."""

import math
from enum import IntEnum
from typing import NamedTuple

from scoring_service.kernels import inline_kernel


class Status(IntEnum):
    OK = 0
    AT_LOWER_BOUND = 1
    AT_UPPER_BOUND = 2
    BELOW_CHANCE = 3  # at or below the sum of the items' lower asymptotes
    ABOVE_CEILING = 4  # at or above the sum of their upper asymptotes, yet not perfect
    PERFECT = 5
    NOT_SCORED = 6  # A rule of the program withholds the score.
    UNSOLVED = 7  # The equation or the integral gave no answer, so there is no score.


class Estimate(NamedTuple):
    theta: float  # NaN where none exists
    status: int  # a Status
    # Where an equated score has no theta: how far it is along the straight line from zero up
    # to chance, or from perfect down to the ceiling.
    fraction_from_end: float


@inline_kernel
def estimate_at(theta: float, is_solved: bool) -> Estimate:
    if is_solved:
        return Estimate(theta, Status.OK.value, math.nan)
    return Estimate(math.nan, Status.UNSOLVED.value, math.nan)


@inline_kernel
def estimate_within(theta: float, bounds: tuple[float, float]) -> Estimate:
    """From a search that stops at the bounds."""
    status = Status.AT_UPPER_BOUND if theta == bounds[1] else Status.OK
    return Estimate(
        theta, (Status.AT_LOWER_BOUND if theta == bounds[0] else status).value, math.nan
    )
