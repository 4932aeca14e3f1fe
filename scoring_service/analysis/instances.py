"""Whether an item model's instances vary more than its attenuated curve allows.

An instance that is seen once has no difficulty of its own to estimate. But instances that differ in
difficulty flatten their model's curve: with the normal ogive in place of the logistic, a further SD
of s turns the slope a into a / sqrt(1 + (a s / 1.702)^2). So the slope is estimated again,
and tested by the likelihood ratio against a curve that has only drifted.
"""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import ndtr

from scoring_service.analysis.curves import Curves
from scoring_service.analysis.departures import fit_shifts
from scoring_service.analysis.measurement import Measurement
from scoring_service.analysis.refitting import Family, refit, weak_prior
from scoring_service.analysis.takers import Takers
from scoring_service.arrays import Bools, Floats
from scoring_service.irt.tables import Curve, evaluate
from scoring_service.programs import Program
from scoring_service.studies.significance import adjusted, is_significant

OGIVE = 1.702  # The logistic curve with this slope is nearest to the normal one.
FEWEST_TAKERS = 200  # A slope takes more than a difficulty does.
GREATEST_ERROR = 0.25  # of the slope ratio, for the verdict that a model is sound
GREATEST_RATIO = 0.85  # of the slope found to the pool's, for a flag


@dataclass(frozen=True, eq=False)
class Variation:
    """By item, with NaN where one is no model or was not tested."""

    slope_ratio: Floats  # the slope found, over the pool's
    slope_ratio_se: Floats
    p: Floats  # of so flat a slope, allowing for the number of models
    further_sd: Floats  # of the instances' difficulties, that would explain it

    @property
    def is_flagged(self) -> Bools:
        return is_significant(self.p) & (self.slope_ratio <= GREATEST_RATIO)


def find_variation(program: Program, measurement: Measurement, takers: Takers) -> Variation:
    pool, n_items = measurement.pool, len(program.items)
    wanted = program.is_model[:n_items] & (pool.max_score[:-1] > 0)
    wanted &= takers.n_judged >= FEWEST_TAKERS
    b = pool.parameters["b"][:, None]

    def chances(point: Floats) -> Floats:
        """With the logit (1 + steeper) a (theta - b) - a shift."""
        steeper, shift = np.vstack([point, [0, 0]])[pool.item_of].T[:, :, None]
        theta = b + (1 + steeper) * (measurement.nodes - b) - shift
        return evaluate(pool, Curve.CHANCE, np.arange(len(b)), theta)

    found = refit(measurement, takers, Family(chances, weak_prior), np.zeros((n_items, 2)), wanted)
    ratio, error = np.where(wanted, 1 + found.parameters[:, 0], np.nan), found.errors[:, 0]
    slope = np.where(wanted, pool.parameters["a"][pool.first_response[:-1]], np.nan)
    flatter = np.where(ratio > 0, np.minimum(ratio, 1), np.nan)
    further_sd = OGIVE / slope * np.sqrt(1 / flatter**2 - 1)
    shifted = fit_shifts(measurement, takers, Curves.as_in(pool), wanted)
    z = np.sign(ratio - 1) * np.sqrt((found.likelihood_ratio - shifted.likelihood_ratio).clip(0))
    variation = Variation(ratio, error, adjusted(ndtr(z)), further_sd)
    is_vague = (error > GREATEST_ERROR) & ~variation.is_flagged
    return Variation(*(np.where(is_vague, np.nan, values) for values in astuple(variation)))
