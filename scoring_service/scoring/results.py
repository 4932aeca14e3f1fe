"""What scoring returns. The field names are the JSON's."""

from dataclasses import dataclass
from typing import Any

import orjson


class Json:
    """A dataclass that is sent as JSON."""

    def as_json(self) -> bytes:
        """Compact JSON, without the top-level fields that do not apply."""
        return orjson.dumps({key: value for key, value in vars(self).items() if value is not None})

    def as_dict(self) -> dict[str, Any]:
        """The JSON as plain dictionaries and lists."""
        return orjson.loads(self.as_json())


@dataclass
class ProgramVersion:
    id: str
    digest: str


@dataclass
class Score:
    """One method's score. `se` is theta's; None marks what does not exist."""

    theta: float | None
    se: float | None
    true_score: float | None
    true_score_se: float | None
    scaled: float | None
    scaled_se: float | None
    status: str


@dataclass
class Reported:
    """The score of record."""

    method: str
    scaled: float | None
    band: tuple[float, float] | None
    level: str | None


@dataclass
class Subscore:
    """`standing` is below, near or above the program's cut."""

    number_correct: int
    max_score: int
    theta: float | None
    se: float | None
    scaled: float | None
    scaled_se: float | None
    status: str
    standing: str | None


@dataclass
class PersonFit:
    """At the MLE. Large negative values of `lz_star` mark an unlikely pattern."""

    lz: float | None
    lz_star: float | None


@dataclass
class Result(Json):
    id: str
    program: ProgramVersion
    number_correct: int
    max_score: int
    reported: Reported
    scores: dict[str, Score]
    flags: list[str]
    person_fit: PersonFit
    formula_score: float | None = None
    subscores: dict[str, Subscore] | None = None
    path: list[str] | None = None  # the modules of a multistage test
    ended: str | None = None  # "time", for a test that the clock stopped
    standing: str | None = None  # withdrawn or replaced, where this score does not stand
    meta: dict[str, Any] | None = None
    warnings: list[str] | None = None  # for staff: where the report falls short of the record
    receipt: str | None = None
    salt: str | None = None  # opens the receipt's commitment to the record
    links: dict[str, str] | None = None


def is_lower(result: Result, other: Result) -> bool:
    """Whether the first has the lower score of record. No score is lower than any."""
    first, second = result.reported.scaled, other.reported.scaled
    return second is not None and (first is None or first < second)


@dataclass
class TableRow:
    raw: int
    true_score: float | None
    scaled: float


@dataclass
class ConversionTable(Json):
    """The score that each raw score earns on one candidate's own items."""

    id: str
    program: ProgramVersion
    number_correct: int
    rows: list[TableRow]
