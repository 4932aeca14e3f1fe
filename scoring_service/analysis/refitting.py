"""Fit new curves to some items by marginal maximum likelihood, with all other curves held fixed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scoring_service.analysis.measurement import Measurement
from scoring_service.analysis.takers import Takers
from scoring_service.arrays import Bools, Floats

NUDGE = 1e-4  # for derivatives
LONGEST_STEP = 1.0
LAST_STEP = 0.2  # in standard errors. What remains after it is far less again.
MOST_STEPS = 40


class Family(NamedTuple):
    """Curves with some free parameters. Both functions take (n_items, n_parameters)."""

    chances: Callable[[Floats], Floats]  # gives (n_responses, n_nodes)
    log_prior: Callable[[Floats], Floats]  # gives a term for each parameter


class Refit(NamedTuple):
    """By item. One that was not wanted keeps its start, and has NaN for the rest."""

    parameters: Floats  # (n_items, n_parameters)
    covariance: Floats  # (n_items, n_parameters, n_parameters)
    likelihood_ratio: Floats  # twice the gain over the start, in the logarithm, priors included
    has_converged: Bools

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.einsum("ijj->ij", self.covariance))


def weak_prior(parameters: Floats) -> Floats:
    """Normal with an SD of 3. It keeps an estimate finite where everyone is right, or wrong."""
    return -(parameters**2) / 18


def refit(
    measurement: Measurement,
    takers: Takers,
    family: Family,
    start: Floats,
    wanted: Bools,
) -> Refit:
    """By Fisher scoring, in which each step is one pass over the takers of all the wanted items.

    A step that loses is halved. An item's last step is shorter than LAST_STEP.
    """
    best, step = start.copy(), np.zeros_like(start)
    covariance = np.full((*start.shape, start.shape[1]), np.nan)
    first, top = np.full(len(start), np.nan), np.full(len(start), -np.inf)
    is_going = wanted.copy()
    for _ in range(MOST_STEPS):
        if not is_going.any():
            break
        height, gradient, information = _assess(measurement, takers, family, best + step, is_going)
        first = np.where(is_going & np.isnan(first), height, first)
        gains = is_going & (height > top - 1e-6)
        best[gains], top[gains] = (best + step)[gains], height[gains]
        covariance[gains] = np.linalg.inv(information[gains])
        step[gains] = np.einsum("ijk,ik->ij", covariance[gains], gradient[gains])
        step[is_going & ~gains] /= 2
        squared_length = (step * gradient).sum(axis=1)
        ends = gains & (squared_length < LAST_STEP**2)
        best[ends] += step[ends]
        top[ends] += squared_length[ends] / 2
        is_going &= ~ends
        step[ends] = 0
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
    return Refit(best, covariance, 2 * (top - first), wanted & ~is_going)


def _assess(
    measurement: Measurement, takers: Takers, family: Family, point: Floats, wanted: Bools
) -> tuple[Floats, Floats, Floats]:
    """Each item's log posterior, with its gradient and information."""
    chances, identity = family.chances(point), np.eye(point.shape[1])
    slopes = [
        (family.chances(point + nudge) - family.chances(point - nudge)) / (2 * NUDGE)
        for nudge in NUDGE * identity
    ]
    evidence = takers.evidence(measurement, np.stack([chances, *slopes], axis=1), wanted)
    below, prior, above = (family.log_prior(point + nudge) for nudge in (-NUDGE, 0, NUDGE))
    # The least precision leaves a parameter where it is if the item does not use it.
    precision = np.maximum((2 * prior - above - below) / NUDGE**2, 1e-9)
    return (
        evidence.log_likelihood + prior.sum(axis=1),
        evidence.gradient + (above - below) / (2 * NUDGE),
        evidence.information + precision[:, None] * identity,
    )
