"""Significance, where many items are tested at once."""

import numpy as np

from scoring_service.arrays import Bools, Floats

# Where a quarter of the items are faulty, this expects flags on under 1% of the sound ones.
FALSE_DISCOVERY_RATE = 0.02


def adjusted(p_values: Floats) -> Floats:
    """By Benjamini and Hochberg's (1995) method. NaN is a test that was not made, and stays."""
    tested = np.flatnonzero(~np.isnan(p_values))
    greatest_first = tested[np.argsort(-p_values[tested])]
    scaled = p_values[greatest_first] * len(tested) / np.arange(len(tested), 0, -1)
    result = np.full(len(p_values), np.nan)
    result[greatest_first] = np.minimum.accumulate(scaled)
    return result


def is_significant(adjusted_p_values: Floats) -> Bools:
    return adjusted_p_values < FALSE_DISCOVERY_RATE
