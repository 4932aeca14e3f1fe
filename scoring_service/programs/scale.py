"""The reporting scale: its conversion, its rounding, its ends and its levels."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from scoring_service.arrays import Floats, FrozenArrays, Ints, frozen
from scoring_service.kernels import inline_kernel
from scoring_service.programs.rules import Level

# A tie in decimal, such as 0.35, reaches us a few last digits to either side.
TIE = 1e-8

# The formulas below take one score in a kernel and, as plain Python, a whole array.
Scores = Any


def decimals_of(number: float) -> int:
    """How many it has, as it was written."""
    return max(0, -int(Decimal(repr(number)).normalize().as_tuple().exponent))


class Scaling(NamedTuple):
    """A Scale in the form that kernels read."""

    raw: Floats
    scaled: Floats
    inner_raw: Floats  # without the first and the last
    cuts: Floats  # where each level starts
    slope: float  # 0 where the scale is a table
    intercept: float
    lowest: float
    highest: float
    round_to: float
    decimal_unit: float  # the power of ten that makes `round_to` a whole number


@inline_kernel
def on_table(scaling: Scaling, row: Scores, true_score: Scores) -> tuple[Scores, Scores]:
    """The unrounded scaled score, interpolated from this row and the next, and the slope there."""
    raw, scaled = scaling.raw, scaling.scaled
    rise = (scaled[row + 1] - scaled[row]) / (raw[row + 1] - raw[row])
    return scaled[row] + rise * (true_score - raw[row]), rise


@inline_kernel
def on_line(scaling: Scaling, theta: Scores) -> Scores:
    """The unrounded scaled score."""
    return scaling.slope * theta + scaling.intercept


@inline_kernel
def rounded(scaling: Scaling, unrounded: Scores) -> Scores:
    """To the nearest multiple of `round_to`, a half away from zero, and never a negative zero."""
    steps = np.floor((np.abs(unrounded) + TIE) / scaling.round_to + 0.5)
    whole = steps * np.rint(scaling.round_to * scaling.decimal_unit)
    return np.copysign(whole / scaling.decimal_unit, unrounded) + 0.0


@inline_kernel
def limited(scaling: Scaling, scaled: Scores) -> Scores:
    return np.minimum(np.maximum(scaled, scaling.lowest), scaling.highest)


@inline_kernel
def n_reached(steps: Floats, value: float) -> int:
    """How many of the steps are at or below the value."""
    count = 0
    for step in range(len(steps)):
        count += steps[step] <= value
    return count


@dataclass(frozen=True, eq=False)
class Scale(FrozenArrays):
    """A table on the reference test's scores or, where `slope` is set, a line on theta.

    An examination's is a table or a line on the sum or mean of its sections' scores.
    """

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
        return decimals_of(self.round_to)

    @cached_property
    def scaling(self) -> Scaling:
        cuts = [-math.inf if level.start is None else level.start for level in self.levels]
        arrays = self.raw, self.scaled, self.raw[1:-1], frozen(np.array(cuts, dtype=float))
        line, ends = (self.slope or 0.0, self.intercept), (self.lowest, self.highest)
        return Scaling(*arrays, *line, *ends, self.round_to, float(10**self.decimals))

    def rows_around(self, true_score: float) -> list[float]:
        """The raw and scaled score of the row below, then of the row above."""
        row = self.scaling.inner_raw.searchsorted(true_score, side="right")
        return [
            self.raw.item(row),
            self.scaled.item(row),
            self.raw.item(row + 1),
            self.scaled.item(row + 1),
        ]

    def of_true_score(self, true_score: Floats) -> Floats:
        rows = self.scaling.inner_raw.searchsorted(true_score, side="right")
        return on_table.plain(self.scaling, rows, true_score)[0]

    def of_theta(self, theta: Floats) -> Floats:
        return on_line.plain(self.scaling, theta)

    def round(self, unrounded: Floats) -> Floats:
        return rounded.plain(self.scaling, unrounded)

    def shown(self, unrounded: Floats) -> Floats:
        """Rounded, and then kept within the scale's ends."""
        return limited.plain(self.scaling, self.round(unrounded))

    def level_index(self, scaled: Floats) -> Ints:
        """The level of each score as it is shown, or -1 below them all."""
        return self.scaling.cuts.searchsorted(scaled, side="right") - 1
