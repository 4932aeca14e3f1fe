"""What one test holds so far, counted as its blueprint counts."""

from typing import NamedTuple, Protocol

import numpy as np

from scoring_service.arrays import Floats, Ints, row_type
from scoring_service.engine.lists import Lists, inverted, listed
from scoring_service.engine.specification import Groups, Specification
from scoring_service.kernels import inline_kernel, kernel
from scoring_service.programs.shares import max_at, min_at


class Content(NamedTuple):
    """The part of a Specification that kernels read."""

    least: int  # items in a test
    most: int
    low: Floats  # each constraint's min
    high: Floats  # and its max, which may be infinite
    low_share: Floats  # likewise, where they are shares of the test's length
    high_share: Floats
    constraints_of: Lists  # by element: those that count it
    stimuli: Groups
    blocks: Groups


class Position(Protocol):
    length: int
    stimulus: int  # of the last item
    block: int


class Tally(NamedTuple):
    position: Position
    counts: Ints  # by constraint
    from_stimulus: Ints  # how many items each has given
    from_block: Ints


_POSITION = row_type(Position)


def content_of(spec: Specification) -> Content:
    constraints_of = inverted(spec.members, spec.n_items + spec.n_stimuli)
    return Content(
        spec.least,
        spec.most,
        spec.low,
        spec.high,
        spec.low_share,
        spec.high_share,
        constraints_of,
        spec.stimuli,
        spec.blocks,
    )


def new_tally(content: Content) -> Tally:
    return Tally(
        np.empty(1, _POSITION)[0],
        np.empty(len(content.low), np.intp),
        np.empty_like(content.stimuli.size),
        np.empty_like(content.blocks.size),
    )


@kernel
def clear_tally(tally: Tally) -> None:
    tally.position.length = 0
    tally.position.stimulus = len(tally.from_stimulus) - 1
    tally.position.block = len(tally.from_block) - 1
    tally.counts[:] = 0
    tally.from_stimulus[:] = 0
    tally.from_block[:] = 0


@inline_kernel
def count_item(content: Content, tally: Tally, item: int) -> None:
    """A stimulus counts once, with the first of its items."""
    stimulus, block = content.stimuli.of_item[item], content.blocks.of_item[item]
    for constraint in listed(content.constraints_of, item).entries:
        tally.counts[constraint] += 1
    if is_group(content.stimuli, stimulus) and not tally.from_stimulus[stimulus]:
        for constraint in listed(
            content.constraints_of, len(content.stimuli.of_item) + stimulus
        ).entries:
            tally.counts[constraint] += 1
    tally.from_stimulus[stimulus] += 1
    tally.from_block[block] += 1
    tally.position.length += 1
    tally.position.stimulus, tally.position.block = stimulus, block


@inline_kernel
def bounds_now(content: Content, tally: Tally, constraint: int) -> tuple[float, float]:
    """A constraint's min and max, as counts, if the test were to end here."""
    length = tally.position.length
    return (
        min_at(content.low[constraint], content.low_share[constraint], length),
        max_at(content.high[constraint], content.high_share[constraint], length),
    )


@inline_kernel
def is_group(groups: Groups, group: int) -> bool:
    """Whether this is a real group, and not the entry for the items that are in none."""
    return group < len(groups.size) - 1


@inline_kernel
def is_unfinished(groups: Groups, n_given: Ints, group: int) -> bool:
    return is_group(groups, group) and n_given[group] < groups.fewest[group]


@inline_kernel
def is_closed(groups: Groups, n_given: Ints, group: int, current: int) -> bool:
    """Whether the test has left this group, or has had the most that it may give."""
    if not is_group(groups, group) or not n_given[group]:
        return False
    return group != current or n_given[group] >= groups.most[group]
