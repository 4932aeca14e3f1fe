"""Which modules a multistage test was given, as its items show. Whether rightly is for a replay."""

import numpy as np

from scoring_service.arrays import Bools, Ints, frozen
from scoring_service.engine.routing import NO_MODULE
from scoring_service.programs import Program


def modules_given(program: Program, items: Ints, is_pretest: Bools) -> tuple[Ints, Bools]:
    """(n_tests, n_stages): each stage's module, or NO_MODULE; and which tests have all of theirs.

    A table may list items in any order, and modules may share items. So a stage's module is the one
    that the items left over from earlier stages fill most fully, and of two full ones the earlier.
    A test that has an item from none of its modules has no path.
    """
    assert program.panel
    holds = program.derived(_holdings)
    stages, tests = (
        np.array([module.stage for module in program.panel.modules]),
        np.arange(len(items)),
    )
    given = np.full((len(items), program.panel.n_stages), NO_MODULE)
    is_left, is_whole = (items >= 0) & ~is_pretest, np.ones(len(items), bool)
    for stage in range(program.panel.n_stages):
        modules = np.flatnonzero(stages == stage + 1)
        is_in = holds[modules][:, items] & is_left  # (n_modules, n_tests, n_places)
        n_in = is_in.sum(axis=2)
        is_full = n_in == holds[modules].sum(axis=1, keepdims=True)
        best = np.lexsort((is_in @ np.arange(items.shape[1]), -n_in, ~is_full), axis=0)[0]
        # A test that ended on items which two modules share could have been in either.
        is_clear = is_full[best, tests] | ((n_in == n_in[best, tests]).sum(axis=0) == 1)
        given[:, stage] = np.where(is_clear & (n_in[best, tests] > 0), modules[best], NO_MODULE)
        is_left &= ~is_in[best, tests]
        is_whole &= is_full[best, tests]
    given[is_left.any(axis=1)] = NO_MODULE
    return given, is_whole


def unanswered_on_path(program: Program, items: Ints, is_answered: Bools) -> tuple[Bools, Bools]:
    """Which of `items` have no answer though their module was begun, and which of those were
    skipped, since a later item of the path has one. All three masks are (n_tests, n_items).
    """
    assert program.panel
    answered = np.where(is_answered, items, -1)
    modules, _ = modules_given(program, answered, np.zeros_like(is_answered))
    place = np.full(is_answered.shape, -1)  # in the path, counted so that stages do not overlap
    for at, module in enumerate(program.panel.modules):
        in_module = np.full(len(program.items), -1)
        in_module[list(module.items)] = module.stage * len(in_module) + np.arange(len(module.items))
        took_it = modules[:, module.stage - 1] == at
        place[took_it] = np.maximum(place[took_it], in_module[items])
    is_unanswered = (place >= 0) & ~is_answered
    last_answered = np.where(is_answered, place, -1).max(axis=1, keepdims=True)
    return is_unanswered, is_unanswered & (place < last_answered)


def _holdings(program: Program) -> Bools:
    """(n_modules, n_items)."""
    assert program.panel
    holds = np.zeros((len(program.panel.modules), len(program.items)), bool)
    for row, module in zip(holds, program.panel.modules, strict=True):
        row[list(module.items)] = True
    return frozen(holds)
