"""What can be seen to be impossible in a blueprint before any test is given."""

from collections.abc import Iterator

import numpy as np

from scoring_service.arrays import Ints
from scoring_service.cat.impossible_shares import impossible_shares
from scoring_service.engine.specification import Specification, specification_of
from scoring_service.errors import Fault, quoted
from scoring_service.programs import Program
from scoring_service.programs.blueprint import Constraint
from scoring_service.programs.rules import SHADOW


def impossibilities(program: Program) -> list[Fault]:
    """Each is certain. For shadow tests, where there is none, some test meets the blueprint.

    Another program's may still be impossible in a way that none of these shows.
    """
    if program.cat.selection == SHADOW:
        return list(_of_conflicts(program)) or list(impossible_shares(specification_of(program)))
    if not program.blueprint.constraints:
        return []
    spec = specification_of(program)
    # A stimulus that has too few items can give none of them.
    can_give = spec.is_operational & np.append(spec.is_usable_stimulus, True)[spec.stimuli.of_item]
    n_members = np.array(
        [
            np.count_nonzero(c.members & (can_give if counts_items else spec.is_usable_stimulus))
            for c, counts_items in zip(spec.constraints, spec.counts_items, strict=True)
        ],
        np.intp,
    )
    n_items = int(can_give.sum())
    return [
        *_of_single_constraints(spec, n_members, n_items),
        *_of_mins_within_a_max(spec),
        *_of_mins_together(spec),
        *_of_maxes_together(spec, n_members, n_items),
        *impossible_shares(spec),
    ]


def _of_conflicts(program: Program) -> Iterator[Fault]:
    from scoring_service.engine.shadow.conflicts import conflicts  # It loads HiGHS.

    spec = specification_of(program)
    no_test = f"No test of {spec.most} items"
    no_test += ", the greatest length," * (spec.least < spec.most)
    for conflict in conflicts(spec):
        constraints = [rule for rule in conflict if isinstance(rule, Constraint)]
        place = constraints[0].place if constraints else str(program.folder / "pool.csv")
        names = [
            f"overlap group {quoted(rule)}"
            if isinstance(rule, str)
            else f"constraint {quoted(rule.name)}"
            for rule in conflict
        ]
        if not names:
            problem = f"can be made of its {spec.n_operational} operational items. Lower the length"
        elif len(names) == 1:
            problem = f"can meet {names[0]}. Loosen it, change the length"
        else:
            problem = (
                f"can meet these together: {', '.join(names)}. Without any one of them, the others "
                "can be met. Loosen one, change the length"
            )
        yield Fault(place, f"{no_test} {problem}, or add to the pool.")


def _of_single_constraints(spec: Specification, n_members: Ints, n_items: int) -> Iterator[Fault]:
    for index in np.flatnonzero(spec.low > n_members).tolist():
        problem = f"needs {spec.low[index]:g}, but the pool can give only {n_members[index]}."
        yield _fault(spec, index, problem)
    n_others = n_items - n_members
    for index in np.flatnonzero(spec.counts_items & (spec.high + n_others < spec.least)).tolist():
        others = f"the other {n_others[index]} items make too short a test"
        yield _fault(spec, index, f"allows {spec.high[index]:g}, and {others}.")


def _of_mins_within_a_max(spec: Specification) -> Iterator[Fault]:
    for implied in spec.implied:
        if not implied.members.any():
            problem = f"The mins exceed the max that holds them by {implied.low}: {implied.name}."
            yield Fault(implied.place, f"{problem} Loosen one of them.")


def _of_mins_together(spec: Specification) -> Iterator[Fault]:
    for family in spec.disjoint_families(spec.is_declared & (spec.low > 0)):
        if (n_needed := spec.low[family] @ spec.items_per_count[family]) > spec.most:
            need = f"{_names(spec, family)} need {n_needed:g} items"
            yield _fault(spec, family[0], f"cannot fit: {need}, and a test has {spec.most}.")


def _of_maxes_together(spec: Specification, n_members: Ints, n_items: int) -> Iterator[Fault]:
    can_bind = spec.is_declared & spec.counts_items & (spec.high < spec.least)
    for family in spec.disjoint_families(can_bind):
        n_allowed = spec.high[family].sum() + n_items - n_members[family].sum()
        if len(family) > 1 and n_allowed < spec.least:
            allow = f"{_names(spec, family)} allow {n_allowed:g} items of {spec.least}"
            yield _fault(spec, family[0], f"leaves a gap: {allow}.")


def _names(spec: Specification, family: list[int]) -> str:
    return ", ".join(spec.constraints[index].name for index in sorted(family))


def _fault(spec: Specification, index: int, problem: str) -> Fault:
    constraint, remedy = spec.constraints[index], "Loosen the blueprint, or add to the pool."
    return Fault(constraint.place, f"Constraint {quoted(constraint.name)} {problem} {remedy}")
