"""The pool's curves, moved along theta and bent."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoring_service.arrays import Floats
from scoring_service.irt.pool import Pool
from scoring_service.irt.tables import Curve, evaluate

N_BENDS = 4
FARTHEST = 3  # SDs from an item's takers, beyond which a bend grows no further


@dataclass(frozen=True, eq=False)
class Curves:
    """The chance of a score is in proportion to

        P(theta - shift) exp(u (e0 + e1 z + e2 (z^2 - 1)) + 4 u (1 - u) e3),

    where P is the pool's curve, u the score as a share of the greatest, e the bends, and z is theta
    in standard units of the item's takers. Only an item with partial credit has use for e3.
    """

    pool: Pool
    shift: Floats  # (n_items,) positive where the item is harder than the pool says
    bends: Floats  # (n_items, N_BENDS)
    center: Floats  # (n_items,) the mean of its takers' thetas
    spread: Floats  # and their SD

    @classmethod
    def as_in(cls, pool: Pool) -> Self:
        zeros = np.zeros(len(pool))
        return cls(pool, zeros, np.zeros((len(pool), N_BENDS)), zeros, zeros + 1)

    def chances(self, nodes: Floats, further_shift: Floats | float = 0.0) -> Floats:
        """(n_responses, n_nodes). `further_shift` moves each whole curve, bends and all."""
        pool, items = self.pool, self.pool.item_of[:-1]  # The last response is the blank.
        theta = nodes - (np.zeros(len(pool)) + further_shift)[items, None]
        chances = evaluate(
            pool, Curve.CHANCE, np.arange(len(items)), theta - self.shift[items, None]
        )
        if (is_bent := np.abs(self.bends).sum(axis=1)[items] > 0).any():
            items, theta, scores = items[is_bent], theta[is_bent], pool.score_of[:-1][is_bent]
            z = ((theta - self.center[items, None]) / self.spread[items, None]).clip(
                -FARTHEST, FARTHEST
            )
            u = (scores / np.maximum(pool.max_score[items], 1))[:, None]
            e0, e1, e2, e3 = self.bends[items].T[:, :, None]
            bent = chances[is_bent] * np.exp(u * (e0 + e1 * z + e2 * (z**2 - 1) + 4 * (1 - u) * e3))
            totals = np.add.reduceat(bent, np.flatnonzero(scores == 0))
            chances[is_bent] = bent / totals[(scores == 0).cumsum() - 1]
        return np.vstack([chances, np.ones(len(nodes))])
