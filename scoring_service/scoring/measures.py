"""From a method's thetas to reference and scaled scores, under the program's rules."""

from dataclasses import dataclass

import numpy as np

from scoring_service.irt.estimates import Estimates, Status
from scoring_service.irt.models import Bools, Floats, Ints
from scoring_service.programs import Program
from scoring_service.scoring.methods import Method


@dataclass(frozen=True, eq=False)
class Points:
    """Places on all three scales. NaN marks what does not exist."""

    theta: Floats
    status: Ints
    true_score: Floats  # on the reference test
    true_score_slope: Floats  # against theta
    unrounded: Floats  # the scaled score, before rounding and limits
    unrounded_slope: Floats  # against theta


def place(program: Program, method: str, estimates: Estimates) -> Points:
    scale, theta, status = program.scale, estimates.theta, estimates.status
    own, scales = program.reference_for(method), program.reference_for(program.method)
    true_score, slope = own.score(estimates) if own else np.full((2, len(theta)), np.nan)
    if scales and scale.slope is None:  # The scale is of the reference test as it is scored.
        figure, rate = (true_score, slope) if scales is own else scales.score(estimates)
        unrounded, rise = scale.of_true_score(figure)
        return Points(theta, status, true_score, slope, unrounded, rise * rate)
    unrounded = program.scaled_at(theta)
    if estimates.along is not None:
        ends = np.where(status == Status.BELOW_CHANCE.value, scale.lowest, scale.highest)
        unrounded = np.where(np.isnan(theta) & np.isfinite(ends), ends, unrounded)
    return Points(theta, status, true_score, slope, unrounded, np.full_like(theta, scale.slope))


def to_scale_ends(program: Program, points: Points, raw: Ints, max_score: Ints) -> None:
    """Where the program says so, give all wrong and all right the ends of the scale."""
    if program.scoring["extremes"] == "scale_ends":
        points.unrounded[raw == max_score] = program.scale.highest
        points.unrounded[raw == 0] = program.scale.lowest


class Measure:
    """One method's scores of a batch, each (n_tests,). What does not exist is NaN."""

    def __init__(self, name: str, method: Method, own: Estimates, is_ruled: bool) -> None:
        """The program's rule for extremes applies if it `is_ruled`."""
        program, patterns = method.program, method.patterns
        self.method, self.points = method, place(program, name, own)
        if is_ruled:
            to_scale_ends(program, self.points, patterns.raw, patterns.forms.max_score)
        self.se = method.error(own)
        self.se[np.isinf(self.se)] = np.nan
        self.true_score_se = self.se * self.points.true_score_slope
        self.scaled_se = self.se * self.points.unrounded_slope
        self.rounded = program.scale.round(self.points.unrounded)
        self.scaled = program.scale.limit(self.rounded)

    def withhold(self, tests: Bools) -> None:
        points = self.points
        for column in (
            points.theta,
            points.true_score,
            points.unrounded,
            self.rounded,
            self.scaled,
        ):
            column[tests] = np.nan
        self.se[tests] = self.true_score_se[tests] = self.scaled_se[tests] = np.nan
        points.status[tests] = Status.NOT_SCORED
