"""The one root finder: safeguarded Newton steps, for many equations at once."""

from collections.abc import Callable

import numpy as np

from scoring_service.irt.models import TINY, Floats, Ints

Equations = Callable[[Floats], tuple[Floats, Floats]]

SETTLED = 2e-7  # After a Newton step this short, the error is about its square.
CLOSED = 1e-12  # A bracket this narrow holds the root well enough.
PATIENCE = 8  # Newton steps before every other step halves or widens the bracket.
MOST_STEPS = 250  # Enough to widen to 1e20 and then halve down to CLOSED.


def falling_roots(
    equations: Callable[[Ints | None], Equations],
    start: Floats,
    reach: float,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Floats:
    """From each start, the nearest theta where its function falls through zero.

    `equations(which)` gives a function from thetas to the values and slopes of those
    equations, or of all for None. The search goes up where the value is positive and
    down where it is negative, at first by at most `reach`, and stops at a bound that it
    meets. Each root depends on its own equation alone.
    """
    roots = theta = start
    which = None
    evaluate = equations(which)
    below: Floats | float = -np.inf
    above: Floats | float = np.inf
    for count in range(MOST_STEPS):
        value, slope = evaluate(theta)
        longest = np.abs(value) / reach + TINY
        newton = theta + value / np.maximum(-slope, longest)
        newton = _within(newton, *bounds)
        rising = value > 0
        below, above = np.where(rising, theta, below), np.where(rising, above, theta)
        if count == 0:  # One end of the bracket is still open, so the step is inside it.
            theta = newton
            continue

        if which is None:
            roots = newton
        else:
            roots[which] = newton
        going = (np.abs(newton - theta) > SETTLED).nonzero()[0]
        if not going.size:
            break
        theta, newton, below, above = theta[going], newton[going], below[going], above[going]
        which = going if which is None else which[going]
        cautious = _within(_within((below + above) / 2, theta - reach, theta + reach), *bounds)
        trusted = (below < newton) & (newton < above) & (count < PATIENCE or count % 2 == 0)
        roots[which] = theta = np.where(trusted, newton, cautious)
        reach *= 2

        wide = above - below > CLOSED
        if not wide.any():
            break
        theta, below, above, which = theta[wide], below[wide], above[wide], which[wide]
        evaluate = equations(which)
    return roots


def _within(theta: Floats, low: Floats | float, high: Floats | float) -> Floats:
    return np.minimum(np.maximum(theta, low), high)  # `clip` takes thrice as long to call.
