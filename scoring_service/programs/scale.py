"""The reporting scale: its conversion, its rounding, its ends and its levels."""

import itertools
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np

from scoring_service.errors import Fault, InputError
from scoring_service.irt.models import Floats, Ints
from scoring_service.programs.rules import Rules
from scoring_service.schemas import key_place
from scoring_service.tabular import open_table

# A tie in decimal, such as 0.35, reaches us a few last digits to either side.
TIE = 1e-8
LARGEST = 1e9


@dataclass(frozen=True)
class Level:
    name: str
    start: float | None  # the lowest score in it; None for a first level that has no floor


@dataclass(frozen=True, eq=False)
class Scale:
    """A table on the reference test's scores or, where `slope` is set, a line on theta."""

    round_to: float
    lowest: float  # infinite where a line on theta has no declared end
    highest: float
    levels: tuple[Level, ...]
    raw: Floats  # (n_rows,) increasing
    scaled: Floats  # (n_rows,) unrounded, never decreasing
    slope: float | None = None
    intercept: float = 0.0
    is_reference: bool = False  # No scale was declared: the reference score is reported.

    @cached_property
    def decimals(self) -> int:
        return max(0, -int(Decimal(repr(self.round_to)).normalize().as_tuple().exponent))

    @cached_property
    def _rises(self) -> Floats:
        return np.diff(self.scaled) / np.diff(self.raw)

    @cached_property
    def _cuts(self) -> Floats:
        return np.array([-np.inf if level.start is None else level.start for level in self.levels])

    def segment(self, true_score: Floats) -> Ints:
        """The row of the table from which each true score is interpolated."""
        return self.raw[1:-1].searchsorted(true_score, side="right")

    def rows_around(self, true_score: float) -> list[float]:
        """The raw and scaled score of the row below, then of the row above."""
        row = int(self.segment(np.asarray(true_score)))
        return [float(column[at]) for at in (row, row + 1) for column in (self.raw, self.scaled)]

    def of_true_score(self, true_score: Floats) -> tuple[Floats, Floats]:
        """The unrounded scaled score, and the table's slope there."""
        row = self.segment(true_score)
        rise = self._rises[row]
        return self.scaled[row] + rise * (true_score - self.raw[row]), rise

    def round(self, unrounded: Floats) -> Floats:
        """To the nearest multiple of `round_to`, a half away from zero."""
        steps = np.floor((np.abs(unrounded) + TIE) / self.round_to + 0.5)
        unit = 10**self.decimals
        rounded: Floats = np.copysign(steps * round(self.round_to * unit) / unit, unrounded)
        return rounded + 0.0  # Never a negative zero.

    def limit(self, rounded: Floats) -> Floats:
        limited: Floats = np.minimum(np.maximum(rounded, self.lowest), self.highest)
        return limited

    def level_index(self, scaled: Floats) -> Ints:
        """The level of each score as it is shown, or -1 below them all."""
        return self._cuts.searchsorted(scaled, side="right") - 1


def read_scale_table(path: Path, max_score: int | None, by_formula: bool) -> tuple[Floats, Floats]:
    """The rows of scale.csv, in order of raw score."""
    table = open_table(path, ["raw", "scaled"])
    faults: list[Fault] = []
    points = []
    for row in table.sound_rows(faults):
        pair = []
        for column in ("raw", "scaled"):
            try:
                pair.append(table.number(row.cells[table.columns.index(column)]))
            except ValueError as error:
                faults.append(Fault(table.place(row, column), str(error)))
        if len(pair) == 2:
            points.append((pair[0], pair[1], row))
    points.sort(key=lambda point: point[0])
    for (raw, scaled, _), (next_raw, next_scaled, row) in itertools.pairwise(points):
        if next_raw == raw:
            faults.append(Fault(table.place(row, "raw"), f"Repeats {raw:g}. Keep one row."))
        elif next_scaled < scaled:
            message = f"{next_scaled:g} is below the {scaled:g} of raw score {raw:g}."
            faults.append(Fault(table.place(row, "scaled"), f"{message} Scores must not fall."))
    faults += [
        Fault(table.place(row, "scaled"), f"{scaled:g} is too large. Keep within {LARGEST:g}.")
        for _, scaled, row in points
        if abs(scaled) > LARGEST
    ]
    ends = (points[0][0], points[-1][0]) if points else None
    if ends and by_formula:  # Formula scores go below zero, and their table may too.
        ends = (max(ends[0], 0), ends[1])
    if not faults and max_score is not None and ends != (0, max_score):
        found = f"Runs from {ends[0]:g} to {ends[1]:g}" if ends else "Has no rows"
        message = f"{found}, but the reference test's scores run from 0 to {max_score}."
        faults.append(Fault(table.place(column="raw"), f"{message} Cover exactly that range."))
    if faults:
        raise InputError(*faults)
    return np.array([point[0] for point in points]), np.array([point[1] for point in points])


def build_scale(
    rules: Rules, table: tuple[Floats, Floats] | None, raw_range: tuple[float, int], path: Path
) -> Scale:
    """The scale that program.toml at `path` declares, on its scale.csv if it has one."""
    declared = rules["scale"]
    is_reference = table is None and "slope" not in declared
    identity = np.array(raw_range, dtype=float)
    raw, scaled = table or (identity, identity)
    round_to = declared.get("round_to", 0.1 if is_reference else 1.0)
    levels = tuple(Level(level["name"], level.get("start")) for level in rules["levels"])
    open_ended = Scale(round_to, -np.inf, np.inf, levels, raw, scaled)
    ends = (-np.inf, np.inf) if "slope" in declared else open_ended.round(scaled[[0, -1]]).tolist()
    scale = Scale(
        round_to,
        declared.get("lowest", ends[0]),
        declared.get("highest", ends[1]),
        levels,
        raw,
        scaled,
        declared.get("slope"),
        declared.get("intercept", 0.0),
        is_reference,
    )
    if faults := [Fault(key_place(path, *keys), said) for keys, said in _problems(scale, declared)]:
        raise InputError(*faults)
    return scale


def _problems(scale: Scale, declared: Rules) -> list[tuple[tuple[str | int, ...], str]]:
    problems: list[tuple[tuple[str | int, ...], str]] = []
    for given, absent in itertools.permutations(["slope", "intercept"]):
        if given in declared and absent not in declared:
            problems.append((("scale", absent), f"Is missing. A scale with {given} needs it."))
    if scale.lowest >= scale.highest:
        said = f"The scale runs from {scale.lowest:g} to {scale.highest:g}. It must rise."
        problems.append((("scale",), said))

    shown: dict[tuple[str | int, ...], float] = {
        ("scale", end): declared[end] for end in ("lowest", "highest") if end in declared
    }
    previous = -np.inf
    for index, level in enumerate(scale.levels):
        key = ("levels", index, "from")
        if any(level.name == earlier.name for earlier in scale.levels[:index]):
            problems.append((("levels", index, "name"), "Is used twice. Rename one level."))
        if level.start is None:
            if index:
                problems.append((key, "Is missing. Enter the lowest score in this level."))
            continue
        if level.start <= previous:
            problems.append((key, "Is not above the level before. List levels lowest first."))
        elif level.start > scale.highest:
            problems.append((key, f"Is above the highest score, {scale.highest:g}. Lower it."))
        shown[key] = previous = level.start
    for keys, value in shown.items():
        if Decimal(repr(value)) % Decimal(repr(scale.round_to)):
            said = f"{value:g} is a score that nobody is shown."
            problems.append((keys, f"{said} Use a multiple of round_to, {scale.round_to:g}."))
    return problems
