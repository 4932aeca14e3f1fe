"""The next item of a test in progress, from its record alone."""

from dataclasses import dataclass

from scoring_service.cat.violations import violations_of
from scoring_service.engine.conformance import Violation
from scoring_service.engine.engine import engine_of, instance_seeds
from scoring_service.engine.specification import NO_ITEM
from scoring_service.engine.steps import Decision
from scoring_service.engine.stopping import Stop
from scoring_service.errors import Fault, RecordError
from scoring_service.records import Record
from scoring_service.records.validation import history_of_records
from scoring_service.scoring.results import Json, ProgramVersion


@dataclass
class Shown:
    """An item model's instance, without its key. Send `seed` back with the answer's letter."""

    seed: int
    stem: str
    figure: str | None
    options: list[str]


@dataclass
class NextItem(Json):
    """The item to give next or, if `done`, why the test is over and what it fell short of.

    `reason` is length, standard_error, standard_error_settled, confident_of_level or
    pool_exhausted. `theta` and `se` are the interim estimate. `digest` comes until the record has
    it: add it there, and the test goes on under this version of the program whatever is changed
    meanwhile. Nothing marks a pretest item.
    """

    id: str
    program: ProgramVersion
    done: bool
    theta: float
    se: float
    digest: str | None = None
    section: str | None = None  # of an examination: the one that the item is in
    position: int | None = None
    item: str | None = None
    stimulus: str | None = None
    instance: Shown | None = None
    reason: str | None = None
    violations: list[Violation] | None = None


def next_item(record: Record) -> NextItem:
    """Raises RecordError for a record without a seed."""
    if record.seed is None:
        remedy = "Draw a random whole number below 2^53 for each test, and keep it secret."
        raise RecordError(Fault("/seed", f"Is missing. {remedy}"))
    program, test = record.program, history_of_records([record]).tests
    decision = Decision(*engine_of(program).decide_next(test).item())

    row = decision.item if decision.pretest_item == NO_ITEM else decision.pretest_item
    version, done = ProgramVersion(program.id, program.digest), row == NO_ITEM
    answer = NextItem(record.id, version, done, decision.theta, decision.se)
    if not record.fields.get("digest"):
        answer.digest = program.digest
    if done:
        answer.reason = Stop(decision.stop).name.lower()
        (answer.violations,) = violations_of([record], test)
        return answer
    item = program.items[row]
    answer.position, answer.item = len(record.items) + 1, item.id
    answer.stimulus = str(item.cells.get("stimulus", "")) or None
    if model := program.models.get(row):
        instance = model.instance(instance_seeds(test.seeds, decision.step).item())
        answer.instance = Shown(instance.seed, instance.stem, instance.figure, instance.options)
    return answer
