"""The posterior after each response. By default, its mean and SD are the interim estimate.

Unlike the MLE they exist from the first response, when all are right or all are wrong.
"""

from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Floats
from scoring_service.irt.posterior import Quadrature, posterior_mean, quadrature_of
from scoring_service.irt.tables import Curve
from scoring_service.kernels import inline_kernel
from scoring_service.programs import Program

NODE_STEP = 0.1  # in prior SDs
NODES_EACH_SIDE = 50  # of the prior's mean


class Posterior(NamedTuple):
    """One test's, at each node and up to a constant."""

    logarithm: Floats
    weights: Floats  # room to work in


def interim_quadrature_of(program: Program) -> Quadrature:
    """Of log-likelihoods. Past choices depend on these nodes, whatever the program scores with."""
    mean, sd = program.prior.mean, program.prior.sd
    nodes = mean + sd * NODE_STEP * np.arange(-NODES_EACH_SIDE, NODES_EACH_SIDE + 1)
    return quadrature_of(program.pool, Curve.LOG_LIKELIHOOD, nodes, mean, sd)


def new_posterior(quadrature: Quadrature) -> Posterior:
    return Posterior(np.empty_like(quadrature.nodes), np.empty_like(quadrature.nodes))


@inline_kernel
def set_to_prior(quadrature: Quadrature, posterior: Posterior) -> None:
    for node in range(len(quadrature.nodes)):
        posterior.logarithm[node] = quadrature.log_prior[node]


@inline_kernel
def add_response(quadrature: Quadrature, posterior: Posterior, response: int) -> None:
    """Bayes's rule: log posterior = log prior + the sum of log P(response | theta)."""
    for node in range(len(quadrature.nodes)):
        posterior.logarithm[node] += quadrature.table[response, node]


@inline_kernel
def posterior_estimate(quadrature: Quadrature, posterior: Posterior) -> tuple[float, float]:
    return posterior_mean(quadrature.nodes, posterior.logarithm, posterior.weights)
