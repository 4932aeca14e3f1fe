"""The R package TestDesign's files: a pool, with its attributes and constraints if given."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.formats.parameters.imported import Choices, Imported, Rows, item_row
from scoring_service.tabular import Table, open_table
from scoring_service.tabular.reading import EMPTY, column_name

LOGISTIC = {"1pl": "b", "2pl": "ab", "3pl": "abc"}
POLYTOMOUS = {"pc": "gpcm", "gpc": "gpcm", "gr": "grm"}
RESERVED = ("item", "model", "a", "b", "c", "d", "status", "block", "overlap", "options")
_IN = re.compile(r"%in%\s*c\(([^()]*)\)")
_PLAIN = re.compile(r"[\w. ]+(==|!=|>=|<=|>|<|=)[^=<>!()&%]+")


def read_testdesign(path: Path, beside: Choices) -> Imported:
    table = open_table(path, ["id", "model"])
    pool = [_item(table, cells, place) for place, cells in _rows(table)]
    imported = Imported(pool, 1.0, "TestDesign's models have no scaling constant.")
    if beside.item_attributes:
        attributes = {
            c.pop("id", ""): c for _, c in _rows(open_table(beside.item_attributes, ["id"]))
        }
        for row in pool:
            row |= {_column(name): cell for name, cell in attributes.get(row["item"], {}).items()}
            if row["model"] not in LOGISTIC:
                row.pop("key", None)
    if beside.stimulus_attributes:
        rows = _rows(open_table(beside.stimulus_attributes, ["stid"]))
        imported.files["stimuli.csv"] = [{_column(k): v for k, v in c.items()} for _, c in rows]
    if beside.constraints:
        table = open_table(beside.constraints, ["type", "what"])
        imported.files["constraints.csv"] = [
            row
            for number, (place, cells) in enumerate(_rows(table), 1)
            if cells.get("onoff", "").casefold() != "off"
            for row in _constraints(
                cells, cells.get("constraint_id", f"C{number}"), place, imported
            )
        ]
    return imported


def _rows(table: Table) -> Iterator[tuple[str, dict[str, str]]]:
    for row in table.rows:
        if row.problem:
            raise InputError(Fault(table.place(row), row.problem))
        pairs = zip(table.columns, row.cells, strict=True)
        yield table.place(row), {name: cell for name, cell in pairs if cell not in EMPTY}


def _column(name: str) -> str:
    name = column_name(name)
    return {"stid": "stimulus", "id": "item"}.get(name, f"{name}_" if name in RESERVED else name)


def _item(table: Table, cells: dict[str, str], place: str) -> dict[str, Any]:
    model = cells.get("model", "").casefold()
    try:
        names = [name for name in table.columns if re.fullmatch(r"par\d+", name)]
        values = [table.number(cells[name]) for name in names[: sum(n in cells for n in names)]]
        if model in LOGISTIC:
            return item_row(cells["id"], model, **dict(zip(LOGISTIC[model], values, strict=True)))
        slope, *steps = [1.0, *values] if model == "pc" else values
        return item_row(cells["id"], POLYTOMOUS[model], a=slope, steps=steps)
    except (KeyError, ValueError):
        said = (
            f"Is not an ID, one of {', '.join([*LOGISTIC, *POLYTOMOUS]).upper()}, and its numbers."
        )
        raise InputError(Fault(place, f"{said} Correct the row.")) from None


def _constraints(cells: dict[str, str], name: str, place: str, imported: Imported) -> Rows:
    kind, condition = cells.get("type", "").casefold(), cells.get("condition", "")
    on_items = cells.get("what", "").casefold() == "item"
    row = {"constraint": name, "counts": "items" if on_items else "stimuli", "where": ""}
    row |= {"min": cells.get("lb", ""), "max": cells.get("ub", "")}
    things = imported.pool if on_items else imported.files.get("stimuli.csv", [])
    if kind not in ("number", "count", "enemy", "include", "exclude", "allornone", "all or none"):
        imported.notes.append(
            f"{name}, of the type {quoted(cells.get('type'))}, is not carried over."
        )
        return []
    if re.fullmatch("per (stimulus|passage)", condition.casefold()):
        return [row | {"counts": "items_per_stimulus"}]
    if re.fullmatch(r"[\w.]+", condition):  # A bare attribute bounds each of its values.
        column = _column(condition)
        values = sorted({str(thing[column]) for thing in things if column in thing})
        return [row | {"constraint": f"{name}.{v}", "where": f"{column}={v}"} for v in values]

    condition = re.sub(r"(!?)is\.na\(([\w.]+)\)", lambda m: f'{m[2]}{m[1] or "="}=""', condition)
    terms = [_IN.sub(lambda m: "=" + m[1].replace(",", "|"), term) for term in condition.split("&")]
    if condition and ("|" in condition or not all(_PLAIN.fullmatch(t.strip()) for t in terms)):
        said = f"{quoted(condition)} is more than terms joined by &."
        raise InputError(Fault(place, f"{said} Add an attribute that marks those items."))
    parts = [re.split("(==|!=|>=|<=|>|<|=)", term) for term in terms if term]
    cleaned = [
        (_column(column), sign.replace("==", "="), [v.strip(" \"'") for v in values.split("|")])
        for column, sign, values in parts
    ]
    row["where"] = " & ".join(
        f"{column}{sign}{'|'.join(values)}" for column, sign, values in cleaned
    )
    if kind in ("number", "count"):
        imported.length = (
            int(row["max"])
            if on_items and not condition and re.fullmatch("[0-9]{1,9}", row["max"])
            else imported.length
        )
        return [row]
    if kind in ("enemy", "exclude"):
        return [row | {"min": "0", "max": str(int(kind == "enemy"))}]
    if [part[1] for part in cleaned] != ["="]:
        raise InputError(Fault(place, "Is supported for a list only. Write ID %in% c(...)."))
    chosen = [thing for thing in things if thing.get(cleaned[0][0]) in cleaned[0][2]]
    if kind == "include":
        return [row | {"min": str(len(chosen)), "max": ""}]
    if not on_items or any("stimulus" in item for item in imported.pool):
        imported.notes.append(f"{name}, all or none in a pool with stimuli, is not carried over.")
        return []
    for item in chosen:  # As a set that must be given whole.
        item["stimulus"] = name
    whole = str(len(chosen))
    return [
        row
        | {"counts": "items_per_stimulus", "where": f"stimulus={name}", "min": whole, "max": whole}
    ]
