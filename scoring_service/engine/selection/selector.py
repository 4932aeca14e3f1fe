"""The rules of selection put together. The item with the least cost is given:

    cost = deviations - weight * information + refusal + its stimulus's cost + its block's cost

Selection by maximum information is the case without deviations.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Bools, Floats, Ints, frozen
from scoring_service.engine.lists import Indices
from scoring_service.engine.selection import blocks, shares, stimuli, weighted_deviations
from scoring_service.engine.selection.information import Information, information_of
from scoring_service.engine.selection.overlap import Availability
from scoring_service.engine.selection.penalties import Penalties, penalties_of
from scoring_service.engine.selection.randomesque import next_cheapest, one_of_the_cheapest
from scoring_service.engine.specification import NO_ITEM, Specification
from scoring_service.engine.tally import Content, Tally
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs import Program
from scoring_service.programs.rules import WEIGHTED_DEVIATIONS


class Selector(NamedTuple):
    information: Information
    information_weight: float
    penalties: Penalties
    deviations: weighted_deviations.Deviations
    look_ahead: stimuli.LookAhead
    sole_blocks: Ints
    id_order: Ints  # each item's place in order of id, which settles ties
    randomesque: int


class Costs(NamedTuple):
    """Of one test's next step."""

    information: Floats  # by item: room for `information_now`
    by_constraint: Floats  # of one more count
    deviations: Floats  # by element
    outlooks: NDArray[Any]  # by stimulus
    by_stimulus: Floats
    by_block: Floats
    by_item: Floats  # the total; infinite where the item cannot be given


def selector_of(program: Program, spec: Specification) -> Selector:
    weighs_constraints = program.cat.selection == WEIGHTED_DEVIATIONS and bool(spec.constraints)
    information = information_of(program)
    weight = float(program.cat.information_weight) if weighs_constraints else 1.0
    by_id = sorted(range(spec.n_items), key=lambda item: program.items[item].id)
    return Selector(
        information,
        weight,
        penalties_of(spec.weight, weight * information.table.max()),
        weighted_deviations.deviations_of(spec, weighs_constraints),
        stimuli.look_ahead_of(spec, weighs_constraints),
        blocks.sole_blocks_of(spec),
        frozen(np.argsort(by_id)),
        program.cat.randomesque,
    )


def new_costs(content: Content) -> Costs:
    n_items, n_stimuli = len(content.stimuli.of_item), len(content.stimuli.size) - 1
    return Costs(
        information=np.empty(n_items),
        by_constraint=np.empty(len(content.low)),
        deviations=np.empty(n_items + n_stimuli),
        outlooks=np.empty(n_stimuli + 1, stimuli.OUTLOOK),
        by_stimulus=np.empty(n_stimuli + 1),
        by_block=np.empty(len(content.blocks.size)),
        by_item=np.empty(n_items),
    )


@inline_kernel
def find_costs(
    selector: Selector,
    content: Content,
    tally: Tally,
    availability: Availability,
    refusals: Floats,
    information: Floats,
    costs: Costs,
) -> None:
    """Fill in `costs`. `refusals` is what exposure control charges for each element."""
    penalties, n_items = selector.penalties, len(costs.by_item)
    length = tally.position.length
    horizon = weighted_deviations.Horizon(length, max(content.least, length + 1))
    weighted_deviations.find_deviations(
        selector.deviations, penalties, tally.counts, horizon, costs.by_constraint, costs.deviations
    )
    weight, is_available = selector.information_weight, availability.is_available
    _set_own_costs(costs.deviations, weight, information, refusals, is_available, costs.by_item)
    if len(costs.by_stimulus) > 1:
        stimuli.find_stimulus_costs(
            selector.look_ahead,
            content,
            penalties,
            tally,
            availability.in_stimulus,
            refusals[n_items:],
            costs.deviations[n_items:],
            costs.outlooks,
            costs.by_stimulus,
        )
        if selector.deviations.last_end > content.least:  # Some bound depends on the length.
            shares.add_costs_of_shares(
                selector.deviations,
                penalties,
                selector.look_ahead.supply,
                content.stimuli,
                content.least,
                tally,
                costs.by_stimulus,
            )
        _add_group_costs(costs.by_stimulus, content.stimuli.of_item, costs.by_item)
    if len(costs.by_block) > 1:
        blocks.find_block_costs(selector.sole_blocks, content, penalties, tally, costs.by_block)
        _add_group_costs(costs.by_block, content.blocks.of_item, costs.by_item)


@kernel
def _set_own_costs(
    deviations: Floats,
    weight: float,
    information: Floats,
    refusals: Floats,
    is_available: Bools,
    by_item: Floats,
) -> None:
    for item in range(len(by_item)):
        cost = deviations[item] - weight * information[item] + refusals[item]
        by_item[item] = cost if is_available[item] else math.inf


@kernel
def _add_group_costs(by_group: Floats, group_of: Indices, by_item: Floats) -> None:
    for item in range(len(by_item)):
        by_item[item] += by_group[group_of[item]]


@inline_kernel
def select_item(
    selector: Selector, costs: Floats, must_go_on: bool, seed: np.uint64, step: int
) -> int:
    """The item to give at this step, or NO_ITEM if the pool is exhausted.

    Unless the test `must_go_on`, it ends sooner than leave a stimulus short of its items.
    """
    penalties, id_order = selector.penalties, selector.id_order
    item = next_cheapest(costs, id_order, NO_ITEM)
    if costs[item] == math.inf or (_breaks_a_stimulus(penalties, costs[item]) and not must_go_on):
        return NO_ITEM
    if selector.randomesque == 1:
        return item
    return one_of_the_cheapest(costs, id_order, penalties, item, selector.randomesque, seed, step)


@kernel
def most_on_offer(penalties: Penalties, information: Floats, costs: Floats) -> float:
    """The information of the best item that the rules of stimuli, blocks and overlap allow."""
    most = 0.0
    for item in range(len(costs)):
        if information[item] > most and not _breaks_a_stimulus(penalties, costs[item]):
            most = information[item]
    return most


@kernel
def _breaks_a_stimulus(penalties: Penalties, cost: float) -> bool:
    return cost >= penalties.broken_stimulus / 2  # Lower ranks may have taken a little off.
