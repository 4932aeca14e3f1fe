"""Posterior means and SDs: of a response pattern (EAP), and of a raw score alone."""

from functools import cached_property

import numpy as np

from scoring_service.irt.distributions import raw_distributions, response_chances
from scoring_service.irt.estimates import Estimates
from scoring_service.irt.grid import blocks, scan, tabulate
from scoring_service.irt.models import Floats, Ints
from scoring_service.irt.pool import Forms, Patterns, Pool, quietly

NEGLIGIBLE = 18  # The nodes reach to where any posterior's logarithm has fallen this far.
MOST_NODES = 20_001
BLOCK_VALUES = 60_000


@quietly
def sufficient_nodes(pool: Pool, mean: float, sd: float, length: int, repeats: bool) -> Floats:
    """Equally spaced nodes that integrate the posterior of any test this long to 1e-6.

    On such nodes the error falls as exp(-2 pi^2 (SD / step)^2), so the step follows from
    the sharpest posterior that the pool can give, and the ends from the most extreme.
    """
    theta = mean + sd * np.linspace(-30, 30, 601)

    def greatest(order: int, sign: int) -> Floats:
        """At each theta, the most that a derivative of the log-likelihood could add up to."""
        table = tabulate(
            pool.response_families, lambda m, p, t: m.derivatives(p, t)[order], theta, np.float32
        )
        by_item = np.maximum.reduceat(np.nan_to_num(sign * table), pool.first_response)
        if repeats:
            return length * by_item.max(axis=0).clip(0)
        return np.sort(by_item, axis=0)[-length:].clip(0).sum(axis=0)

    step = 0.9 / max(np.sqrt(greatest(1, -1).max() + 1 / sd**2), pool.steepness)
    ends = []
    for sign in (-1, 1):
        height = (greatest(0, sign) - sign * (theta - mean) / sd**2)[::sign].cumsum() * sd / 10
        ends.append(theta[::sign][np.flatnonzero(height > height.max() - NEGLIGIBLE)[-1]])
    return np.linspace(ends[0], ends[1], min(MOST_NODES, 2 + int((ends[1] - ends[0]) / step)))


def log_likelihoods(pool: Pool, nodes: Floats) -> Floats:
    """(n_responses + 1, n_nodes). The floor keeps an impossible answer finite."""
    table = tabulate(pool.response_families, lambda m, p, t: m.log_likelihood(p, t), nodes)
    return np.fmax(table, -1e4)


class Posterior:
    """A normal prior on given nodes."""

    def __init__(self, pool: Pool, nodes: Floats, mean: float, sd: float) -> None:
        self.pool, self.nodes = pool, nodes
        self._log_prior = -(((nodes - mean) / sd) ** 2) / 2
        self._powers = np.array([nodes**0, nodes, nodes**2])

    @cached_property
    def _log_likelihood(self) -> Floats:
        return log_likelihoods(self.pool, self.nodes)

    @cached_property
    def _chances(self) -> Floats:
        return response_chances(self.pool, self.nodes)

    def of_patterns(self, patterns: Patterns) -> Estimates:
        moments = np.empty((3, len(patterns)))
        for part in blocks(len(patterns), BLOCK_VALUES // len(self.nodes)):
            weights = scan(self._log_likelihood, patterns.indices[:, part])
            weights += self._log_prior
            weights -= weights.max(axis=1, keepdims=True)
            moments[:, part] = self._moments(np.exp(weights, out=weights))
        return _estimates(moments)

    def of_raw_scores(self, forms: Forms, raw: Ints, tests: Ints) -> Estimates:
        """For `raw[i]` on test `tests[i]`."""
        indices, most = forms.indices, int(forms.max_score.max())
        if (indices == indices[:, :1]).all():  # A fixed form has one table.
            indices, tests = indices[:, :1], 0 * tests
        moments, prior = np.empty((3, most + 1, indices.shape[1])), np.exp(self._log_prior)
        for part in blocks(indices.shape[1], BLOCK_VALUES // (len(self.nodes) * (most + 1))):
            weights = raw_distributions(self._chances, indices[:, part], most) * prior
            moments[:, :, part] = self._moments(weights.reshape(-1, len(prior))).reshape(
                3, most + 1, -1
            )
        return _estimates(moments[:, raw, tests])

    def _moments(self, weights: Floats) -> Floats:
        """Unlike a matrix product's, each row's sums do not depend on the rows beside it."""
        return np.vecdot(weights, self._powers[:, None])


@quietly
def _estimates(moments: Floats) -> Estimates:
    mean, square = moments[1:] / moments[0]
    return Estimates(
        mean, np.zeros(len(mean), dtype=np.intp), np.sqrt(np.maximum(square - mean**2, 0))
    )
