"""The reference test: its expected score at any theta, at a cost that ignores its length."""

from functools import cached_property

import numpy as np

from scoring_service.irt.estimates import Estimates, Status
from scoring_service.irt.grid import blocks
from scoring_service.irt.models import Floats
from scoring_service.irt.pool import Forms, Pool, quietly

STEP_IN_LOGITS = 0.01  # Cubic pieces this short are within 4e-12 of an item's curve.
FLAT_AFTER = 40  # logits from an item's difficulty; its curve is then level in 64 bits


class Reference:
    """A fixed test that scores are equated to.

    Its curve is kept as cubic Hermite pieces. They are short among the items'
    difficulties and lengthen, as sinh, out to where the curve is level.
    """

    def __init__(self, pool: Pool, lowest: float = 0.0) -> None:
        """`lowest` is the score for all wrong, which is negative for a formula score."""
        self.pool, self.lowest = pool, lowest
        self._form = Forms(pool, np.arange(len(pool))[:, None])
        self.max_score = int(self._form.max_score[0])
        self.floor = lowest + float(self._form.floor[0])
        self.ceiling = lowest + float(self._form.ceiling[0])

        items = [item for item in pool.items if item]
        first = min(min(item.b) - FLAT_AFTER / item.a for item in items)
        last = max(max(item.b) + FLAT_AFTER / item.a for item in items)
        self._width = 4.0
        steep = min(
            STEP_IN_LOGITS / (item.a * len(item.b) * np.hypot(self._width, max(map(abs, item.b))))
            for item in items
        )
        self._step = min(steep, STEP_IN_LOGITS / 4)  # Even a shallow curve bends far out.
        self._ends = first, last
        self._origin = float(np.arcsinh(first / self._width))

    @cached_property
    @quietly
    def _pieces(self) -> Floats:
        """(5, n_pieces): where each piece starts, then its coefficients, lowest first."""
        end = np.arcsinh(self._ends[1] / self._width) + 2 * self._step
        nodes = self._width * np.sinh(np.arange(self._origin, end, self._step))
        parts = blocks(len(nodes), 30_000 // len(self.pool))
        value, slope = np.hstack([self._form.expected(nodes[part]) for part in parts])
        width = np.diff(nodes)
        chord, left, right = np.diff(value) / width, slope[:-1], slope[1:]
        square, cube = (3 * chord - 2 * left - right) / width, (left + right - 2 * chord) / width**2
        return np.array([nodes[:-1], self.floor + value[:-1], left, square, cube])

    @quietly
    def variance(self, theta: Floats) -> Floats:
        """Of the raw score, at each theta."""
        return self._form.spread(theta)[0]

    def score(self, estimates: Estimates) -> tuple[Floats, Floats]:
        """The reference score of each estimate, and its slope, which is NaN without a theta."""
        if estimates.along is None:
            return self.true_score(estimates.theta)
        rootless = np.isnan(estimates.theta)
        value, slope = self.true_score(np.where(rootless, 0, estimates.theta))
        below = self.lowest + estimates.along * (self.floor - self.lowest)
        above = self.max_score - estimates.along * (self.max_score - self.ceiling)
        line = np.where(estimates.status == Status.BELOW_CHANCE.value, below, above)
        return np.where(rootless, line, value), np.where(rootless, np.nan, slope)

    def true_score(self, theta: Floats) -> tuple[Floats, Floats]:
        """The expected score at each theta, and its slope. Theta must not be NaN."""
        theta = np.minimum(np.maximum(theta, self._ends[0]), self._ends[1])
        piece = ((np.arcsinh(theta / self._width) - self._origin) / self._step).astype(np.intp)
        start, constant, linear, square, cube = self._pieces.take(piece, axis=1, mode="clip")
        offset = theta - start
        cube = cube * offset
        square = (square + cube) * offset
        value = constant + (linear + square) * offset
        slope = linear + 2 * square + cube * offset
        return np.minimum(value, self.ceiling), np.maximum(slope, 0)
