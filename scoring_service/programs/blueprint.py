"""What an adaptive test must hold: constraints.csv, stimuli.csv, and the pool's groupings."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scoring_service.arrays import Bools, FrozenArrays, Ints
from scoring_service.errors import Fault, quoted, suggestion
from scoring_service.programs.conditions import Cell, Term, parse_condition
from scoring_service.programs.items import ItemFile, cells_of, content
from scoring_service.programs.shares import NO_SHARE, as_percentage, max_at, min_at, read_share
from scoring_service.tabular import Row, Table, open_table
from scoring_service.tabular.reading import EMPTY, column_name

ITEMS, STIMULI, PER_STIMULUS = "items", "stimuli", "items_per_stimulus"
ALL_ITEMS, ALL_STIMULI = ALL_OR_NONE = ("all_items_or_none", "all_stimuli_or_none")
COUNTS = (ITEMS, STIMULI, PER_STIMULUS, *ALL_OR_NONE)
COLUMNS = ("constraint", "counts", "where", "min", "max", "weight")
OWN_COLUMNS = ("note", "description", "comment", "remark")  # the user's, which are not read
MOST_CONSTRAINTS = 1000
LIGHTEST, HEAVIEST = 0.01, 100


@dataclass(frozen=True, eq=False)
class Constraint(FrozenArrays):
    """Where a bound is a share, `low` is its count in the shortest test and `high` in the longest.

    So those two hold at every length, and in a test of fixed length they say all that there is.
    """

    name: str
    place: str  # its file and row
    counts: str
    terms: tuple[Term, ...]
    low: int
    high: float  # infinite where there is no max
    weight: float
    members: Bools  # (n_items,) where it counts items, otherwise (n_stimuli,)
    low_share: float = NO_SHARE
    high_share: float = NO_SHARE

    @property
    def has_share(self) -> bool:
        return self.low_share != NO_SHARE or self.high_share != NO_SHARE

    def bounds_at(self, length: int) -> tuple[float, float]:
        """The min and the max, as counts, in a test of this length."""
        return (
            min_at.plain(self.low, self.low_share, length),
            max_at.plain(self.high, self.high_share, length),
        )

    @property
    def declared_bounds(self) -> tuple[int | str, float | str | None]:
        """The min and the max, each a count or a percentage. No max is None."""
        high = None if math.isinf(self.high) else self.high
        return (
            self.low if self.low_share == NO_SHARE else as_percentage(self.low_share),
            high if self.high_share == NO_SHARE else as_percentage(self.high_share),
        )


@dataclass(frozen=True, eq=False)
class Grouping(FrozenArrays):
    """Groups that each item is in at most one of: stimuli, or blocks."""

    names: tuple[str, ...]
    of_item: Ints  # (n_items,) each item's group, or len(names) for none


@dataclass(frozen=True, eq=False)
class Blueprint:
    constraints: tuple[Constraint, ...]
    stimuli: Grouping
    blocks: Grouping
    overlap: dict[str, list[int]]  # the items in each group
    stimulus_cells: dict[str, dict[str, Cell]]

    def declared(self) -> dict[str, Any]:
        """Its part of the digest."""
        constraints = {
            constraint.name: [
                constraint.counts,
                [list(vars(term).values()) for term in constraint.terms],
                *constraint.declared_bounds,
                constraint.weight,
            ]
            for constraint in self.constraints
        }
        return {"constraints": constraints, "stimuli": self.stimulus_cells}


def read_blueprint(
    folder: Path, pool: ItemFile, length: tuple[int, int] | None, faults: list[Fault]
) -> Blueprint:
    """`length` is the program's least and most, unless it could not be read."""
    stimuli, blocks = _grouping(pool, "stimulus"), _grouping(pool, "block")
    overlap: dict[str, list[int]] = {}
    block_of: dict[int, int] = {}
    for index, item in enumerate(pool.items):
        for group in {name.strip() for name in str(item.cells.get("overlap", "")).split(";")}:
            overlap.setdefault(group.casefold(), []).append(index)
        stimulus, block = stimuli.of_item[index], blocks.of_item[index]
        if stimulus < len(stimuli.names) and block_of.setdefault(stimulus, block) != block:
            problem = f"Item {quoted(item.id)} is not in the block of its stimulus's other items."
            place = f"{pool.name}, row {item.row}, column block"
            faults.append(Fault(place, f"{problem} Keep a stimulus within one block."))
    overlap.pop("", None)

    described: dict[str, dict[str, Cell]] = {}
    stimulus_columns = ["stimulus"]
    if (folder / "stimuli.csv").exists():
        table = open_table(folder / "stimuli.csv", ["stimulus"])
        stimulus_columns, described = table.columns, _read_stimuli(table, stimuli, faults)
    stimulus_rows = [described.get(name, {"stimulus": name}) for name in stimuli.names]
    item_rows = [
        (stimulus_rows[at] if at < len(stimulus_rows) else {}) | item.cells
        for item, at in zip(pool.items, stimuli.of_item, strict=True)
    ]
    constraints: dict[str, Constraint] = {}
    if (folder / "constraints.csv").exists():
        table = open_table(folder / "constraints.csv", ["constraint"])
        of_items = (item_rows, list(dict.fromkeys([*pool.columns, *stimulus_columns])))
        of_stimuli = (stimulus_rows, stimulus_columns)
        constraints = _read_constraints(table, of_items, of_stimuli, length, faults)
    ordered = tuple(constraints[name] for name in sorted(constraints))
    return Blueprint(ordered, stimuli, blocks, dict(sorted(overlap.items())), described)


