"""The optimum of an integer program, by branch and bound (Land and Doig, 1960) with HiGHS.

HiGHS keeps the model and solves each linear relaxation from the last basis, which takes a few
pivots. Most relaxations are already whole. Its answers only guide the search: a solution is
checked against the rows here, and a bound is worked out here from the row prices y, by

    value <= sum of max(y low, y high) over rows + sum of max(d lower, d upper) over columns,

where d = values - A'y. That holds for any y (Neumaier and Shcherbina, 2004), so the solver's
tolerances cannot hide a better solution. Values are whole numbers, so a better one gains at least 1.

Importing this module imports HiGHS.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import highspy
import numpy as np

from scoring_service.arrays import Floats, Ints
from scoring_service.kernels import kernel

MOST_NODES = 1000  # A search that is longer needs the cutting planes of HiGHS's own.
SCALE = 2.0**-14  # of the values for HiGHS, so that a unit is well above its tolerance of 1e-7
WHOLE = 1e-6  # the distance from a whole number that counts as none
_Status = highspy.HighsModelStatus


class Row(NamedTuple):
    """low <= the sum of coefficient * x[column] <= high, all in whole numbers."""

    columns: Ints
    coefficients: Floats
    low: float
    high: float


class Bounds(NamedTuple):
    lower: Floats  # by column
    upper: Floats
    low: Floats  # by row; all four are finite
    high: Floats


class _Matrix(NamedTuple):
    starts: Ints  # of each row's entries, and then where the last ends
    columns: Ints
    coefficients: Floats


class Solver:
    """For one matrix of rows, under any values and bounds. It serves one thread at a time."""

    def __init__(self, rows: Sequence[Row], branching_order: Floats) -> None:
        """Columns with a greater `branching_order`, a whole number, are branched on first."""
        self._order, n_columns = branching_order, len(branching_order)
        self._matrix = _Matrix(
            np.cumsum([0, *(len(row.columns) for row in rows)], dtype=np.intp),
            np.concatenate([row.columns for row in rows]).astype(np.intp),
            np.concatenate([row.coefficients for row in rows]).astype(float),
        )
        self._columns = np.arange(n_columns, dtype=np.int32)
        self._values = np.zeros(n_columns)
        self._bounds = Bounds(self._values, self._values, np.zeros(len(rows)), np.zeros(len(rows)))
        self._highs = self._new_highs(self._values, self._bounds, highspy.HighsVarType.kContinuous)
        self._highs.setOptionValue("presolve", "off")  # It would lose the basis.

    def maximize(self, values: Floats, bounds: Bounds, start: Floats | None) -> Floats | None:
        """A solution with the greatest sum of value * x, or None if there is no solution.

        If `start` is a solution, it is the answer unless another is better. No array that is
        passed in may be changed later.
        """
        best, best_value = None, -math.inf
        if start is not None and _is_solution(self._matrix, bounds, start):
            best, best_value = start, float(values @ start)
        gains, waiting = np.empty(len(values)), [(math.inf, bounds)]
        for _ in range(MOST_NODES):
            bound, node = waiting.pop()
            if bound > best_value + 0.5 and (relaxed := self._relaxation(values, node)):
                x, prices = relaxed
                bound = _bound(self._matrix, values, node, prices, gains)
                column, is_whole = _branching_column(x, node, self._order)
                if is_whole and _is_solution(self._matrix, bounds, x := np.rint(x)):
                    value = float(values @ x)
                    best, best_value = (x, value) if value > best_value else (best, best_value)
                if (room := bound - best_value - 0.5) > 0 and column >= 0:
                    waiting += [(bound, half) for half in _halves(node, x, column, gains, room)]
            if not waiting:
                return best
        other = self._with_cutting_planes(values, bounds)
        return other if other is not None and values @ other > best_value else best

    def any_solution(self, bounds: Bounds, start: Floats | None) -> Floats | None:
        """`start` itself if it is a solution, or None if there is no solution."""
        if start is not None and _is_solution(self._matrix, bounds, start):
            return start
        return self.maximize(np.zeros(len(self._columns)), bounds, None)

    def _relaxation(self, values: Floats, bounds: Bounds) -> tuple[Floats, Floats] | None:
        """The best x in real numbers, and the rows' prices. None where there is no x."""
        highs, before = self._highs, self._bounds
        if values is not self._values:
            highs.changeColsCost(len(values), self._columns, values * -SCALE)
        moved = self._columns[(bounds.lower != before.lower) | (bounds.upper != before.upper)]
        highs.changeColsBounds(len(moved), moved, bounds.lower[moved], bounds.upper[moved])
        if bounds.low is not before.low or bounds.high is not before.high:
            for row in np.flatnonzero((bounds.low != before.low) | (bounds.high != before.high)):
                highs.changeRowBounds(row, bounds.low[row], bounds.high[row])
        self._values, self._bounds = values, bounds
        if not _is_solved(highs):
            return None
        solution = highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual) / -SCALE

    def _with_cutting_planes(self, values: Floats, bounds: Bounds) -> Floats | None:
        """Leave the whole search to HiGHS, with no gap allowed."""
        highs = self._new_highs(values, bounds, highspy.HighsVarType.kInteger)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("mip_abs_gap", SCALE / 4)
        highs.setOptionValue("mip_feasibility_tolerance", 1e-9)
        return np.rint(highs.getSolution().col_value) if _is_solved(highs) else None

    def _new_highs(self, values: Floats, bounds: Bounds, kind: Any) -> Any:
        model = highspy.HighsLp()
        model.num_col_, model.num_row_ = len(values), len(bounds.low)
        model.col_cost_, model.integrality_ = values * -SCALE, [kind] * len(values)
        model.col_lower_, model.col_upper_, model.row_lower_, model.row_upper_ = bounds
        matrix = model.a_matrix_
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_, matrix.index_, matrix.value_ = self._matrix
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 1)  # The service forks, and a fork keeps no threads.
        highs.passModel(model)
        return highs


