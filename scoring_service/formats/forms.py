"""Item files outside any program, for equating and linking."""

from pathlib import Path
from typing import Any

import numpy as np

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.irt.linking import Quadrature
from scoring_service.irt.models import Item
from scoring_service.programs.items import PoolItem, read_items
from scoring_service.tabular import open_table

NOT_COMMON = (0.0, "", "no", "false", "n")


def read_form(path: Path, constant: float) -> list[PoolItem]:
    faults: list[Fault] = []
    items = read_items(path, constant, 6, faults).items
    if faults or not curves(items):
        raise InputError(*faults or [Fault(str(path), "Has no operational item.")])
    return items


def curves(items: list[PoolItem]) -> list[Item]:
    return [item.curve for item in items if item.curve]


def as_row(item: PoolItem, curve: Item | None, constant: float) -> dict[str, Any]:
    """The item's row, with the parameters of `curve`."""
    row: dict[str, Any] = {
        name: int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        for name, cell in item.cells.items()
    }
    if curve:
        names = ["b"] if "b" in item.cells else [f"b{step + 1}" for step in range(len(curve.b))]
        numbers = {"a": curve.a / constant} | dict(zip(names, curve.b, strict=True))
        numbers |= {"c": curve.c} if "c" in row or curve.c else {}
        row |= {name: float(f"{value:.8g}") for name, value in numbers.items()}
    return row


def common_items(new: list[PoolItem], old: list[PoolItem]) -> list[tuple[PoolItem, PoolItem]]:
    """Paired by id or, where no ids match, by their order among those marked `common`."""
    marked = [
        [
            item
            for item in items
            if item.curve and _is_common(item, any("common" in i.cells for i in items))
        ]
        for items in (new, old)
    ]
    by_id = {item.id.casefold(): item for item in marked[1]}
    pairs = [(item, by_id[item.id.casefold()]) for item in marked[0] if item.id.casefold() in by_id]
    if not pairs and all("common" in item.cells for item in marked[0] + marked[1]):
        pairs = list(zip(*marked, strict=False)) if len(marked[0]) == len(marked[1]) else []
    if len(pairs) < 2:
        remedy = "Give them the same ids, or mark as many in each, in the same order, in a column 'common'."
        raise InputError(Fault("", f"The files have fewer than two items in common. {remedy}"))
    for one, other in pairs:
        assert one.curve and other.curve
        if (one.curve.model, len(one.curve.b)) != (other.curve.model, len(other.curve.b)):
            said = f"Item {quoted(one.id)} has another model or number of scores in the old file."
            raise InputError(Fault(f"row {one.row}", f"{said} Leave it out of the link."))
    return pairs


def _is_common(item: PoolItem, is_marked: bool) -> bool:
    cell = item.cells.get("common", "")
    return not is_marked or (cell.casefold() if isinstance(cell, str) else cell) not in NOT_COMMON


def read_quadrature(path: Path | None) -> tuple[Quadrature, Quadrature]:
    """On the new scale and on the old: `theta`, then `weight` or one weight for each.

    Without a file, a standard normal on 81 nodes from -4 to 4.
    """
    theta = np.linspace(-4, 4, 81)
    weights = np.exp(-(np.array([theta, theta]) ** 2) / 2)
    if path:
        table = open_table(path, ["theta"])
        choices = [("weight", "weight"), ("weight_new", "weight_old"), ("weight_x", "weight_y")]
        names = next((pair for pair in choices if set(pair) <= set(table.columns)), None)
        if not names:
            raise InputError(
                Fault(table.name, "Needs a column 'weight', or 'weight_new' and 'weight_old'.")
            )
        faults: list[Fault] = []
        rows = []
        for row in table.sound_rows(faults):
            try:
                rows.append(
                    [table.number(row.cells[table.columns.index(n)]) for n in ("theta", *names)]
                )
            except ValueError as error:
                faults.append(Fault(table.place(row), str(error)))
        theta, weights = np.array(rows).reshape(-1, 3).T[0], np.array(rows).reshape(-1, 3).T[1:]
        if faults or len(rows) < 2 or weights.min() < 0 or not weights.sum(axis=1).all():
            raise InputError(
                *faults or [Fault(table.name, "Needs two or more nodes, with weights above 0.")]
            )
    new, old = (Quadrature(theta, weight / weight.sum()) for weight in weights)
    return new, old