def _grouping(pool: ItemFile, column: str) -> Grouping:
    named = [str(item.cells.get(column, "")) for item in pool.items]
    spellings = {name.casefold(): name for name in sorted(filter(None, named), reverse=True)}
    index = {name: at for at, name in enumerate(sorted(spellings))}
    of_item = np.array([index.get(name.casefold(), len(index)) for name in named])
    return Grouping(tuple(map(spellings.__getitem__, index)), of_item)


def _read_stimuli(
    table: Table, stimuli: Grouping, faults: list[Fault]
) -> dict[str, dict[str, Cell]]:
    spellings = {name.casefold(): name for name in stimuli.names}
    described: dict[str, dict[str, Cell]] = {}
    for row in table.sound_rows(faults):
        cells = {name: content(table, name, cell) for name, cell in cells_of(table, row).items()}
        name = str(cells.get("stimulus", ""))
        name = spellings.get(name.casefold(), name)
        if not name or name in described:
            problem = "Is empty or repeated. Give each stimulus one row, with its id."
            faults.append(Fault(table.place(row, "stimulus"), problem))
        described[name] = cells
    for name in stimuli.names:
        if name not in described:
            faults.append(Fault(table.name, f"Has no row for the stimulus {quoted(name)}. Add it."))
    return described


def unknown_columns(table: Table, known: tuple[str, ...]) -> list[Fault]:
    return [
        Fault(table.place(column=column), f"Is not known. {suggestion(column, known)}")
        for column in table.columns
        if column not in known and column.removesuffix("s") not in OWN_COLUMNS
    ]


Counted = tuple[list[dict[str, Cell]], list[str]]  # the things to count, and their columns


def _read_constraints(
    table: Table,
    items: Counted,
    stimuli: Counted,
    length: tuple[int, int] | None,
    faults: list[Fault],
) -> dict[str, Constraint]:
    faults += unknown_columns(table, COLUMNS)
    constraints: dict[str, Constraint] = {}
    for count, row in enumerate(table.sound_rows(faults)):
        if count == MOST_CONSTRAINTS:
            faults.append(Fault(table.name, f"Has over {MOST_CONSTRAINTS:,} rows. Keep fewer."))
            break
        n_faults = len(faults)
        constraint = _read_constraint(table, row, items, stimuli, length, faults)
        if not constraint.name or constraint.name in constraints:
            problem = "Is empty or repeated. Give each constraint a name of its own."
            faults.append(Fault(table.place(row, "constraint"), problem))
        if len(faults) == n_faults:
            constraints[constraint.name] = constraint
    return constraints


def _read_constraint(
    table: Table,
    row: Row,
    items: Counted,
    stimuli: Counted,
    length: tuple[int, int] | None,
    faults: list[Fault],
) -> Constraint:
    cells = dict(zip(table.columns, row.cells, strict=True))

    def fault(column: str, message: str) -> None:
        faults.append(Fault(table.place(row, column), message))

    numbers = {"min": 0.0, "max": math.inf, "weight": 1.0}
    shares = {"min": NO_SHARE, "max": NO_SHARE}
    for column in (column for column in numbers if cells.get(column, "") not in EMPTY):
        try:
            if column in shares:
                numbers[column], shares[column] = _bound(table, cells[column], numbers[column])
            else:
                numbers[column] = table.number(cells[column])
        except ValueError as error:
            fault(column, str(error))
    low, high, weight = numbers.values()
    if low > high:
        fault("max", f"{high:g} is below the min, {low:g}. Swap them.")
    if length:
        low = min_at.plain(low, shares["min"], length[0])
        high = max_at.plain(high, shares["max"], length[1])
    if not LIGHTEST <= weight <= HEAVIEST:
        fault("weight", f"{weight:g} is out of range. Use {LIGHTEST} to {HEAVIEST}.")
    counts = column_name(cells.get("counts", "")) or ITEMS
    if counts not in COUNTS:
        fault("counts", f"{quoted(counts)} is not known. {suggestion(counts, COUNTS)}")

    things, columns = stimuli if counts in (STIMULI, PER_STIMULUS, ALL_STIMULI) else items
    terms: tuple[Term, ...] = ()
    try:
        where = cells.get("where", "")
        terms = parse_condition(where, columns, lambda name, cell: content(table, name, cell))
    except ValueError as error:
        fault("where", str(error))
    members = np.array([all(term.holds(thing) for term in terms) for thing in things], dtype=bool)
    if not members.any():
        kind = "item" if things is items[0] else "stimulus"
        fault("where", f"Fits no {kind} in the pool. Correct it, or delete the row.")
    name, place = cells["constraint"], table.place(row)
    constraint = Constraint(
        name, place, counts, terms, int(low), high, weight, members, shares["min"], shares["max"]
    )
    if constraint.has_share and length and (problem := _problem_of_share(constraint, *length)):
        fault("min" if constraint.high_share == NO_SHARE else "max", problem)
    return constraint


def _bound(table: Table, cell: str, unbounded: float) -> tuple[float, float]:
    """A min or a max: its count and NO_SHARE, or else `unbounded` and its share."""
    if (share := read_share(cell, table.number)) != NO_SHARE:
        return unbounded, share
    count = table.number(cell)
    if not (0 <= count <= 10**6 and count.is_integer()):
        remedy = "Enter a whole number from 0, or a share such as 15%."
        raise ValueError(f"{count:g} is not a count. {remedy}")
    return count, NO_SHARE


def _problem_of_share(constraint: Constraint, least: int, most: int) -> str | None:
    if constraint.counts in (STIMULI, PER_STIMULUS):
        return f"A share is of the test's items, and this row counts {constraint.counts}. Enter a count."
    for length in range(least, most + 1):
        low, high = constraint.bounds_at(length)
        if low > high:
            return (
                f"In a test of {length} items, this asks for at least {low:g} and at most {high:g}. "
                "Give a wider range, with the min below the max."
            )
    return None
