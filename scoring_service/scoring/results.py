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
    scaled: float
    band: tuple[float, float] | None
    level: str | None


@dataclass
class Result(Json):
    id: str
    program: ProgramVersion
    number_correct: int
    max_score: int
    reported: Reported
    scores: dict[str, Score]
    flags: list[str]
    meta: dict[str, Any] | None = None
    receipt: str | None = None
    salt: str | None = None  # opens the receipt's commitment to the record
    links: dict[str, str] | None = None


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
