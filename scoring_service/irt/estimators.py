"""Estimates of theta from whole response patterns."""

import numpy as np

from scoring_service.irt.estimates import Estimates, Status
from scoring_service.irt.grid import Grid, Singles, scan, window
from scoring_service.irt.models import Floats, Ints
from scoring_service.irt.pool import Patterns, quietly
from scoring_service.irt.roots import falling_roots

TIE = 1e-11  # Of peaks whose log-likelihoods are this close, the highest theta wins.
AROUND = np.linspace(-2.2, 2.2, 12)  # cells


@quietly
def maximum_likelihood(grid: Grid, patterns: Patterns) -> Estimates:
    """The global maximum of each likelihood between the grid's bounds.

    With guessing, a likelihood can have several peaks. Every peak is climbed, and so is
    each bound that the likelihood rises toward; the highest is the estimate.
    """
    tests, start = _starts(grid, scan(grid.slopes, patterns.indices))
    peaks = patterns.take(tests)
    theta = falling_roots(
        lambda which: (peaks if which is None else peaks.take(which)).derivatives,
        start,
        grid.step,
        (grid.low, grid.high),
    )
    if len(tests) > len(patterns):
        theta = _highest(peaks, tests, theta)
    status = (theta == grid.low) * Status.AT_LOWER_BOUND.value
    status[theta == grid.high] = Status.AT_UPPER_BOUND
    return Estimates(theta, patterns.forms.information(theta) ** -0.5, status)


def _starts(grid: Grid, slopes: Singles) -> tuple[Ints, Floats]:
    """A start near every peak, and the test of each, from the slopes at the nodes."""
    rising = slopes > 0
    rising[:, 0], rising[:, -1] = True, False  # So that a bound counts as a peak.
    flat = rising.ravel()
    tests, nodes = np.divmod((flat[:-1] > flat[1:]).nonzero()[0], rising.shape[1])
    cells = np.minimum(np.maximum(nodes - 1, 0), grid.n_cells - 1)
    near = window(slopes, tests, cells)
    start = grid.crossing(near, cells)
    start[nodes == 0], start[nodes > grid.n_cells] = grid.low, grid.high

    # A higher peak can hide between two nodes only beside a top so flat that its slope
    # bends by more than its own size. There, climb from many points.
    inner = near[1:3]
    wavy = np.abs(near[:2] + near[2:] - 2 * inner).max(axis=0) > np.abs(inner).max(axis=0)
    if wavy.any():
        around = (start[wavy, None] + grid.step * AROUND).clip(grid.low, grid.high)
        tests = np.concatenate([tests, tests[wavy].repeat(len(AROUND))])
        order = tests.argsort(kind="stable")
        return tests[order], np.concatenate([start, around.ravel()])[order]
    return tests, start


def _highest(peaks: Patterns, tests: Ints, theta: Floats) -> Floats:
    """For each test, the theta of the highest of its peaks. `tests` is sorted."""
    counts = np.bincount(tests)
    rivals = (counts[tests] > 1).nonzero()[0]
    height = np.zeros(len(tests))
    height[rivals] = peaks.take(rivals).log_likelihood(theta[rivals])
    firsts = counts.cumsum() - counts
    best = np.maximum.reduceat(height, firsts)
    return np.maximum.reduceat(np.where(height >= best[tests] - TIE, theta, -np.inf), firsts)
