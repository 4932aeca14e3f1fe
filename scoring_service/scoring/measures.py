"""From an estimate to its scores on the reference test and on the scale."""

import math
from typing import NamedTuple, Protocol

from scoring_service.irt.estimates import Estimate, Status
from scoring_service.irt.reference import reference_score
from scoring_service.kernels import inline_kernel
from scoring_service.methods.scorer import Method, Scorer
from scoring_service.methods.theta import is_extreme
from scoring_service.programs.scale import limited, n_reached, on_line, on_table, rounded


class Place(NamedTuple):
    """Where an estimate falls, and each slope against theta. NaN marks what does not exist."""

    true_score: float  # on the reference test
    true_score_slope: float
    unrounded: float  # the scaled score, before rounding and limits
    unrounded_slope: float


class Measure(Protocol):
    """One method's scores of one test. The fields give their names to columns and to Score."""

    theta: float
    se: float
    true_score: float
    true_score_se: float
    scaled: float
    scaled_se: float
    status: int
    fraction_from_end: float  # as in Estimate


@inline_kernel
def place_of(scorer: Scorer, method: int, estimate: Estimate) -> Place:
    scaling, by_formula = scorer.scaling, method == Method.EQUATED_FORMULA
    count, formula = scorer.by_count.reference, scorer.by_formula.reference
    true_score, slope = reference_score(formula if by_formula else count, estimate)
    if scaling.slope:
        unrounded = on_line(scaling, estimate.theta)
        if not math.isnan(
            estimate.fraction_from_end
        ):  # With no theta, only an end of the line is left.
            end = scaling.lowest if estimate.status == Status.BELOW_CHANCE else scaling.highest
            unrounded = math.nan if math.isinf(end) else end
        return Place(true_score, slope, unrounded, scaling.slope)
    figure, rate = true_score, slope
    if by_formula != scorer.rules.scale_is_by_formula:
        figure, rate = reference_score(count if by_formula else formula, estimate)
    unrounded, rise = on_table(scaling, n_reached(scaling.inner_raw, figure), figure)
    return Place(true_score, slope, unrounded, rise * rate)


@inline_kernel
def reported_unrounded(scorer: Scorer, unrounded: float, raw: int, max_score: int) -> float:
    """Where the program says so, all wrong and all right earn the ends of the scale."""
    if scorer.rules.extremes_to_ends and is_extreme(raw, max_score):
        return scorer.scaling.highest if raw else scorer.scaling.lowest
    return unrounded


@inline_kernel
def shown(scorer: Scorer, unrounded: float) -> float:
    return limited(scorer.scaling, rounded(scorer.scaling, unrounded))


@inline_kernel
def fill_measure(scorer: Scorer, method: int, measure: Measure) -> float:
    """Fill in all that follows from its estimate, and return the unrounded scaled score.

    Errors reach the other scales by the delta method.
    """
    place = place_of(
        scorer, method, Estimate(measure.theta, measure.status, measure.fraction_from_end)
    )
    measure.se = math.nan if math.isinf(measure.se) else measure.se
    measure.true_score, measure.true_score_se = (
        place.true_score,
        measure.se * place.true_score_slope,
    )
    measure.scaled = shown(scorer, place.unrounded)
    measure.scaled_se = measure.se * place.unrounded_slope
    return place.unrounded
