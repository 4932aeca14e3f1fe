"""The distribution of the raw score, by Lord and Wingersky's recursion."""

import numpy as np

from scoring_service.irt.grid import tabulate
from scoring_service.irt.models import TINY, Floats, Ints
from scoring_service.irt.pool import Pool


def response_chances(pool: Pool, theta: Floats) -> Floats:
    """(most categories, n_items + 1, n_thetas). The blank item scores 0 for certain."""
    by_response = np.exp(
        tabulate(pool.response_families, lambda m, p, t: m.log_likelihood(p, t), theta)
    )
    chances = np.zeros((pool.max_score.max() + 1, len(pool) + 1, len(theta)))
    chances[pool.score_of, pool.item_of] = by_response
    return chances


def raw_distributions(chances: Floats, items: Ints, most: int) -> Floats:
    """(most + 1, n_tests, n_thetas): each raw score's chance, for `items` (length, n_tests)."""
    found = np.zeros((most + 1, items.shape[1], chances.shape[2]))
    found[0], reach = 1, 1
    for row in items:
        before, each = found[:reach].copy(), chances[:, row]
        found[:reach] *= each[0]
        for score in range(1, min(len(each), most + 1)):
            found[score : score + reach] += before[: most + 1 - score] * each[score]
        reach = min(reach + len(each) - 1, most + 1)
    return found


def raw_distribution(pool: Pool, theta: Floats) -> Floats:
    """(max score + 1, n_thetas), on the fixed test of all the pool's items."""
    everything = np.arange(len(pool))[:, None]
    return raw_distributions(response_chances(pool, theta), everything, int(pool.max_score.sum()))[
        :, 0
    ]


def equate_observed(form: Pool, reference: Pool, theta: Floats, weight: Floats) -> Floats:
    """Each raw score's equivalent by percentile rank, in a population given by quadrature."""
    own, other = (raw_distribution(pool, theta) @ weight for pool in (form, reference))

    def from_below(own: Floats, other: Floats) -> Floats:
        rank, cumulative = own.cumsum() - own / 2, other.cumsum()
        at = cumulative[:-1].searchsorted(rank, side="right")
        return at - 0.5 + (rank - np.append(0, cumulative)[at]) / np.maximum(other[at], TINY)

    # Sums near 1 lose their digits, so the upper half is counted from the top.
    from_above = len(other) - 1 - from_below(own[::-1], other[::-1])[::-1]
    return np.where(own.cumsum() < 0.5, from_below(own, other), from_above)
