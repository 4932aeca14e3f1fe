"""Mins that are shares, paced so that a test can keep them at every length.

A min of 15% asks for one more item at some lengths. Where two mins of separate content rise at the
same length, one item cannot serve both. So one of them is asked for at an earlier length.
"""

import numpy as np

from scoring_service.engine.specification import Specification
from scoring_service.programs.blueprint import Constraint


def paced_mins(spec: Specification) -> dict[int, dict[Constraint, float]]:
    """By length: the mins that are then above the declared ones.

    It works back from the greatest length, and each step back lowers one min of a family. That is
    the one nearest to its max, among those that are above what the shorter test declares.
    """
    paced: dict[int, dict[Constraint, float]] = {n: {} for n in range(spec.least, spec.most + 1)}
    for family in spec.disjoint_families(spec.is_declared & (spec.low_share > 0)):
        constraints = [spec.constraints[index] for index in family]
        mins = np.array([constraint.bounds_at(spec.most)[0] for constraint in constraints])
        for length in reversed(range(spec.least, spec.most)):
            low, high = np.transpose([constraint.bounds_at(length) for constraint in constraints])
            if len(ahead := np.flatnonzero(mins > low)):
                mins[ahead[np.argmin((high - mins)[ahead])]] -= 1
            for at in np.flatnonzero(mins > low).tolist():
                raised = paced[length]
                raised[constraints[at]] = max(mins[at], raised.get(constraints[at], 0))
    return paced
