"""R mirt's item coefficients as CSV: write.csv(coef(fit, simplify = TRUE)$items)."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from scoring_service.errors import Fault, InputError
from scoring_service.formats.parameters.imported import Choices, Imported, item_row
from scoring_service.tabular import open_table
from scoring_service.tabular.reading import EMPTY

ID_COLUMNS = ("item", "x", "id", "name")


def read_mirt(path: Path, choices: Choices) -> Imported:
    """With slopes and intercepts (a1, d), or from IRTpars = TRUE (a, b)."""
    table = open_table(path, ["a1|a|items.a1|items.a"], row_labels="item")
    faults: list[Fault] = []
    pool = []
    for count, row in enumerate(table.sound_rows(faults), 1):
        cells = {
            name.removeprefix("items."): cell
            for name, cell in zip(table.columns, row.cells, strict=True)
        }
        name = next((cells[column] for column in ID_COLUMNS if column in cells), str(count))
        try:
            numbers = {
                k: table.number(v)
                for k, v in cells.items()
                if re.fullmatch(r"([abd]|ak)\d*|[gu]", k) and v not in EMPTY
            }
            pool.append(_item(name, numbers, choices))
        except ValueError as error:
            faults.append(Fault(table.place(row), str(error)))
        except (KeyError, ZeroDivisionError):
            faults.append(
                Fault(table.place(row), "Lacks a slope or a location. Export all the coefficients.")
            )
    if faults:
        raise InputError(*faults[:20])
    return Imported(pool, 1.0, "mirt's slopes are on the logistic metric.")


def _item(name: str, numbers: dict[str, float], choices: Choices) -> dict[str, Any]:
    def series(prefix: str, first: int) -> list[float]:
        return [numbers[f"{prefix}{k}"] for k in range(first, 100) if f"{prefix}{k}" in numbers]

    a = numbers["a1" if "a1" in numbers else "a"]
    if any(series("a", 2)) or series("ak", 0) != list(range(len(series("ak", 0)))):
        raise ValueError(
            "Is multidimensional or nominal, which cannot be scored here. Leave it out."
        )
    if "d" in numbers or "b" in numbers:
        b = numbers["b"] if "b" in numbers else -numbers["d"] / a
        c, upper = numbers.get("g", 0), numbers.get("u", 1)
        if series("b", 1):
            raise ValueError("Is a rating-scale item. Export it without IRTpars.")
        return (
            item_row(name, "3pl", a=a, b=b, c=c)
            if upper == 1
            else item_row(name, "4pl", a=a, b=b, c=c, d=upper)
        )
    if "d0" in numbers:
        return item_row(
            name, "gpcm", a=a, steps=[(low - high) / a for low, high in pairwise(series("d", 0))]
        )
    if "d1" in numbers:
        return item_row(name, "grm", a=a, steps=[-intercept / a for intercept in series("d", 1)])
    if not choices.polytomous and "b2" in numbers:
        raise ValueError(
            "Has b1, b2..., which fit two models. Say which, with --polytomous grm or gpcm."
        )
    return item_row(name, choices.polytomous or "grm", a=a, steps=[numbers["b1"], *series("b", 2)])
