"""Each scoring method, from response patterns to unrounded scaled scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoring_service.irt.equating import Equated, Equating
from scoring_service.irt.estimates import Estimates, Status
from scoring_service.irt.estimators import maximum_likelihood
from scoring_service.irt.models import Floats, Ints
from scoring_service.irt.pool import Patterns
from scoring_service.programs import Program
from scoring_service.programs.rules import EQUATED, MLE


@dataclass(frozen=True, eq=False)
class Points:
    """Places on all three scales. NaN marks what does not exist."""

    theta: Floats
    status: Ints
    true_score: Floats  # on the reference test
    true_score_slope: Floats  # against theta
    unrounded: Floats  # the scaled score, before rounding and limits
    unrounded_slope: Floats  # against theta

    def take(self, rows: Ints) -> "Points":
        return Points(*[column[rows] for column in vars(self).values()])


class Method:
    """One way to score one batch."""

    def __init__(self, program: Program, patterns: Patterns) -> None:
        self.program, self.patterns = program, patterns

    def own(self) -> Points:
        """Where each test's own responses lead."""
        raise NotImplementedError

    def rows(self, raw: Ints, tests: Ints) -> Points:
        """Where `raw[i]` on test `tests[i]` leads, if the raw score decides that."""
        raise NotImplementedError

    def errors(self, own: Points) -> tuple[Floats, Floats | None]:
        """Theta's standard error and, if the band is made from it, the raw score's."""
        raise NotImplementedError

    def _points(self, theta: Floats, status: Ints, true_score: Floats, slope: Floats) -> Points:
        scale = self.program.scale
        if scale.slope is None:
            unrounded, rise = scale.of_true_score(true_score)
            return Points(theta, status, true_score, slope, unrounded, rise * slope)
        unrounded = scale.slope * theta + scale.intercept
        for ends, score in [
            (status == Status.BELOW_CHANCE, scale.lowest),
            (status >= Status.ABOVE_CEILING, scale.highest),
        ]:
            unrounded[ends] = score if np.isfinite(score) else np.nan
        return Points(theta, status, true_score, slope, unrounded, np.full_like(theta, scale.slope))


class ByPattern(Method):
    """An estimate of theta, and the reference test's true score there."""

    def __init__(
        self, estimate: Callable[[Patterns], Estimates], program: Program, patterns: Patterns
    ) -> None:
        super().__init__(program, patterns)
        self._estimate = estimate

    @cached_property
    def _own(self) -> Estimates:
        return self._estimate(self.patterns)

    def own(self) -> Points:
        return self._place(self._own)

    def rows(self, raw: Ints, tests: Ints) -> Points:
        return self._place(self._estimate(self.patterns.forms.take(tests).scoring(raw)))

    def errors(self, own: Points) -> tuple[Floats, None]:
        return self._own.se, None

    def _place(self, estimates: Estimates) -> Points:
        theta, reference = estimates.theta, self.program.reference
        absent = np.full_like(theta, np.nan)
        curve = reference.true_score(theta) if reference else (absent, absent)
        return self._points(theta, estimates.status, *curve)


class ByEquating(Method):
    """The raw score, equated to the reference test."""

    def __init__(self, program: Program, patterns: Patterns) -> None:
        super().__init__(program, patterns)
        assert program.reference  # A program is refused without one.
        self._equating = Equating(program.grid, program.reference, patterns.forms)

    def own(self) -> Points:
        return self._place(self._equating.equate(self.patterns.raw))

    def rows(self, raw: Ints, tests: Ints) -> Points:
        return self._place(self._equating.equate(raw, tests))

    def errors(self, own: Points) -> tuple[Floats, Floats]:
        variance, slope = self.patterns.forms.spread(own.theta)
        raw_se = np.sqrt(variance)
        return raw_se / slope, raw_se

    def _place(self, rows: Equated) -> Points:
        return self._points(rows.theta, rows.status, rows.true_score, rows.reference_slope)


def method_named(name: str, program: Program, patterns: Patterns) -> Method:
    if name == EQUATED:
        return ByEquating(program, patterns)
    estimators = {MLE: lambda some: maximum_likelihood(program.grid, some)}
    return ByPattern(estimators[name], program, patterns)
