"""modules.csv and routes.csv, with every faulty cell reported."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scoring_service.errors import Fault, InputError, quoted, suggestion
from scoring_service.programs.blueprint import unknown_columns
from scoring_service.programs.items import ItemFile, ItemStatus
from scoring_service.programs.panel import PATH_SEPARATOR, Module, Panel, Route
from scoring_service.tabular import Row, Table, open_table
from scoring_service.tabular.reading import EMPTY

PANEL_FILES = ("modules.csv", "routes.csv")
MODULE_COLUMNS = ("item", "module", "stage")
ENDS, BY_THETA, BY_RAW = (
    ("from_module", "to_module"),
    ("theta_above", "theta_up_to"),
    ("raw_from", "raw_to"),
)
MOST_STAGES, MOST_MODULES, MOST_ROUTES, MOST_ROWS = 10, 200, 2000, 20_000
LONGEST_NAME = 40

_UNBOUNDED = re.compile(r"[+\-\u2212]?(inf(inity)?|\u221e)", re.IGNORECASE)


def read_panel(folder: Path, pool: ItemFile) -> Panel:
    """A panel whose rows are each sound. Raises InputError."""
    faults: list[Fault] = []
    modules = _read_modules(open_table(folder / "modules.csv", MODULE_COLUMNS), pool, faults)
    if faults:
        raise InputError(*faults)
    routes = _read_routes(open_table(folder / "routes.csv", ENDS), modules, faults)
    if faults:
        raise InputError(*faults)
    routes.sort(key=lambda route: (route.above, route.up_to))
    by_module = (
        tuple(route for route in routes if route.from_module == at) for at in range(len(modules))
    )
    return Panel(tuple(modules), tuple(by_module))


def _rows(table: Table, most: int, faults: list[Fault]) -> Iterator[tuple[Row, dict[str, str]]]:
    for count, row in enumerate(table.sound_rows(faults)):
        if count == most:
            raise InputError(*faults, Fault(table.name, f"Has over {most:,} rows. Keep fewer."))
        yield row, dict(zip(table.columns, row.cells, strict=True))


def _read_modules(table: Table, pool: ItemFile, faults: list[Fault]) -> list[Module]:
    faults += unknown_columns(table, MODULE_COLUMNS)
    index = {item.id.casefold(): at for at, item in enumerate(pool.items)}
    modules: dict[str, Module] = {}
    for row, cells in _rows(table, MOST_ROWS, faults):
        name, item = cells["module"], index.get(cells["item"].casefold())
        stage = _stage(table, cells["stage"])
        module = modules.get(name.casefold()) or Module(name, stage, (), table.place(row))
        subject = f"Item {quoted(cells['item'])}"
        if not 0 < len(name) <= LONGEST_NAME or PATH_SEPARATOR in name:
            remedy = f"Use 1 to {LONGEST_NAME} characters, without {PATH_SEPARATOR!r}."
            column, problem = "module", f"{quoted(name)} is no name for a module. {remedy}"
        elif not stage:
            remedy = f"Enter a whole number from 1 to {MOST_STAGES}."
            column, problem = "stage", f"{quoted(cells['stage'])} is not a stage. {remedy}"
        elif stage != module.stage:
            remedy = "Give the modules of different stages different names."
            column, problem = (
                "stage",
                f"Module {quoted(name)} is in stage {module.stage} above. {remedy}",
            )
        elif item is None:
            column, problem = "item", f"{subject} is not in pool.csv. Correct its id."
        elif item in module.items:
            column, problem = "item", f"{subject} is already in this module. Delete the row."
        elif pool.items[item].status is ItemStatus.PRETEST:
            remedy = "Delete the row: your delivery system may put it in anywhere."
            column, problem = (
                "item",
                f"{subject} is a pretest item, which no module holds. {remedy}",
            )
        else:
            modules[name.casefold()] = replace(module, items=(*module.items, item))
            continue
        faults.append(Fault(table.place(row, column), problem))
    if not faults and not 2 <= len(modules) <= MOST_MODULES:
        problem = f"A panel has 2 to {MOST_MODULES} modules, and this has {len(modules)}."
        faults.append(Fault(table.name, f"{problem} Correct that."))
    return sorted(modules.values(), key=lambda module: (module.stage, module.name.casefold()))


def _stage(table: Table, cell: str) -> int:
    """0 for a cell that holds none."""
    try:
        stage = table.number(cell)
    except ValueError:
        return 0
    return int(stage) if stage.is_integer() and 1 <= stage <= MOST_STAGES else 0


def _read_routes(table: Table, modules: list[Module], faults: list[Fault]) -> list[Route]:
    faults += unknown_columns(table, (*ENDS, *BY_THETA, *BY_RAW))
    index = {module.name.casefold(): at for at, module in enumerate(modules)}
    routes = []
    for row, cells in _rows(table, MOST_ROUTES, faults):
        n_faults = len(faults)
        for column in (column for column in ENDS if cells[column].casefold() not in index):
            hint = suggestion(cells[column], [module.name for module in modules])
            problem = f"There is no module {quoted(cells[column])} in modules.csv. {hint}"
            faults.append(Fault(table.place(row, column), problem))
        bounds = _bounds(table, row, cells, faults)
        if len(faults) > n_faults:
            continue
        is_by_theta = bool(bounds.keys() & BY_THETA)
        above = bounds.get("theta_above", bounds.get("raw_from", -math.inf) - 1)
        up_to = bounds.get("theta_up_to", bounds.get("raw_to", math.inf))
        start, end = (index[cells[column].casefold()] for column in ENDS)
        if is_by_theta and bounds.keys() & BY_RAW:
            faults.append(
                Fault(table.place(row), "Has bounds on theta and on the raw score. Keep one kind.")
            )
        elif above >= up_to:
            faults.append(Fault(table.place(row), "Has no score between its bounds. Correct them."))
        elif modules[end].stage != modules[start].stage + 1:
            problem = f"Leads from stage {modules[start].stage} to stage {modules[end].stage}."
            faults.append(
                Fault(table.place(row, "to_module"), f"{problem} Lead to the next stage.")
            )
        else:
            routes.append(Route(start, end, is_by_theta, above, up_to, table.place(row)))
    return routes


def _bounds(table: Table, row: Row, cells: dict[str, str], faults: list[Fault]) -> dict[str, float]:
    """Those that the row gives, by column."""
    bounds = {}
    for column in (*BY_THETA, *BY_RAW):
        if (cell := cells.get(column, "")) in EMPTY or _UNBOUNDED.fullmatch(cell):
            continue
        try:
            bounds[column] = bound = table.number(cell)
            if column in BY_RAW and (bound < 0 or not bound.is_integer()):
                raise ValueError(f"{bound:g} is not a raw score. Enter a whole number from 0.")
        except ValueError as error:
            faults.append(Fault(table.place(row, column), str(error)))
    return bounds
