"""The blueprint as an integer program.

x is 1 for an item in the test, and z for a stimulus:

    length              sum of x = n
    count               min <= sum of x, or of z, over its members <= max
    overlap group       sum of x <= 1
    stimulus            x <= z for each of its items, and fewest z <= sum of x <= most z
    all or none         the same as a stimulus, with a z of its own that needs every member

Blocks and order need no row, since the items of any test can be put in their sequence.

A count and an all-or-none rule also have columns for how far they are missed. Those are held at 0
unless a caller allows misses.
"""

from collections.abc import Sequence

import numpy as np

from scoring_service.arrays import Bools, Floats, Ints
from scoring_service.engine.shadow.solver import Bounds, Row, Solver
from scoring_service.engine.specification import Specification
from scoring_service.programs.blueprint import (
    ALL_OR_NONE,
    LIGHTEST,
    PER_STIMULUS,
    STIMULI,
    Constraint,
)

LENGTH_ROW, MISSES_ROW = 0, -1


class Model:
    """Its columns are the pool's items, then its stimuli, those that rules add, and last the
    number of stimuli in the test.
    """

    def __init__(
        self, spec: Specification, constraints: Sequence[Constraint], overlap: Sequence[list[int]]
    ) -> None:
        """The constraints and the overlap groups are the blueprint's, or some of them."""
        self._spec = spec
        self._rows: list[Row] = []
        self._row_of_share: dict[Constraint, int] = {}  # whose bounds depend on the length
        self._miss_costs = [0] * (spec.n_items + spec.n_stimuli)  # by column

        self._add_row(np.arange(spec.n_items), spec.least, spec.most)
        for group in overlap:
            self._add_row(np.array(group), 0, 1)
        self._add_stimuli([rule for rule in constraints if rule.counts == PER_STIMULUS])
        for constraint in constraints:
            if constraint.counts in ALL_OR_NONE:
                self._add_all_or_none(constraint)
            elif constraint.counts != PER_STIMULUS:
                self._add_count(constraint)
        self._stimulus_count = self._new_column()
        stimuli = spec.n_items + np.arange(spec.n_stimuli)
        self._add_row(stimuli, 0, 0, {self._stimulus_count: -1})
        self.miss_costs = np.array(self._miss_costs, float)
        missed = np.flatnonzero(self.miss_costs)
        self._rows.append(Row(missed, self.miss_costs[missed], 0, 0))

        self.n_columns = len(self.miss_costs)
        self._low = np.array([row.low for row in self._rows], float)
        self._high = np.array([row.high for row in self._rows], float)

    def new_solver(self) -> Solver:
        """It branches on the number of stimuli, then on stimuli, and last on items.

        That soon shows, say, that stimuli of 4 items cannot add up to 30, whichever they are.
        """
        order = 1.0 * ((np.arange(self.n_columns) >= self._spec.n_items) & (self.miss_costs == 0))
        order[self._stimulus_count] = 2
        return Solver(self._rows, order)

    def bounds(self, given: Ints, is_open: Bools, length: int) -> Bounds:
        """For a test of this length that has the given items, and otherwise only open ones."""
        lower, upper = np.zeros(self.n_columns), (self.miss_costs == 0).astype(float)
        upper[: len(is_open)], upper[self._stimulus_count] = is_open, self._spec.n_stimuli
        lower[given] = upper[given] = 1
        low, high = self._low.copy(), self._high.copy()
        low[LENGTH_ROW] = high[LENGTH_ROW] = length
        for constraint, row in self._row_of_share.items():
            low[row], most = constraint.bounds_at(length)
            high[row] = min(most, self._high[row])
        return Bounds(lower, upper, low, high)

    def with_mins(self, bounds: Bounds, mins: dict[Constraint, float]) -> Bounds:
        """The same bounds, with these mins for some shares wherever their maxes allow."""
        low = bounds.low.copy()
        for constraint, least in mins.items():
            row = self._row_of_share[constraint]
            low[row] = min(least, bounds.high[row])
        return bounds._replace(low=low)

    def allowing_misses(self, bounds: Bounds, most_cost: float | None = None) -> Bounds:
        """The same bounds, with misses whose weighted sum is at most so much, or any misses."""
        farthest = max(self._spec.most, self._spec.n_items, self._low.max())
        upper, high = np.where(self.miss_costs > 0, farthest, bounds.upper), bounds.high.copy()
        high[MISSES_ROW] = self.miss_costs @ upper if most_cost is None else most_cost
        return bounds._replace(upper=upper, high=high)

    def _add_count(self, constraint: Constraint) -> None:
        if constraint.has_share:
            self._row_of_share[constraint] = len(self._rows)
        short, over = self._new_miss_column(constraint), self._new_miss_column(constraint)
        first = self._spec.n_items if constraint.counts == STIMULI else 0
        members = first + np.flatnonzero(constraint.members)
        high = max(min(constraint.high, self._spec.most), constraint.low)
        self._add_row(members, constraint.low, high, {short: 1, over: -1})

    def _add_stimuli(self, per_stimulus: list[Constraint]) -> None:
        spec = self._spec
        for stimulus in range(spec.n_stimuli):
            items, z = np.flatnonzero(spec.stimuli.of_item == stimulus), spec.n_items + stimulus
            bounding = [constraint for constraint in per_stimulus if constraint.members[stimulus]]
            fewest = max([1, *(constraint.low for constraint in bounding)])
            most = min([len(items), *(constraint.high for constraint in bounding)])
            self._add_only_with(items, z)
            self._add_row(items, 0, len(items), {z: -fewest})
            if most < len(items):
                self._add_row(items, -most, 0, {z: -most})

    def _add_all_or_none(self, constraint: Constraint) -> None:
        members, z = self._spec.members_in_use(constraint), self._new_column()
        self._add_only_with(members, z)
        self._add_row(members, 0, 0, {z: -len(members), self._new_miss_column(constraint): 1})

    def _add_only_with(self, members: Ints, z: int) -> None:
        for member in members:
            self._add_row(np.array([member]), -1, 0, {z: -1})

    def _new_miss_column(self, constraint: Constraint) -> int:
        return self._new_column(round(constraint.weight / LIGHTEST))

    def _new_column(self, miss_cost: int = 0) -> int:
        self._miss_costs.append(miss_cost)
        return len(self._miss_costs) - 1

    def _add_row(
        self, counted: Ints, low: float, high: float, others: dict[int, float] | None = None
    ) -> None:
        """The counted columns have the coefficient 1, and the others their own."""
        others = others or {}
        columns = np.array([*counted, *others], np.intp)
        coefficients: Floats = np.array([*[1] * len(counted), *others.values()], float)
        self._rows.append(Row(columns, coefficients, low, high))
