"""A program, checked and ready to score with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scoring_service.irt.grid import Grid
from scoring_service.irt.models import Bools, Floats
from scoring_service.irt.pool import Pool
from scoring_service.irt.reference import Reference
from scoring_service.programs.blueprint import Blueprint
from scoring_service.programs.exposure import Exposure
from scoring_service.programs.items import ItemStatus, PoolItem
from scoring_service.programs.presentation import Presentation
from scoring_service.programs.rules import EQUATED, Rules
from scoring_service.programs.scale import Scale


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """One test's rules and items. It never changes, so threads may share it."""

    id: str
    title: str
    digest: str
    folder: Path
    scaling_constant: float
    length: tuple[int, int]  # the least and the most items in a finished test
    method: str  # the score of record
    methods: tuple[str, ...]  # every method that a result gives
    theta_bounds: tuple[float, float]
    items: tuple[PoolItem, ...]  # the rows of pool.csv
    reference_items: tuple[PoolItem, ...]
    reference: Reference | None
    scale: Scale
    prior: Rules
    cat: Rules  # the [cat] table, with its defaults
    blueprint: Blueprint
    exposure: Exposure
    presentation: Presentation

    def __repr__(self) -> str:
        return f"<Program {self.id} {self.digest}>"  # Parameters and keys stay out of logs.

    @cached_property
    def kept(self) -> dict[type, Any]:
        """Where a higher layer keeps what it has built from this program."""
        return {}

    @cached_property
    def item_index(self) -> dict[str, int]:
        """Each item's row number in pool.csv, from 0."""
        return {item.id: index for index, item in enumerate(self.items)}

    @cached_property
    def item_spellings(self) -> dict[str, str]:
        """Each item's id, by its lower case."""
        return {item.id.casefold(): item.id for item in self.items}

    @cached_property
    def plain_items(self) -> dict[str, tuple[int, int]]:
        """The row number and greatest score of each item that is scored."""
        rows = enumerate(self.items)
        return {item.id: (index, len(item.curve.b)) for index, item in rows if item.curve}

    @cached_property
    def pool(self) -> Pool:
        return Pool([item.curve for item in self.items])

    @property
    def has_table(self) -> bool:
        """Whether, given the items, the score of record depends on the raw score alone."""
        return self.method == EQUATED or self.pool.raw_is_sufficient

    @property
    def scores_unfinished(self) -> bool:
        return False

    def scaled_at(self, theta: Floats) -> Floats:
        """The unrounded scaled score of each ability."""
        if self.scale.slope is not None:
            return self.scale.slope * theta + self.scale.intercept
        assert self.reference
        return self.scale.of_true_score(self.reference.true_score(theta)[0])[0]

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.pool, *self.theta_bounds)

    @cached_property
    def with_status(self) -> dict[ItemStatus, Bools]:
        """(n_items + 1,) for each status: which items have it. The last is the blank."""
        statuses = np.array([*(item.status.value for item in self.items), ""])
        return {status: statuses == status.value for status in ItemStatus}
