"""Which items are still available. None is given twice, nor two from one overlap group.

The items of such a group are enemies: one gives away another's answer, or is too much like it.
"""

from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Bools, Ints
from scoring_service.engine.lists import Lists, inverted, listed, lists_of
from scoring_service.engine.specification import Groups, Specification
from scoring_service.kernels import inline_kernel, kernel


class Overlap(NamedTuple):
    is_operational: Bools
    items_of: Lists  # by overlap group
    groups_of: Lists  # by item
    touches_stimuli: bool  # whether any item of a stimulus is in an overlap group


class Availability(NamedTuple):
    is_barred: Bools  # by item: it is excluded, has been given, or is the enemy of one that has
    is_available: Bools  # by item: it is operational, and not barred
    # The items that each has left. Those given are counted off only if `touches_stimuli`.
    in_stimulus: Ints


def overlap_of(spec: Specification) -> Overlap:
    items_of = lists_of(list(spec.blueprint.overlap.values()))
    touches_stimuli = bool((spec.stimuli.of_item[items_of.entries] < spec.n_stimuli).any())
    return Overlap(spec.is_operational, items_of, inverted(items_of, spec.n_items), touches_stimuli)


def new_availability(overlap: Overlap, stimuli: Groups) -> Availability:
    by_item = overlap.is_operational
    return Availability(np.empty_like(by_item), np.empty_like(by_item), np.empty_like(stimuli.size))


@kernel
def offer_whole_pool(overlap: Overlap, stimuli: Groups, availability: Availability) -> None:
    availability.is_barred[:] = False
    for item in range(len(overlap.is_operational)):
        availability.is_available[item] = overlap.is_operational[item]
    for stimulus in range(len(stimuli.size)):
        availability.in_stimulus[stimulus] = stimuli.size[stimulus]


@inline_kernel
def exclude(stimuli: Groups, availability: Availability, item: int) -> None:
    """Take an item out of one test's pool. Its enemies stay, since it is not in this test."""
    availability.in_stimulus[stimuli.of_item[item]] -= availability.is_available[item]
    availability.is_barred[item], availability.is_available[item] = True, False


@inline_kernel
def bar_with_enemies(
    overlap: Overlap, stimuli: Groups, availability: Availability, item: int
) -> None:
    _bar(overlap, stimuli, availability, item)
    for group in listed(overlap.groups_of, item).entries:
        for enemy in listed(overlap.items_of, group).entries:
            _bar(overlap, stimuli, availability, enemy)


@inline_kernel
def _bar(overlap: Overlap, stimuli: Groups, availability: Availability, item: int) -> None:
    if overlap.touches_stimuli and availability.is_available[item]:
        availability.in_stimulus[stimuli.of_item[item]] -= 1
    availability.is_barred[item], availability.is_available[item] = True, False
