"""What a candidate's other responses predict of each one, with theta integrated out.

An adaptive test chooses its items by the responses alone, so the choice drops out of the marginal
likelihood (Mislevy and Wu, 1996). As a function of one item's curve, a candidate's likelihood is
the chance of their score on it, averaged over the posterior from all their other responses.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Bools, Floats, Ints
from scoring_service.irt.patterns import Pattern
from scoring_service.irt.pool import Parameters, Responses
from scoring_service.irt.posterior import Quadrature, posterior_mean
from scoring_service.irt.tables import add_rows
from scoring_service.kernels import inline_kernel, kernel, summing_kernel

NEGLIGIBLE = 1e-9  # A node with less of the posterior is passed over.
LEAST_CHANCE = 1e-12

ItemRows = NDArray[np.int32]  # (n_tests, longest) rows of the pool, padded with -1
Scores = NDArray[np.int8]  # likewise, and negative where a response is left out


class Layout(NamedTuple):
    """The arrays of a Pool. The responses to an item without a curve say nothing of theta."""

    parameters: Parameters
    first_response: Ints
    max_score: Ints


class Candidates(NamedTuple):
    items: ItemRows
    scores: Scores
    is_judged: Bools  # likewise: the responses to predict
    posteriors: Floats  # (n_tests, n_nodes)


class Proposal(NamedTuple):
    """The curves to be judged."""

    nodes: Floats
    inverses: Floats  # (n_responses, n_nodes): 1 over the chance that went into the posteriors
    # (n_responses, 1 + n_parameters, n_nodes): the chance, then its slope in each parameter
    chances: Floats


class Evidence(NamedTuple):
    """Sums over each item's takers."""

    log_likelihood: Floats  # (n_items,)
    gradient: Floats  # (n_items, n_parameters)
    information: Floats  # (n_items, n_parameters, n_parameters)


class Predictions(NamedTuple):
    """(n_tests, longest), for the judged responses."""

    theta: Floats  # the posterior mean from the other responses
    expected: Floats  # the score that they predict


@kernel
def fill_posteriors(
    layout: Layout,
    logs: Quadrature,
    items: ItemRows,
    scores: Scores,
    room: Responses,
    log_posterior: Floats,
    posteriors: Floats,
) -> None:
    """Each row of `posteriors` sums to 1. `room` is as long as a test."""
    for test in range(len(items)):
        length = 0
        for place in range(items.shape[1]):
            item, score = items[test, place], scores[test, place]
            if score >= 0 and layout.max_score[item]:
                room[length] = layout.first_response[item] + score
                length += 1
        for node in range(len(logs.nodes)):
            log_posterior[node] = logs.log_prior[node]
        pattern = Pattern(layout.parameters, room[:length], room[:0], room[:0], 0, 0)
        add_rows(logs.table, pattern, log_posterior)
        posterior_mean(logs.nodes, log_posterior, posteriors[test])
        _normalize(posteriors[test])


@summing_kernel
def _normalize(weights: Floats) -> None:
    total = 0.0
    for node in range(len(weights)):
        total += weights[node]
    for node in range(len(weights)):  # A weight too small to hold its digits slows all arithmetic.
        weights[node] = weights[node] * (1 / total) if weights[node] > 1e-100 else 0.0


@summing_kernel
def predict(
    layout: Layout,
    proposal: Proposal,
    candidates: Candidates,
    weights: Floats,
    averages: Floats,
    evidence: Evidence,
    predictions: Predictions,
) -> None:
    """Add to `evidence`, and fill in `predictions`.

    `weights` is room for a value at each node, and `averages` for one at each score and each row
    of the proposed chances.
    """
    for test in range(len(candidates.items)):
        low, high = _reach(candidates.posteriors[test])
        posterior, nodes = candidates.posteriors[test, low:high], proposal.nodes[low:high]
        for place in range(candidates.items.shape[1]):
            if not candidates.is_judged[test, place]:
                continue
            item = candidates.items[test, place]
            first, max_score = layout.first_response[item], layout.max_score[item]
            score = min(candidates.scores[test, place], max_score)
            inverse = proposal.inverses[first + score, low:high]
            total = moment = 0.0
            for node in range(len(posterior)):
                weights[node] = weight = posterior[node] * inverse[node]
                total += weight
                moment += weight * nodes[node]
            for row in range(proposal.chances.shape[1]):
                averages[0, row] = row == 0  # The chances sum to 1, and their slopes to 0.
                for possible in range(1, max_score + 1):
                    curve, average = proposal.chances[first + possible, row, low:high], 0.0
                    for node in range(len(curve)):
                        average += weights[node] * curve[node]
                    averages[possible, row] = average / total
                    averages[0, row] -= average / total
            predictions.theta[test, place] = moment / total
            predictions.expected[test, place] = _add(evidence, item, score, max_score, averages)


@inline_kernel
def _reach(posterior: Floats) -> tuple[int, int]:
    low, high = 0, len(posterior)
    while low < high and posterior[low] < NEGLIGIBLE:
        low += 1
    while low < high and posterior[high - 1] < NEGLIGIBLE:
        high -= 1
    return low, high


@inline_kernel
def _add(evidence: Evidence, item: int, score: int, max_score: int, averages: Floats) -> float:
    """With P the predicted chance of a score and P' its slopes: log P and P' / P of the score that
    was earned, and the sum over all scores of P' P' / P. Returns the expected score.
    """
    expected, n_parameters = 0.0, evidence.gradient.shape[1]
    for possible in range(max_score + 1):
        chance = max(averages[possible, 0], LEAST_CHANCE)
        expected += possible * chance
        if possible == score:
            evidence.log_likelihood[item] += math.log(chance)
        for one in range(n_parameters):
            log_slope = averages[possible, 1 + one] / chance
            evidence.gradient[item, one] += log_slope * (possible == score)
            for other in range(n_parameters):
                evidence.information[item, one, other] += log_slope * averages[possible, 1 + other]
    return expected
