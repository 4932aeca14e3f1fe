"""What every importer of item parameters is given, and what it returns."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]
FIRST_COLUMNS = ("item", "model", "a", "b", "c", "d", *(f"b{step}" for step in range(1, 100)))


@dataclass(frozen=True)
class Choices:
    """What a parameter file cannot say itself. Each field is an option of the commands."""

    polytomous: str | None = None  # grm or gpcm
    subtest: str | None = None
    umean: float | None = None  # the user units at 0 logits
    uscale: float | None = None  # the user units in a logit
    right_wrong: bool | None = None  # that no item has more than two categories
    item_attributes: Path | None = None
    stimulus_attributes: Path | None = None
    constraints: Path | None = None


@dataclass(frozen=True)
class Prior:
    """The normal distribution of theta in the group that the items were calibrated on."""

    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def from_variance(cls, mean: float, variance: float) -> "Prior":
        if variance <= 0:
            raise ValueError(f"Has the variance {variance:g}, which must be above 0. Correct it.")
        return cls(mean, math.sqrt(variance))


@dataclass
class Imported:
    pool: Rows
    constant: float | None  # the scaling constant, where the format settles it
    advice: str  # why it is that, or where to look for it
    files: dict[str, Rows] = field(default_factory=dict)  # a program's other tables
    length: int | None = None
    order_by: str | None = None  # the column by which a test's items are put in order
    prior: Prior = field(default_factory=Prior)
    notes: list[str] = field(default_factory=list)  # what the user must know of the import


def item_row(
    item: str, model: str, steps: Sequence[float] = (), **parameters: float
) -> dict[str, Any]:
    """A row of pool.csv, with `steps` as b1, b2... Raises ValueError with a user's message."""
    parameters |= {f"b{step}": b for step, b in enumerate(steps, 1)}
    if not item:
        raise ValueError("The item has no name. Give it one, or delete it.")
    if not all(map(math.isfinite, parameters.values())):
        raise ValueError("Has a parameter too large to work with. Correct it.")
    # Twelve digits drop the noise of the arithmetic, and adding 0.0 turns -0.0 into 0.0.
    rounded = {name: float(f"{value:.12g}") + 0.0 for name, value in parameters.items()}
    return {"item": item, "model": model} | rounded


def difficulty(intercept: float, a: float) -> float:
    """The b for which a theta + intercept = a (theta - b)."""
    if a == 0:
        raise ValueError("Has a slope of 0, and so no difficulty. Leave the item out.")
    return -intercept / a


def partial_credit_steps(intercepts: Sequence[float], a: float) -> list[float]:
    """The steps of an item whose score k has the logit k a theta + intercepts[k]."""
    return [difficulty(upper - lower, a) for lower, upper in pairwise(intercepts)]


def as_csv(rows: Rows) -> bytes:
    """A program's table, with every cell as it is.

    The product reads these files again. An apostrophe to keep a spreadsheet from taking the key
    -1/2 for a formula would become part of the key, and every right answer would be wrong.
    """
    names = dict.fromkeys(name for row in rows for name in row)
    columns = dict.fromkeys([name for name in FIRST_COLUMNS if name in names] + list(names))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
