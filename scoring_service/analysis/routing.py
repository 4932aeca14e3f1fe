"""Which multistage tests were sent to a wrong module, as a replay judges that."""

import numpy as np

from scoring_service.arrays import Bools
from scoring_service.batch.cohorts import Cohort
from scoring_service.cat.routes import misroutings
from scoring_service.engine.engine import engine_of
from scoring_service.records import Record
from scoring_service.records.history import history_of


def are_misrouted(cohort: Cohort) -> Bools:
    """Each test is held to the routes of its own version."""
    program, is_misrouted = cohort.program, np.zeros(len(cohort.places), bool)
    if not program.panel:
        return is_misrouted
    tests = history_of(program, cohort.items, cohort.codes).tests
    decisions = engine_of(program).retrace(tests).decisions
    for at, (items, codes) in enumerate(zip(cohort.items, cohort.codes, strict=True)):
        record = Record(program, "", items[items >= 0].tolist(), codes[items >= 0].tolist(), {})
        is_misrouted[at] = any(misroutings(record, tests.responses[at], decisions[at]))
    return is_misrouted
