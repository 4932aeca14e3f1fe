"""True-score equating of each test's raw scores to the reference test (Stocking, 1994)."""

from dataclasses import dataclass

import numpy as np

from scoring_service.irt.estimates import Status
from scoring_service.irt.grid import Grid, Singles, blocks, scan, window
from scoring_service.irt.models import Floats, Ints
from scoring_service.irt.pool import Forms, quietly
from scoring_service.irt.reference import Reference
from scoring_service.irt.roots import Equations, falling_roots

AT_ASYMPTOTE = 1e-9  # Ten asymptotes of 0.2 add up to 1.9999999999999998.
BLOCK_RESPONSES = 64_000


@dataclass(frozen=True, eq=False)
class Equated:
    theta: Floats  # (n_rows,) NaN unless the status is OK
    status: Ints  # (n_rows,) Status values
    true_score: Floats  # (n_rows,) on the reference test
    reference_slope: Floats  # (n_rows,) of the reference test's curve at theta


class Equating:
    """The raw-to-reference relation of each test in a batch."""

    def __init__(self, grid: Grid, reference: Reference, forms: Forms) -> None:
        self.grid, self.reference, self.forms = grid, reference, forms
        self._curves: Singles = scan(grid.expected, forms.indices)

    @quietly
    def equate(self, raw: Ints, tests: Ints | None = None) -> Equated:
        """Equate `raw[i]` on test `tests[i]`, or on test i.

        Theta is solved without bounds, so no two raw scores share one. Where there is no
        root, a straight line joins the ends: from zero to the two chance scores (Kolen,
        1981), and likewise from the two ceilings to the two perfect scores.
        """
        forms, reference = self.forms, self.reference
        each = slice(None) if tests is None else tests
        floor, ceiling, most = forms.floor[each], forms.ceiling[each], forms.max_score[each]
        low, high = raw <= floor + AT_ASYMPTOTE, raw >= ceiling - AT_ASYMPTOTE
        rootless = low | high
        # A rootless row solves a harmless stand-in, which keeps the arrays whole.
        theta = self._solve(np.where(rootless, (ceiling - floor) / 2, raw - floor), tests)
        true_score, slope = reference.true_score(theta)
        status = np.zeros(len(raw), dtype=np.intp)
        if rootless.any():
            theta[rootless] = slope[rootless] = np.nan
            status[low], status[high] = Status.BELOW_CHANCE, Status.ABOVE_CEILING
            status[raw == most] = Status.PERFECT
            below = np.fmin(raw / floor, raw > 0) * reference.floor
            above = np.fmin((most - raw) / (most - ceiling), raw < most)
            above = reference.max_score - above * (reference.max_score - reference.ceiling)
            true_score = np.where(low, below, np.where(high, above, true_score))
        return Equated(theta, status, true_score, slope)

    def _solve(self, target: Floats, tests: Ints | None) -> Floats:
        """The theta at which each test's expected score is `target` above its floor."""
        if tests is None:
            return self._solve_block(self.forms, self._curves, target)
        parts = blocks(len(tests), BLOCK_RESPONSES // len(self.forms.indices))
        solved = [
            self._solve_block(self.forms.take(tests[part]), self._curves[tests[part]], target[part])
            for part in parts
        ]
        return np.concatenate(solved)

    def _solve_block(self, forms: Forms, curves: Singles, target: Floats) -> Floats:
        def equations(which: Ints | None) -> Equations:
            some, wanted = (forms, target) if which is None else (forms.take(which), target[which])

            def shortfall(theta: Floats) -> tuple[Floats, Floats]:
                expected, slope = some.expected(theta)
                return wanted - expected, -slope

            return shortfall

        reached = curves >= target.astype(np.float32)[:, None]
        reached[:, :2], reached[:, -2] = False, True  # Beyond the grid, start from its end.
        cells = reached.argmax(axis=1) - 2
        start = self.grid.crossing(window(curves, np.arange(len(cells)), cells) - target, cells)
        return falling_roots(equations, start, self.grid.step)
