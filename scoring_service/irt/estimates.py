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


@dataclass(frozen=True, eq=False)
class Estimates:
    theta: Floats  # (n_tests,) NaN where none exists
    se: Floats  # (n_tests,) theta's standard error; not finite where none exists
    status: Ints  # (n_tests,) Status values
