"""A constraint's min or max as a share of the test's final length, such as 15%.

A test of n items meets a min of share s with ceil(s n) items, and a max with floor(s n).
"""

import math
import re
from collections.abc import Callable

from scoring_service.errors import quoted
from scoring_service.kernels import inline_kernel

NO_SHARE = -1.0  # where the bound is a count, or there is none
DECIMALS = 4  # of a percentage
# 0.07 * 100 is 7.000000000000001. With so few decimals, no true product is this near a count.
SLACK = 1e-9

_PERCENTAGE = re.compile(r"(.*?)\s*(%|\uff05|per ?cent)", re.IGNORECASE)


def read_share(cell: str, number: Callable[[str], float]) -> float:
    """The share in a cell, from 0 to 1, or NO_SHARE if it has no percent sign.

    `number` reads a number as the cell's table writes them. Raises ValueError.
    """
    if not (written := _PERCENTAGE.fullmatch(cell)):
        return NO_SHARE
    percentage = round(number(written[1]), DECIMALS)
    if not 0 <= percentage <= 100:
        raise ValueError(f"{quoted(cell)} is not a share. Enter one from 0% to 100%.")
    return percentage / 100


def as_percentage(share: float) -> str:
    return f"{100 * share:.7g}%"


@inline_kernel
def min_at(low: float, share: float, length: int) -> float:
    """A constraint's min in a test of this length: by its share if it has one, or else `low`."""
    return low if share == NO_SHARE else float(math.ceil(share * length - SLACK))


@inline_kernel
def max_at(high: float, share: float, length: int) -> float:
    """Likewise its max."""
    return high if share == NO_SHARE else float(math.floor(share * length + SLACK))
