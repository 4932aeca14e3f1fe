"""Person fit: lz, and Snijders's (2001) lz*, in Sinharay's (2016) form for any item."""

import numpy as np

from scoring_service.irt.models import TINY, Floats, in_order
from scoring_service.irt.pool import Patterns, quietly


def _terms(chances: Floats, slopes: Floats, _: Floats) -> list[Floats]:
    """An item's log-likelihood: its mean, variance and covariance with its slope; and I."""
    logs = np.log(chances + TINY)
    mean = in_order(chances * logs)
    logs -= mean
    weighted = chances * logs
    return [
        mean,
        in_order(weighted * logs),
        in_order(weighted * slopes),
        in_order(chances * slopes**2),
    ]


@quietly
def person_fit(patterns: Patterns, theta: Floats) -> Floats:
    """(2, n_tests): lz and lz* at maximum-likelihood estimates. NaN where there is none."""
    mean, variance, covariance, information = patterns.forms.expect(_terms, theta)
    variances = np.array([variance, variance - covariance**2 / information])
    # Where every pattern with this estimate is as likely as any other, fit means nothing.
    defined = variances > 1e-7 * (1 + variance)
    return np.where(defined, (patterns.log_likelihood(theta) - mean) / np.sqrt(variances), np.nan)
