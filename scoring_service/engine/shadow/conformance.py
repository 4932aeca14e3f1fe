"""Whether tests kept the rules that only shadow tests have: their order, and all or none."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Bools, Ints
from scoring_service.engine.specification import specification_of
from scoring_service.programs import Program
from scoring_service.programs.blueprint import ALL_ITEMS, ALL_OR_NONE
from scoring_service.programs.shadow import places_in_order


class Breach(NamedTuple):
    """A Violation, and the test that has it."""

    test: int
    rule: str
    name: str
    detail: str


def breaches(program: Program, items: Ints, is_pretest: Bools) -> Iterator[Breach]:
    """`items` is (n_tests, n_places), padded with -1. Pretest items may come anywhere."""
    for test, row in enumerate(items):
        given = row[(row >= 0) & ~is_pretest[test]]
        yield from _of_order(program, test, given)
        yield from _of_all_or_none(program, test, given)


def _of_order(program: Program, test: int, given: Ints) -> Iterator[Breach]:
    for step in np.flatnonzero(np.diff(program.derived(places_in_order)[given]) < 0)[:1]:
        earlier, later = (program.items[item].id for item in given[step : step + 2])
        detail = f"Has {earlier} before {later}, against the order of {program.cat.order_by}."
        yield Breach(test, "order", "order_by", detail)


def _of_all_or_none(program: Program, test: int, given: Ints) -> Iterator[Breach]:
    spec = specification_of(program)
    for constraint in program.blueprint.constraints:
        if constraint.counts in ALL_OR_NONE:
            members = spec.members_in_use(constraint)
            counted = "items" if constraint.counts == ALL_ITEMS else "stimuli"
            elements = given if counted == "items" else spec.n_items + spec.stimuli.of_item[given]
            if 0 < (count := np.isin(members, elements).sum()) < len(members):
                detail = f"Has {count} of its {len(members)} {counted}, not all or none."
                yield Breach(test, "constraint", constraint.name, detail)
