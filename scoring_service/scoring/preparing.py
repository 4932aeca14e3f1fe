"""Do beforehand what a program's first request would otherwise wait for."""

import numpy as np

from scoring_service.engine.conformance import Conformance
from scoring_service.engine.engine import engine_of
from scoring_service.programs import AnyProgram, Examination
from scoring_service.records.history import history_of
from scoring_service.scoring.arrays import score_arrays
from scoring_service.scoring.examinations import total_columns


def prepare(program: AnyProgram) -> None:
    """Build the program's tables and its engine, and compile or load every kernel that they run.

    That covers checking, scoring, tables, the next item, replay and simulation. Processes that are
    forked afterward share it all.
    """
    if isinstance(program, Examination):
        for section in program.programs.values():
            prepare(section)
        total_columns(program, 0, {}, band=True)
        return
    no_tests = np.empty((0, 1), dtype=np.intp)
    score_arrays(program, no_tests, no_tests, band=True, fit=True)
    program.scaled_at(np.empty(0))
    engine, recorded = engine_of(program), history_of(program, no_tests, no_tests).tests
    engine.decide_next(recorded)
    engine.retrace(recorded)
    engine.simulate(np.zeros(1, np.uint64), np.zeros(1))
    Conformance(program, no_tests)
