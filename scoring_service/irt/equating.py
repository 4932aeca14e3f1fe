"""True-score equating of each test's raw scores to the reference test (Stocking, 1994)."""

import numpy as np

from scoring_service.irt.estimates import Estimates, Status
from scoring_service.irt.grid import Grid, Singles, blocks, scan, window
from scoring_service.irt.models import Floats, Ints
from scoring_service.irt.pool import Forms, Pool, quietly
from scoring_service.irt.reference import Reference
from scoring_service.irt.roots import Equations, falling_roots

AT_ASYMPTOTE = 1e-9  # Ten asymptotes of 0.2 add up to 1.9999999999999998.
BLOCK_RESPONSES = 64_000


class Equating:
    """Where each test's expected score meets a raw score. `Reference.score` goes on from there."""

    def __init__(self, grid: Grid, forms: Forms) -> None:
        self.grid, self.forms = grid.rough, forms
        self._curves: Singles = scan(self.grid.expected, forms.indices)

    @quietly
    def solve(self, raw: Floats | Ints, tests: Ints | None = None) -> Estimates:
        """For `raw[i]` on test `tests[i]`, or on test i.

        Theta is solved without bounds, so no two raw scores share one. Where there is no
        root, a straight line joins the ends: from zero to the two chance scores (Kolen,
        1981), and likewise from the two ceilings to the two perfect scores.
        """
        forms, each = self.forms, slice(None) if tests is None else tests
        floor, ceiling = forms.floor[each], forms.ceiling[each]
        low, high = raw <= floor + AT_ASYMPTOTE, raw >= ceiling - AT_ASYMPTOTE
        rootless = low | high
        # A rootless row solves a harmless stand-in, which keeps the arrays whole.
        theta = self._solve(np.where(rootless, (ceiling - floor) / 2, raw - floor), tests)
        status = np.zeros(len(raw), dtype=np.intp)
        if not rootless.any():
            return Estimates(theta, status)
        most = forms.perfect[each]
        imperfect = raw < most - AT_ASYMPTOTE
        theta[rootless], status[high] = np.nan, Status.ABOVE_CEILING
        status[~imperfect], status[low] = Status.PERFECT, Status.BELOW_CHANCE
        below, above = np.fmin(raw / floor, raw > 0), np.fmin((most - raw) / (most - ceiling), 1)
        return Estimates(theta, status, along=np.where(low, below, np.where(imperfect, above, 0)))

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


def equate_form(form: Pool, reference: Pool) -> tuple[Floats, Floats]:
    """The theta and the reference score of each raw score on a fixed form."""
    raw = np.arange(form.max_score.sum() + 1)
    solved = Equating(Grid(form, -6, 6), Forms(form, np.arange(len(form))[:, None])).solve(
        raw, 0 * raw
    )
    return solved.theta, Reference(reference).score(solved)[0]
