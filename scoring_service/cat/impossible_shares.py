"""Shares that each can hold, but not all together at every length that a test may have."""

from collections.abc import Iterator

import numpy as np

from scoring_service.engine.specification import Specification
from scoring_service.errors import Fault, quoted


def impossible_shares(spec: Specification) -> Iterator[Fault]:
    """Each names the first such length."""
    lengths = np.arange(spec.least, spec.most + 1)
    if not spec.has_shares or len(lengths) == 1:  # At a fixed length, a share is a count.
        return
    low, high = np.array(
        [[c.bounds_at(n) for n in lengths.tolist()] for c in spec.constraints]
    ).transpose(2, 0, 1)
    n_members, on_items = spec.n_shared.diagonal(), spec.is_declared & spec.counts_items

    def fault(family: list[int], problem: str) -> Fault:
        names = ", ".join(quoted(spec.constraints[index].name) for index in sorted(family))
        remedy = "Widen the shares, change the length, or add to the pool."
        subject = "Constraints" if len(family) > 1 else "Constraint"
        return Fault(spec.constraints[min(family)].place, f"{subject} {names} {problem}. {remedy}")

    for index in np.flatnonzero(on_items & (spec.low <= n_members)).tolist():
        for at in np.flatnonzero(low[index] > n_members[index])[:1]:
            need = f"needs {low[index, at]:g} items in a test of {lengths[at]}"
            yield fault([index], f"{need}, but the pool has only {n_members[index]}")
    for family in spec.disjoint_families(on_items & (spec.low > 0)):
        n_needed = low[family].sum(axis=0)
        for at in np.flatnonzero(n_needed > lengths)[:1]:
            yield fault(family, f"need {n_needed[at]:g} items in a test of {lengths[at]}")
    for family in spec.disjoint_families(on_items & (spec.high < spec.most)):
        n_allowed = high[family].sum(axis=0) + spec.n_operational - n_members[family].sum()
        for at in np.flatnonzero(n_allowed < lengths)[:1]:
            verb = "allow" if len(family) > 1 else "allows"
            yield fault(family, f"{verb} {n_allowed[at]:g} items in a test of {lengths[at]}")