def _is_solved(highs: Any) -> bool:
    """False where the model has no solution."""
    for _ in range(2):
        highs.run()
        if (status := highs.getModelStatus()) in (_Status.kOptimal, _Status.kInfeasible):
            return status == _Status.kOptimal
        # The basis may be a poor one, or other code may have set another number of threads.
        highs.clearSolver()
        highs.setOptionValue("threads", 0)
    raise RuntimeError(f"HiGHS could not solve a shadow test: {highs.modelStatusToString(status)}.")


def _halves(node: Bounds, x: Floats, column: int, gains: Floats, room: float) -> list[Bounds]:
    """The node's two halves, with the more promising last.

    Both leave out any move from a column's bound that would lose more than there is room for.
    """
    lower = np.where(gains > room, node.upper, node.lower)
    upper = np.where(-gains > room, node.lower, node.upper)
    lower[column], upper[column] = node.lower[column], node.upper[column]
    down, up = upper.copy(), lower.copy()
    down[column] = min(max(math.floor(x[column]), lower[column]), upper[column] - 1)
    up[column] = down[column] + 1
    return [Bounds(lower, down, node.low, node.high), Bounds(up, upper, node.low, node.high)]


@kernel
def _bound(matrix: _Matrix, values: Floats, bounds: Bounds, prices: Floats, gains: Floats) -> float:
    """The most that a solution can be worth. Fills in d, each column's gain at these prices."""
    bound = 0.0
    for column in range(len(values)):
        gains[column] = values[column]
    for row, price in enumerate(prices):
        if price != 0:
            bound += max(price * bounds.low[row], price * bounds.high[row])
            for entry in range(matrix.starts[row], matrix.starts[row + 1]):
                gains[matrix.columns[entry]] -= price * matrix.coefficients[entry]
    for column, gain in enumerate(gains):
        bound += max(gain * bounds.lower[column], gain * bounds.upper[column])
    return bound


@kernel
def _branching_column(x: Floats, node: Bounds, order: Floats) -> tuple[int, bool]:
    """The free column to branch on, or -1 if none is free, and whether all of x is whole."""
    found, greatest = -1, -1.0
    for column in range(len(x)):
        if node.lower[column] < node.upper[column]:
            distance = abs(x[column] - np.rint(x[column]))
            urgency = order[column] + distance if distance > WHOLE else distance
            if urgency > greatest:
                found, greatest = column, urgency
    return found, greatest <= WHOLE


@kernel
def _is_solution(matrix: _Matrix, bounds: Bounds, x: Floats) -> bool:
    for column in range(len(x)):
        if not bounds.lower[column] <= x[column] <= bounds.upper[column]:
            return False
    for row in range(len(bounds.low)):
        total = 0.0
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            total += matrix.coefficients[entry] * x[matrix.columns[entry]]
        if not bounds.low[row] <= total <= bounds.high[row]:
            return False
    return True
