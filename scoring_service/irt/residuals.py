"""Sums of residuals at fixed thetas, from which the textbook statistics of fit and DIF follow."""

import math
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from scoring_service.arrays import Floats, Ints, row_type
from scoring_service.irt.curves import TINY, logistic_curve, polytomous_likelihood
from scoring_service.irt.pool import Parameters
from scoring_service.irt.prediction import ItemRows, Layout, Scores
from scoring_service.kernels import inline_kernel, kernel


class Sums(Protocol):
    """Over some of an item's takers. r is the score less the expected score, and V, M3 and M4 are
    the score's central moments under the model.
    """

    n: float
    residual: float  # r
    square: float  # r^2
    standardized: float  # r^2 / V
    variance: float  # V
    third: float  # M3, which is the covariance of r and r^2
    square_variance: float  # M4 - V^2, which is the variance of r^2


SUMS = row_type(Sums)


class Bins(NamedTuple):
    """Of equal width, from the lowest theta among an item's takers to the highest."""

    lowest: Floats  # (n_items,)
    highest: Floats
    counts: Floats  # (n_responses, n_bins)
    theta: Floats  # (n_items, n_bins): the sum of the takers' thetas


@kernel
def widen_bins(items: ItemRows, scores: Scores, theta: Floats, bins: Bins) -> None:
    """So that they span these takers too."""
    for test in range(len(items)):
        for place in range(items.shape[1]):
            if scores[test, place] >= 0 and not math.isnan(theta[test]):
                item = items[test, place]
                bins.lowest[item] = min(bins.lowest[item], theta[test])
                bins.highest[item] = max(bins.highest[item], theta[test])


@kernel
def add_residuals(
    layout: Layout,
    items: ItemRows,
    scores: Scores,
    theta: Floats,
    groups: Ints,
    chances: Floats,
    sums: NDArray[Any],
    bins: Bins,
) -> None:
    """`sums` is (n_groups, n_items) of Sums, and `chances` is room for a value at each score."""
    n_bins = bins.counts.shape[1]
    for test in range(len(items)):
        for place in range(items.shape[1]):
            item, score = items[test, place], scores[test, place]
            if score < 0 or not layout.max_score[item] or math.isnan(theta[test]):
                continue
            first, max_score = layout.first_response[item], layout.max_score[item]
            _fill_chances(layout.parameters, first, theta[test], chances)
            _add(sums[groups[test], item], score, chances[: max_score + 1])
            span = bins.highest[item] - bins.lowest[item] + TINY
            at = min(int((theta[test] - bins.lowest[item]) / span * n_bins), n_bins - 1)
            bins.counts[first + score, at] += 1
            bins.theta[item, at] += theta[test]


@inline_kernel
def _fill_chances(parameters: Parameters, first: int, theta: float, chances: Floats) -> None:
    max_score = parameters[first].max_score
    if max_score == 1:
        chances[1], chances[0], _, _ = logistic_curve(parameters[first], theta)
        return
    for score in range(max_score + 1):
        chances[score] = polytomous_likelihood(parameters, parameters[first + score], theta).chance


@inline_kernel
def _add(sums: Sums, score: int, chances: Floats) -> None:
    mean = variance = third = fourth = 0.0
    for possible in range(len(chances)):
        mean += possible * chances[possible]
    for possible in range(len(chances)):
        gap = possible - mean
        variance += chances[possible] * gap * gap
        third += chances[possible] * gap * gap * gap
        fourth += chances[possible] * gap * gap * gap * gap
    residual = score - mean
    sums.n += 1
    sums.residual += residual
    sums.square += residual * residual
    sums.standardized += residual * residual / (variance + TINY)
    sums.variance += variance
    sums.third += third
    sums.square_variance += fourth - variance * variance
