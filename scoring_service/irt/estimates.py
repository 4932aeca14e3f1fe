"""What every way of scoring returns."""

from dataclasses import dataclass
from enum import IntEnum

from scoring_service.irt.models import Floats, Ints


class Status(IntEnum):
    OK = 0
    AT_LOWER_BOUND = 1
    AT_UPPER_BOUND = 2
    BELOW_CHANCE = 3  # at or below the sum of the items' lower asymptotes
    ABOVE_CEILING = 4  # at or above the sum of their upper asymptotes, yet not perfect
    PERFECT = 5
    NOT_SCORED = 6  # A rule of the program withholds the score.


@dataclass(frozen=True, eq=False)
class Estimates:
    theta: Floats  # (n,) NaN where none exists
    status: Ints  # (n,) Status values
    se: Floats | None = None  # (n,) where finding theta also finds its standard error
    # (n,) where there is no theta: how far along the straight line from zero up to chance,
    # or from perfect down to the ceiling.
    along: Floats | None = None

    def take(self, rows: Ints) -> "Estimates":
        se, along = (None if one is None else one[rows] for one in (self.se, self.along))
        return Estimates(self.theta[rows], self.status[rows], se, along)
