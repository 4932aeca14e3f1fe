"""Maximum information: prefer the item with the most Fisher information at the interim estimate.

The error of theta is 1 / sqrt(test information), so that item lowers it most. Both theta and the
information are rounded, so that no processor's last digits can decide between two items.

Early in a test the estimate is poor. Posterior-weighted information (van der Linden, 1998) allows
for that: it is the mean of the item's information over the posterior of theta.
"""

import math
from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Floats, chunks, frozen
from scoring_service.engine.estimation import NODES_EACH_SIDE, Posterior
from scoring_service.irt.elementary import exp
from scoring_service.irt.tables import VALUES_AT_ONCE, Curve, evaluate
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs import Program
from scoring_service.programs.rules import POSTERIOR_WEIGHTED

THETA_STEP = 0.05  # in prior SDs
STEPS_EACH_SIDE = 100  # of the prior's mean
INFORMATION_UNIT = 2.0**-20
ROWS_PER_NODE = STEPS_EACH_SIDE // NODES_EACH_SIDE  # The posterior's nodes are among the thetas.


class Information(NamedTuple):
    lowest_theta: float
    theta_step: float
    table: Floats  # (n_thetas, n_items)
    is_posterior_weighted: bool


class ItemInformation(NamedTuple):
    """At one step. A kernel can return a view of an array only within a tuple."""

    by_item: Floats


def information_of(program: Program) -> Information:
    step, n_items = program.prior.sd * THETA_STEP, len(program.items)
    thetas = program.prior.mean + step * np.arange(-STEPS_EACH_SIDE, STEPS_EACH_SIDE + 1)
    responses, table = program.pool.first_response[:n_items], np.empty((len(thetas), n_items))
    for items in chunks(n_items, VALUES_AT_ONCE // len(thetas)):
        exact = evaluate(program.pool, Curve.INFORMATION, responses[items], thetas[None])
        table[:, items] = np.rint(exact.T / INFORMATION_UNIT) * INFORMATION_UNIT
    is_weighted = program.cat.criterion == POSTERIOR_WEIGHTED
    return Information(float(thetas[0]), step, frozen(table), is_weighted)


@kernel
def nearest_row(information: Information, theta: float) -> int:
    """The table's row for the nearest theta. From about midway, that is the upper one."""
    steps = (theta - information.lowest_theta) / information.theta_step + (0.5 + 1e-7)
    return int(min(steps, 2 * STEPS_EACH_SIDE)) if steps > 0 else 0


@inline_kernel
def information_now(
    information: Information, theta: float, posterior: Posterior, room: Floats
) -> ItemInformation:
    """Each item's information by the program's criterion. `room` has a value for each item."""
    by_item = information.table[nearest_row(information, theta)]
    if information.is_posterior_weighted:
        _weigh_by_posterior(information.table, posterior.logarithm, room)
        by_item = room
    return ItemInformation(by_item)


@kernel
def _weigh_by_posterior(table: Floats, log_posterior: Floats, by_item: Floats) -> None:
    greatest, total = -math.inf, 0.0
    for logarithm in log_posterior:
        greatest = max(greatest, logarithm)
    by_item[:] = 0
    for node in range(2 * NODES_EACH_SIDE + 1):
        weight, row = exp(log_posterior[node] - greatest), table[ROWS_PER_NODE * node]
        total += weight
        for item in range(len(by_item)):
            by_item[item] += weight * row[item]
    for item in range(len(by_item)):
        by_item[item] = np.rint(by_item[item] / total / INFORMATION_UNIT) * INFORMATION_UNIT
