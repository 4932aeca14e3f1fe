"""Every score of one batch of tests, as arrays. All interfaces score through this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scoring_service.irt.models import Floats, Ints
from scoring_service.irt.pool import quietly
from scoring_service.programs import Program
from scoring_service.scoring.flags import Flag
from scoring_service.scoring.methods import Points, method_named
from scoring_service.scoring.tally import tally

RESPONSES_AT_ONCE = 48_000  # A batch this size works within the processor's caches.


@dataclass(frozen=True, eq=False)
class Measure:
    """One method's scores, each (n_tests,). What does not exist is NaN."""

    points: Points
    se: Floats
    true_score_se: Floats
    scaled: Floats
    scaled_se: Floats


@dataclass(frozen=True, eq=False)
class Tables:
    """Every test's conversion table, end to end."""

    starts: Ints  # (n_tests,) the row of each test's zero
    points: Points


class Scores:
    @quietly
    def __init__(self, program: Program, items: Ints, scores: Ints, tables: bool = False) -> None:
        """Score valid responses, (n_tests, length). With `tables`, make those too."""
        self.program = program
        self.tally = tally(program, items, scores)
        patterns = self.tally.patterns
        self.raw, self.max_score = patterns.raw, patterns.forms.max_score
        self.tables: Tables | None = None
        self.measures: dict[str, Measure] = {}
        for name in program.methods:
            method = method_named(name, program, patterns)
            if name == program.method:
                self._method = method
                if tables and program.has_table:
                    self.tables = self._whole_tables()
            if name == program.method and self.tables:
                own = self.tables.points.take(self.tables.starts + self.raw)
            else:
                own = method.own()
            se, raw_se = method.errors(own)
            se[np.isinf(se)] = np.nan
            rounded = program.scale.round(own.unrounded)
            scaled = program.scale.limit(rounded)
            self.measures[name] = Measure(
                own, se, se * own.true_score_slope, scaled, se * own.unrounded_slope
            )
            if name == program.method:
                self._raw_se = raw_se
                self.flags = self.tally.flags
                self.flags[rounded < scaled] |= Flag.RAISED_TO_LOWEST.value
                self.flags[rounded > scaled] |= Flag.LOWERED_TO_HIGHEST.value
        self.reported = self.measures[program.method]

    @cached_property
    def level(self) -> Ints:
        """Each score's index among the program's levels, or -1."""
        return self.program.scale.level_index(self.reported.scaled)

    @cached_property
    @quietly
    def band(self) -> Floats:
        """(2, n_tests): one standard error either side, within the scale's ends."""
        scale, reported = self.program.scale, self.reported
        if self._raw_se is not None:
            ends = self._through_table(self.raw + _SIDES * self._raw_se)
        else:
            ends = scale.limit(reported.points.unrounded) + _SIDES * reported.scaled_se
            if scale.slope is not None:
                bounds = np.array(self.program.theta_bounds)
                ends = ends.clip(*(scale.slope * bounds + scale.intercept))
        return scale.limit(scale.round(ends))

    def _whole_tables(self) -> Tables:
        n_rows = self.max_score + 1
        starts = n_rows.cumsum() - n_rows
        tests = np.arange(len(starts)).repeat(n_rows)
        return Tables(starts, self._method.rows(np.arange(len(tests)) - starts[tests], tests))

    def _through_table(self, raw: Floats) -> Floats:
        """Fractional raw scores, (k, n_tests), read between the rows of each test's table.

        Theta's error explodes just above chance, where the raw score's stays sensible.
        """
        within = np.fmin(np.fmax(raw, 0), self.max_score)
        below = np.minimum(within.astype(np.intp), self.max_score - 1)
        rows = np.array([below, below + 1])
        if self.tables:
            unrounded = self.tables.points.unrounded[self.tables.starts + rows]
        else:
            tests = np.broadcast_to(np.arange(rows.shape[-1]), rows.shape)
            unrounded = self._method.rows(rows.ravel(), tests.ravel()).unrounded.reshape(rows.shape)
        lower, upper = self.program.scale.limit(unrounded)
        return np.where(np.isnan(raw), np.nan, lower + (upper - lower) * (within - below))


_SIDES = np.array([[-1.0], [1.0]])
