"""What every importer of item parameters returns."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scoring_service.tabular import csv_text

Rows = list[dict[str, Any]]
FIRST_COLUMNS = ("item", "model", "a", "b", "c", "d", *(f"b{step}" for step in range(1, 100)))


@dataclass(frozen=True)
class Choices:
    """What a parameter file cannot say itself."""

    polytomous: str | None = None  # grm or gpcm
    item_attributes: Path | None = None  # This and the next two are TestDesign's.
    stimulus_attributes: Path | None = None
    constraints: Path | None = None


@dataclass
class Imported:
    pool: Rows
    constant: float | None  # the scaling constant, where the format settles it
    advice: str  # why it is that, or where to look for it
    files: dict[str, Rows] = field(default_factory=dict)  # a program's other tables
    length: int | None = None
    notes: list[str] = field(default_factory=list)  # what was not carried over


def item_row(item: str, model: str, **parameters: Any) -> dict[str, Any]:
    """A row of pool.csv. `steps` becomes b1, b2..."""
    steps = {f"b{step}": b for step, b in enumerate(parameters.pop("steps", ()), 1)}
    if not all(map(math.isfinite, (parameters | steps).values())):
        raise ValueError("Has a parameter that is not a finite number.")
    numbers = {name: float(f"{value:.12g}") + 0.0 for name, value in (parameters | steps).items()}
    return {"item": item, "model": model} | numbers


def as_csv(rows: Rows) -> bytes:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = list(dict.fromkeys([name for name in FIRST_COLUMNS if name in names] + list(names)))
    return csv_text([columns, *([row.get(name) for name in columns] for row in rows)]).encode()
