"""What a program asks of a test, worked out once for the engine's parts to build on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Bools, Ints, frozen
from scoring_service.engine.implied import implied_constraints, items_in_common
from scoring_service.engine.lists import Indices, Lists, lists_of
from scoring_service.programs import Program
from scoring_service.programs.blueprint import (
    ALL_ITEMS,
    ITEMS,
    PER_STIMULUS,
    STIMULI,
    Constraint,
    Grouping,
)
from scoring_service.programs.items import ItemStatus

NO_ITEM = -1


class Groups(NamedTuple):
    """The stimuli, or the blocks. A group's items are consecutive, and none is entered twice.

    The arrays by group have one more entry, for the items that are in none.
    """

    of_item: Indices
    size: Ints  # the operational items in each
    fewest: Ints  # the items to give from each, once it is entered
    most: Ints


class Specification:
    """The pool and the blueprint. `constraints` has those that count items, declared and then
    implied, and last those that count stimuli. Arrays by constraint follow that order.
    """

    def __init__(self, program: Program) -> None:
        self.blueprint = blueprint = program.blueprint
        self.least, self.most = program.length
        self.n_items, self.n_stimuli = len(program.items), len(blueprint.stimuli.names)
        self.overlap_names = list(blueprint.overlap)
        self.is_operational = program.with_status[ItemStatus.OPERATIONAL][: self.n_items]
        self.n_operational = int(self.is_operational.sum())

        on_items, on_stimuli, self.per_stimulus = (
            [constraint for constraint in blueprint.constraints if constraint.counts == counts]
            for counts in (ITEMS, STIMULI, PER_STIMULUS)
        )
        self.implied = implied_constraints(on_items)
        on_items += [constraint for constraint in self.implied if constraint.members.any()]
        self.constraints = constraints = on_items + on_stimuli
        self.counts_items = np.arange(len(constraints)) < len(on_items)
        self.is_declared = frozen(np.array([c not in self.implied for c in constraints], bool))
        self.low = frozen(np.array([constraint.low for constraint in constraints], float))
        self.high = frozen(np.array([constraint.high for constraint in constraints], float))
        self.low_share = frozen(np.array([c.low_share for c in constraints], float))
        self.high_share = frozen(np.array([c.high_share for c in constraints], float))
        self.has_shares = any(constraint.has_share for constraint in constraints)
        self.weight = frozen(np.array([constraint.weight for constraint in constraints], float))

    @cached_property
    def members(self) -> Lists:
        """The elements that each constraint counts."""
        first = {ITEMS: 0, STIMULI: self.n_items}
        return lists_of([first[c.counts] + np.flatnonzero(c.members) for c in self.constraints])

    @cached_property
    def serves(self) -> Bools:
        """(n_constraints, n_items): the operational items that count toward each constraint,
        themselves or through their stimulus.
        """
        serves = np.empty((len(self.constraints), self.n_items), bool)
        for index, constraint in enumerate(self.constraints):
            if constraint.counts == ITEMS:
                serves[index] = constraint.members
            else:
                serves[index] = np.append(constraint.members, False)[self.stimuli.of_item]
        return serves & self.is_operational

    @cached_property
    def n_shared(self) -> Ints:
        """(n_constraints, n_constraints): how many items serve both."""
        return items_in_common(self.serves)

    def members_in_use(self, constraint: Constraint) -> Ints:
        """The elements of an all-or-none rule: operational items, or stimuli that have some."""
        if constraint.counts == ALL_ITEMS:
            return np.flatnonzero(constraint.members & self.is_operational)
        return self.n_items + np.flatnonzero(constraint.members & (self.stimuli.size[:-1] > 0))

    def supply(self, grouping: Grouping) -> Ints:
        """(n_constraints, n_groups + 1): how many of each group's items serve each constraint."""
        supply = np.empty((len(self.constraints), len(grouping.names) + 1), np.intp)
        for index, serves in enumerate(self.serves):
            supply[index] = _n_by_group(grouping, serves)
        return supply

    @cached_property
    def stimuli(self) -> Groups:
        """Each is bounded by all the `items_per_stimulus` constraints that apply to it."""
        size = _n_by_group(self.blueprint.stimuli, self.is_operational)
        fewest, most = np.ones_like(size), size.copy()
        for constraint in self.per_stimulus:
            bounded = np.flatnonzero(constraint.members)
            fewest[bounded] = np.maximum(fewest[bounded], constraint.low)
            most[bounded] = np.minimum(most[bounded], constraint.high)
        return _groups(self.blueprint.stimuli, size, fewest, most)

    @property
    def is_usable_stimulus(self) -> Bools:
        """(n_stimuli,): whether it has as many items as must be given from it."""
        return (self.stimuli.fewest <= self.stimuli.most)[:-1]

    @cached_property
    def blocks(self) -> Groups:
        """A block gives no more than the max of any constraint that counts all its items. It gives
        at least the min of one that counts just those or, failing that, its share of the pool.
        """
        size = _n_by_group(self.blueprint.blocks, self.is_operational)
        fewest, most = self.least * size // max(self.n_operational, 1), size.copy()
        supply = self.supply(self.blueprint.blocks)
        n_serving = supply.sum(axis=1)
        for block in range(len(size)):
            counts_all = self.counts_items & (supply[:, block] == size[block])
            most[block] = self.high[counts_all].min(initial=size[block])
            if (counts_just_these := counts_all & (n_serving == size[block])).any():
                fewest[block] = self.low[counts_just_these].max()
        return _groups(self.blueprint.blocks, size, np.maximum(fewest, 1), most)

    @cached_property
    def items_per_count(self) -> Ints:
        """The fewest items that it takes to count one more toward each constraint."""
        n_items, fewest = np.ones(len(self.constraints), np.intp), self.stimuli.fewest[:-1]
        for index in np.flatnonzero(~self.counts_items):
            n_items[index] = fewest[self.constraints[index].members].min(initial=self.most)
        return n_items

    def disjoint_families(self, is_chosen: Bools) -> list[list[int]]:
        """Families of the chosen constraints, within which no two share an item.

        What a family's members need therefore adds up. Each chosen constraint is in at least one.
        A family grows greedily: from those that are in none yet, and from the widest first.
        """
        n_shared = self.n_shared
        chosen = sorted(np.flatnonzero(is_chosen).tolist(), key=lambda c: -n_shared[c, c])
        families: list[list[int]] = []
        placed: set[int] = set()
        for first in chosen:
            if first in placed:
                continue
            family, is_apart = [first], n_shared[first] == 0
            for other in sorted(chosen, key=lambda constraint: constraint in placed):
                if is_apart[other] and other != first:
                    family.append(other)
                    is_apart &= n_shared[other] == 0
            placed.update(family)
            families.append(family)
        return families


def _groups(grouping: Grouping, size: Ints, fewest: Ints, most: Ints) -> Groups:
    of_item = frozen(grouping.of_item.astype(np.uint32))
    return Groups(of_item, frozen(size), frozen(fewest), frozen(most))


def _n_by_group(grouping: Grouping, is_counted: Bools) -> Ints:
    return np.bincount(grouping.of_item[is_counted], minlength=len(grouping.names) + 1)


def specification_of(program: Program) -> Specification:
    return program.derived(Specification)
