"""A practice test, whose whole state is its seed and the letters chosen so far."""

from dataclasses import dataclass
from typing import Any

from scoring_service.cat.next_item import NextItem, next_item
from scoring_service.errors import Fault, RecordError
from scoring_service.programs import Program
from scoring_service.records import Record, check_test

SKIPPED = "-"


@dataclass(frozen=True)
class Sitting:
    record: Record
    upcoming: NextItem


def sitting_of(program: Program, seed: int, answers: str) -> Sitting:
    """Raises RecordError where there are more answers than the test had items."""
    data: dict[str, Any] = {
        "program": program.id,
        "id": f"practice-{seed}",
        "digest": program.digest,
        "seed": seed,
        "responses": [],
    }
    for answer in [*answers, None]:
        record = check_test(data, program, finished=False)
        upcoming = next_item(record)
        if answer and (upcoming.done or not upcoming.instance):
            raise RecordError(
                Fault("?answers", "There are more answers than questions. Start again.")
            )
        if answer and upcoming.instance:
            given = {"status": "omitted"} if answer == SKIPPED else {"answer": answer}
            data["responses"].append(
                {"item": upcoming.item, "seed": upcoming.instance.seed} | given
            )
    return Sitting(record, upcoming)
