"""Whether any test meets a blueprint and, if none does, which of its rules conflict.

A conflict is a set of rules that no test meets, though one would if any of them were dropped.
It is found by deletion (Chinneck and Dravnieks, 1991): drop each rule that is not needed for the
rest to be impossible. Rules are dropped in runs where they can be, to need fewer solutions.
"""

from collections.abc import Iterator

import numpy as np

from scoring_service.engine.shadow.model import Model
from scoring_service.engine.specification import Specification
from scoring_service.programs.blueprint import Constraint

Rule = Constraint | str  # or an overlap group, by its name


def conflicts(spec: Specification) -> Iterator[list[Rule]]:
    """Conflicts at the greatest length that share no rule, until the other rules can be met.

    An empty one means that the pool has too few items.
    """
    rules: list[Rule] = [*spec.blueprint.constraints, *spec.blueprint.overlap]
    while not _can_be_met(spec, rules):
        yield (conflict := _conflict_among(spec, rules))
        if not conflict:
            return
        rules = [rule for rule in rules if rule not in conflict]


def _conflict_among(spec: Specification, rules: list[Rule]) -> list[Rule]:
    run = max(len(rules), 1)
    while True:
        for end in range(len(rules), 0, -run):
            if not _can_be_met(spec, others := rules[: max(end - run, 0)] + rules[end:]):
                rules = others
        if run == 1:
            return rules
        run = (run + 1) // 2


def _can_be_met(spec: Specification, rules: list[Rule]) -> bool:
    constraints = [rule for rule in rules if isinstance(rule, Constraint)]
    overlap = [spec.blueprint.overlap[rule] for rule in rules if isinstance(rule, str)]
    model = Model(spec, constraints, overlap)
    bounds = model.bounds(np.empty(0, np.intp), spec.is_operational, spec.most)
    return model.new_solver().any_solution(bounds, None) is not None
