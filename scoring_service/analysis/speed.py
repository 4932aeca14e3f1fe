"""How fast each candidate worked, beside others who took the same items.

As in van der Linden's (2006) lognormal model, the logarithm of a time is the item's mean less the
candidate's speed, with an error. A time of zero is taken as none.
"""

from dataclasses import dataclass

import numpy as np

from scoring_service.analysis.administration import Administration, Times
from scoring_service.arrays import Bools, Floats

FEWEST_TIMES = 20  # of an item, for its typical time
FEWEST_ITEMS = 5  # with such a time, for a candidate's speed
UNUSUAL = 2.58  # SDs either way, beyond which one in a hundred lies if speed is normal
RAPID = 0.1  # of an item's typical time, as in Wise and Ma's (2012) threshold
QUARTILE = 0.6745  # of the standard normal distribution


@dataclass(frozen=True, eq=False)
class Speed:
    """All but the first are by candidate. NaN marks what there are too few times for."""

    typical_seconds: Floats  # by item: the geometric mean
    seconds: Floats  # in all
    speed: Floats  # 2 is twice as fast as is typical
    z: Floats  # its logarithm, in robust standard units of the cohort
    n_rapid: Floats  # responses

    @property
    def is_fast(self) -> Bools:
        return self.z > UNUSUAL

    @property
    def is_slow(self) -> Bools:
        return self.z < -UNUSUAL


def find_speed(administration: Administration) -> Speed | None:
    """None where no response has a time."""
    n_items = len(administration.program.items)
    counts, sums = np.zeros((2, n_items))
    for times in administration.times:
        is_timed = _is_timed(times)
        counts += np.bincount(times.items[is_timed], minlength=n_items)
        sums += np.bincount(times.items[is_timed], np.log(times.seconds[is_timed]), n_items)
    if not counts.any():
        return None
    typical = sums / np.where(counts >= FEWEST_TIMES, counts, np.nan)

    seconds, log_speed, n_rapid = np.full((3, administration.n_candidates), np.nan)
    for times in administration.times:
        is_timed = _is_timed(times)
        saved = typical[times.items] - np.log(np.where(is_timed, times.seconds, np.nan))
        n_timed = (~np.isnan(saved)).sum(axis=1)
        n_timed = np.where(n_timed >= FEWEST_ITEMS, n_timed, np.nan)
        total = np.nansum(times.seconds, axis=1, dtype=float)
        seconds[times.candidates] = np.where(is_timed.any(axis=1), total, np.nan)
        log_speed[times.candidates] = np.nansum(saved, axis=1) / n_timed
        n_rapid[times.candidates] = (saved > -np.log(RAPID)).sum(axis=1) + 0 * n_timed
    return Speed(np.exp(typical), seconds, np.exp(log_speed), _robust_z(log_speed), n_rapid)


def _is_timed(times: Times) -> Bools:
    return (times.seconds > 0) & (times.items >= 0)


def _robust_z(values: Floats) -> Floats:
    """From the median, and its distance to the farther quartile.

    A time limit cuts off the slow, so a spread that counted their side would flag too many as fast.
    """
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_TIMES:
        return np.full(len(values), np.nan)
    low, median, high = np.quantile(known, [0.25, 0.5, 0.75])
    spread = max(median - low, high - median) / QUARTILE
    return (values - median) / (spread if spread > 1e-6 else np.nan)
