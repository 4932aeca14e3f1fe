"""Estimates of theta that maximize a curve: MLE, MAP and WLE."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scoring_service.irt.estimates import Estimates, Status
from scoring_service.irt.grid import Grid, Singles, scan, window
from scoring_service.irt.models import TINY, Floats, Ints, warm_terms
from scoring_service.irt.pool import Patterns, quietly
from scoring_service.irt.roots import falling_roots

TIE = 1e-11  # Of peaks whose log-likelihoods are this close, the highest theta wins.
NUDGE = 1e-7  # for the slope of Warm's correction
AROUND = np.linspace(-2.2, 2.2, 12)  # cells


Derivatives = Callable[[Patterns, Floats], tuple[Floats, Floats]]
Height = Callable[[Patterns, Floats], Floats]


@quietly
def maximum_likelihood(grid: Grid, patterns: Patterns) -> Estimates:
    slopes = scan(grid.slopes, patterns.indices)
    return _maximize(grid, patterns, slopes, Patterns.derivatives, Patterns.log_likelihood)


@quietly
def posterior_mode(grid: Grid, patterns: Patterns, mean: float, sd: float) -> Estimates:
    """MAP, under a normal prior."""

    def derivatives(some: Patterns, theta: Floats) -> tuple[Floats, Floats]:
        first, second = some.derivatives(theta)
        return first - (theta - mean) / sd**2, second - 1 / sd**2

    def height(some: Patterns, theta: Floats) -> Floats:
        return some.log_likelihood(theta) - ((theta - mean) / sd) ** 2 / 2

    slopes = scan(grid.slopes, patterns.indices)
    slopes -= ((grid.nodes - mean) / sd**2).astype(np.float32)
    return _maximize(grid, patterns, slopes, derivatives, height)


@quietly
def weighted_likelihood(grid: Grid, patterns: Patterns) -> Estimates:
    """Warm's (1989) WLE: the likelihood times a weight whose logarithm has the slope J / 2I."""

    def correction(some: Patterns, theta: Floats) -> Floats:
        bias, information = some.forms.expect(warm_terms, theta)
        return bias / (2 * information + TINY)

    def derivatives(some: Patterns, theta: Floats) -> tuple[Floats, Floats]:
        (first, second), here = some.derivatives(theta), correction(some, theta)
        return first + here, second + (correction(some, theta + NUDGE) - here) / NUDGE

    def height(some: Patterns, theta: Floats) -> Floats:
        nodes, weights = np.polynomial.legendre.leggauss(48)  # With guessing, no closed form.
        parts = (
            w * correction(some, theta * (x + 1) / 2) for x, w in zip(nodes, weights, strict=True)
        )
        return some.log_likelihood(theta) + theta / 2 * sum(parts)

    bias, information = (scan(table, patterns.forms.indices) for table in grid.warm)
    slopes = scan(grid.slopes, patterns.indices)
    slopes += bias / (2 * information)
    return _maximize(grid, patterns, slopes, derivatives, height)


def _maximize(
    grid: Grid, patterns: Patterns, slopes: Singles, derivatives: Derivatives, height: Height
) -> Estimates:
    """The global maximum of each test's curve between the grid's bounds.

    With guessing, a likelihood can have several peaks. Every peak is climbed, and so is
    each bound that the curve rises toward; the highest is the estimate.
    """
    tests, start = _starts(grid, slopes)
    peaks = patterns.take(tests) if len(tests) > len(patterns) else patterns
    theta = falling_roots(
        lambda which: partial(derivatives, peaks if which is None else peaks.take(which)),
        start,
        grid.step,
        (grid.low, grid.high),
    )
    if len(tests) > len(patterns):
        theta = _highest(peaks, tests, theta, height)
    status = (theta == grid.low) * Status.AT_LOWER_BOUND.value
    status[theta == grid.high] = Status.AT_UPPER_BOUND
    return Estimates(theta, status)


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


def _highest(peaks: Patterns, tests: Ints, theta: Floats, height_of: Height) -> Floats:
    """For each test, the theta of the highest of its peaks. `tests` is sorted."""
    counts = np.bincount(tests)
    rivals = (counts[tests] > 1).nonzero()[0]
    height = np.zeros(len(tests))
    height[rivals] = height_of(peaks.take(rivals), theta[rivals])
    firsts = counts.cumsum() - counts
    best = np.maximum.reduceat(height, firsts)
    return np.maximum.reduceat(np.where(height >= best[tests] - TIE, theta, -np.inf), firsts)
