"""Every item's curves on a grid of theta, to find quickly where each test's roots lie.

The grid only proposes starting points, so single precision serves. Every number that
leaves this package is then solved from the exact formulas.
"""

from collections.abc import Callable
from functools import cached_property
from math import ceil

import numpy as np
from numpy.typing import NDArray

from scoring_service.irt.models import Floats, Ints, Model, warm_terms
from scoring_service.irt.pool import Family, Pool, quietly

Singles = NDArray[np.float32]
Curve = Callable[[Model, Floats, Floats], Floats]

WIDEST_STEP = 0.25
STEP_IN_LOGITS = 0.8  # of the steepest item: no feature of any curve is narrower
MOST_NODES = 1025
BLOCK_BYTES = 400_000  # What a scan gathers at once stays in the processor's cache.


class Grid:
    """Equally spaced nodes from `low` to `high`, and one more beyond each."""

    def __init__(self, pool: Pool, low: float, high: float, coarseness: float = 1) -> None:
        self.pool, self.low, self.high = pool, low, high
        step = coarseness * min(WIDEST_STEP, STEP_IN_LOGITS / pool.steepness)
        self.n_cells = min(int(np.ceil((high - low) / step)), MOST_NODES - 1)
        self.step = (high - low) / self.n_cells
        self.nodes = low + self.step * np.arange(-1.0, self.n_cells + 2)

    @cached_property
    def rough(self) -> "Grid":
        """Half the nodes, over the middle. They suffice for a curve that has one root."""
        margin = (self.high - self.low) / 7
        return Grid(self.pool, self.low + margin, self.high - margin, coarseness=1.5)

    @cached_property
    def slopes(self) -> Singles:
        """(n_responses + 1, n_nodes): the slope of each response's log-likelihood."""
        return self._tabulate(self.pool.response_families, lambda m, p, t: m.derivatives(p, t)[0])

    @cached_property
    def expected(self) -> Singles:
        """(n_items + 1, n_nodes): each item's expected score above its floor."""
        return self._tabulate(self.pool.item_families, lambda m, p, t: m.expected(p, t)[0])

    @cached_property
    def warm(self) -> list[Singles]:
        """Two of (n_items + 1, n_nodes): each item's J and I, of Warm's estimator."""

        def term(at: int) -> Curve:
            return lambda m, p, t: warm_terms(*m.categories(p, t))[at]

        return [self._tabulate(self.pool.item_families, term(at)) for at in range(2)]

    def _tabulate(self, families: list[Family], curve: Curve) -> Singles:
        def kept(model: Model, columns: Floats, theta: Floats) -> Floats:
            values = curve(model, columns, theta)
            return np.sign(values) * np.maximum(np.abs(values), 1e-30)  # Even a tiny one's sign.

        return tabulate(families, kept, self.nodes, np.float32)

    def crossing(self, window: Floats, cells: Ints) -> Floats:
        """About where each curve passes zero within its cell, given its `window`.

        A chord gives a first guess, and one Newton step on the cubic through the four
        nodes improves it to some 1e-4.
        """
        before, left, right, after = window
        rise = right - left
        bend_left, bend_right = rise - (left - before), after - right - rise
        share = -left / rise
        bend = bend_left * (2 - share) + bend_right * (1 + share)
        share -= share * (share - 1) * bend / (6 * rise + (2 * share - 1) * bend)
        return self.low + self.step * (cells + np.fmin(np.fmax(share, 0), 1))


_FOUR = np.arange(4)[:, None]


@quietly
def tabulate(
    families: list[Family], curve: Curve, theta: Floats, dtype: type = float
) -> np.ndarray:
    """(n_indices + 1, n_thetas): a curve for each item or response, and zeros for the blank."""
    table: np.ndarray = np.zeros((len(families[0].column_of), len(theta)), dtype)
    for family in families:
        members = np.flatnonzero(family.column_of < family.column_of[-1])
        for part in blocks(len(members), BLOCK_BYTES // table[0].nbytes):
            columns = family.columns[:, :-1][:, part, None]
            table[members[part]] = curve(family.model, columns, theta)
    return table


def window(curves: Singles, rows: Ints, cells: Ints) -> Floats:
    """(4, n): these rows of a scan at the nodes nearest each cell. Cell 0 starts at `low`."""
    return curves.take(rows * curves.shape[1] + cells + _FOUR).astype(float)


def scan(table: np.ndarray, indices: Ints) -> np.ndarray:
    """Each test's sum of its rows of a table: (n_tests, n_nodes)."""
    length, n_tests = indices.shape
    sums = np.empty((n_tests, table.shape[1]), dtype=table.dtype)
    for tests in blocks(n_tests, BLOCK_BYTES // (length * table[0].nbytes)):
        np.add.reduce(table.take(indices[:, tests], axis=0, mode="wrap"), out=sums[tests])
    return sums


def blocks(count: int, size: int) -> list[slice]:
    """Nearly equal parts of at most this size."""
    size = ceil(count / ceil(count / max(1, size))) if count else 1
    return [slice(start, start + size) for start in range(0, count, size)]
