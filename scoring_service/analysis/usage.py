"""How often each item and stimulus was given: to the whole cohort, and at each level of ability."""

import numpy as np

from scoring_service.analysis.administration import Administration
from scoring_service.analysis.measurement import Measurement
from scoring_service.analysis.precision import MOST_CANDIDATES
from scoring_service.studies.exposure import Usage, exposure_levels

NEAR = 0.2  # SDs of the prior, either side of a level


def usage_of(administration: Administration) -> Usage:
    usage = Usage(administration.program)
    for tests in administration.tests:
        usage.add(tests.items)
    return usage


def usage_by_level(administration: Administration, measurement: Measurement) -> dict[float, Usage]:
    """The target is for candidates of a true theta, and those with like estimates share more items
    than they do. So each candidate is placed by a plausible value: a draw from their posterior.
    """
    program, rng = administration.program, np.random.default_rng(1)
    by_level = {level: Usage(program) for level in exposure_levels(program)}
    sample = administration.sample(MOST_CANDIDATES) if by_level else ()
    for tests, posteriors in measurement.each_posterior(sample):
        is_reached = posteriors.cumsum(axis=1) >= rng.random((len(posteriors), 1))
        theta = measurement.nodes[is_reached.argmax(axis=1)]
        for level, usage in by_level.items():
            usage.add(tests.items[np.abs(theta - level) <= NEAR * program.prior.sd])
    return by_level
