"""Pretest items, which the engine places in a test to gather responses that do not count.

A test's pretest items and their places are drawn from its seed before it starts, and their
enemies are barred from then on. So no response changes who sees one, and each is seen by a
random sample of the candidates. They are spread over the test's least length, so that every
finished test has them all.
"""

from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Ints, frozen
from scoring_service.draws import keys_of, uniform_draw
from scoring_service.engine.selection.overlap import Availability, Overlap, bar_with_enemies
from scoring_service.engine.specification import NO_ITEM, Groups
from scoring_service.engine.tally import Content, Tally, is_group
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs import Program
from scoring_service.programs.items import ItemStatus

_ITEM, _PLACE = keys_of(["pretest item", "pretest place"])


class Pretest(NamedTuple):
    n_per_test: int
    items: Ints  # the pool's, in order of id


class Placement(NamedTuple):
    """One test's pretest items, in the order in which they come."""

    items: Ints  # and then NO_ITEM, if exclusions and enemies have left too few
    steps: Ints  # before which each is due


_NO_PLACEMENT = Placement(np.empty(0, np.intp), np.empty(0, np.intp))


def pretest_of(program: Program) -> Pretest:
    rows = np.flatnonzero(program.with_status[ItemStatus.PRETEST]).tolist()
    rows.sort(key=lambda row: program.items[row].id)
    return Pretest(program.cat.pretest_items, frozen(np.array(rows, np.intp)))


def new_placement(pretest: Pretest) -> Placement:
    if not pretest.n_per_test:
        return _NO_PLACEMENT
    return Placement(np.empty(pretest.n_per_test, np.intp), np.empty(pretest.n_per_test, np.intp))


@kernel
def draw_items(
    pretest: Pretest,
    overlap: Overlap,
    stimuli: Groups,
    availability: Availability,
    seed: np.uint64,
    drawn: Ints,
) -> None:
    """Draw each with equal chances from those that are not excluded, drawn, or a drawn one's enemy."""
    is_barred = availability.is_barred
    for turn in range(len(drawn)):
        n_left = 0
        for item in pretest.items:
            n_left += not is_barred[item]
        drawn[turn], n_to_pass = NO_ITEM, int(uniform_draw(seed, turn, _ITEM) * n_left)
        for item in pretest.items:
            n_to_pass -= not is_barred[item]
            if n_to_pass < 0:
                drawn[turn] = item
                bar_with_enemies(overlap, stimuli, availability, item)
                break
    for item in drawn:
        if item != NO_ITEM:
            is_barred[item] = False  # until it has been given


@kernel
def draw_steps(least: int, seed: np.uint64, steps: Ints) -> None:
    """Every set of places before the last item of the least length is equally likely.

    This is selection sampling (Knuth's Algorithm S): a place is taken with the chance of the
    number still wanted over the number of places left.
    """
    n_places, n_taken = least - 1 + len(steps), 0
    for place in range(n_places):
        if uniform_draw(seed, place, _PLACE) * (n_places - place) < len(steps) - n_taken:
            steps[n_taken] = place - n_taken + 1
            n_taken += 1


@inline_kernel
def pretest_item_due(
    placement: Placement, content: Content, tally: Tally, availability: Availability, upcoming: int
) -> int:
    """The one to give before the `upcoming` item, or before the end; or NO_ITEM.

    It waits for the end of a stimulus or a block, within which it would stand out.
    """
    position = tally.position
    for turn, item in enumerate(placement.items):
        if item == NO_ITEM or availability.is_barred[item]:
            continue
        if (
            placement.steps[turn] > position.length + 1
            or _goes_on(content.stimuli, position.stimulus, upcoming)
            or _goes_on(content.blocks, position.block, upcoming)
        ):
            break
        return item
    return NO_ITEM


@inline_kernel
def _goes_on(groups: Groups, current: int, upcoming: int) -> bool:
    return upcoming != NO_ITEM and is_group(groups, current) and groups.of_item[upcoming] == current
