"""The distribution of true theta in a cohort, by marginal maximum likelihood.

It is a normal density times a smooth correction, as in Efron's (2016) g-modeling. The correction is
penalized, so the density is normal except where the responses show otherwise.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from scoring_service.analysis.administration import Tests
from scoring_service.analysis.measurement import Measurement
from scoring_service.arrays import Floats

MOST_CANDIDATES = 20_000  # to estimate it from; they give its mean to 0.01 SD
KNOTS = np.arange(-3, 3.1, 0.75)  # of the correction's bumps, in SDs from the mean
BUMP_SD = 0.7  # of the normal prior on each bump's height, in the logarithm of the density


def with_population(
    measurement: Measurement, sample: Iterable[Tests], normal: bool = False
) -> Measurement:
    """With the population that best explains these tests; or, if asked, the best normal one."""
    nodes = measurement.nodes
    flat = replace(measurement, population=np.ones(len(nodes)))
    likelihoods = np.concatenate([posteriors for _, posteriors in flat.each_posterior(sample)])
    mean, sd = moments(nodes, likelihoods.sum(axis=0))
    weights = _fitted(likelihoods, nodes, mean, sd, np.empty(0))
    if not normal:
        weights = _fitted(likelihoods, nodes, *moments(nodes, weights), KNOTS)
    return replace(measurement, population=weights)


def moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the SD."""
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def _fitted(likelihoods: Floats, nodes: Floats, mean: float, sd: float, knots: Floats) -> Floats:
    """The logarithm of the density is linear in z, z^2 and the bumps. The gradient in each is then
    its posterior mean less its prior mean, summed over the candidates.
    """
    z = (nodes - mean) / max(sd, nodes[1] - nodes[0])
    basis = np.vstack([z, -(z**2) / 2, np.exp(-((z - knots[:, None]) ** 2) / (2 * 0.75**2))])
    start = np.array([0, 1, *np.zeros(len(knots))])
    # The normal part's weak prior only matters to a handful of candidates.
    precision = np.array([0.01, 0.01, *np.full(len(knots), BUMP_SD**-2)])

    def loss(point: Floats) -> tuple[float, Floats]:
        weights = softmax(point @ basis)
        marginals = likelihoods @ weights + 1e-300
        surplus = weights * ((1 / marginals) @ likelihoods - len(marginals))
        value = precision @ (point - start) ** 2 / 2 - np.log(marginals).sum()
        gradient = precision * (point - start) - basis @ surplus
        return value / len(marginals), gradient / len(marginals)

    bounds = [(None, None), (0.05, None), *[(None, None)] * len(knots)]
    options = {"ftol": 1e-8 if len(knots) else 1e-13, "gtol": 1e-7, "maxcor": 20}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return softmax(best.x @ basis)
