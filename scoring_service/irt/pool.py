"""A pool of items of any models, and batches of tests drawn from it.

Batches are laid out (length, n_tests), so that a sum over a test's items adds whole
rows in order. A test's sums are then the same to the last bit alone and in any batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scoring_service.irt.models import PARTIAL_CREDIT, Floats, Ints, Item, Model

BLANK = -1  # The index of no item, and of no response.

# Overflow and 0/0 in the far tails are expected: every caller gives them a meaning.
quietly = np.errstate(over="ignore", under="ignore", divide="ignore", invalid="ignore")


@dataclass(frozen=True, eq=False)
class Family:
    """The parameters of a pool's items, or of its responses, that follow one model."""

    model: Model
    columns: Floats  # (n_parameters, n_members + 1); the last is the blank
    column_of: Ints  # (n_indices + 1,) each index's column; the blank's for a non-member

    def gather(self, indices: Ints) -> Floats:
        """The parameters of a batch's members: (n_parameters, most members, n_tests)."""
        blank = self.columns.shape[1] - 1
        if blank + 1 < len(self.column_of):  # Not every index is a member.
            indices = np.sort(self.column_of[indices], axis=0)
            indices = indices[: max(1, (indices < blank).any(axis=1).sum())]
        return self.columns.take(indices, axis=1, mode="wrap")


class Pool:
    """Items by index. `None` holds the place of an item that is never scored.

    Each score on each item has a response index, `first_response[item] + score`.
    Arrays by item or by response end with an entry for BLANK.
    """

    def __init__(self, items: Sequence[Item | None]) -> None:
        known = [item for item in items if item]
        self.items = tuple(items)
        self.max_score = np.array([len(item.b) if item else 0 for item in [*items, None]])
        weight, c, d = np.array(
            [(i.weight, i.c, i.d) if i else (0, 0, 1) for i in [*items, None]]
        ).T
        self.perfect = weight * self.max_score
        self.floor, self.ceiling = weight * c, self.perfect - weight * (1 - d)
        self.steepness = max(
            item.a * (len(item.b) if item.model is PARTIAL_CREDIT else 1) for item in known
        )

        n_scores = self.max_score + 1
        self.first_response = n_scores.cumsum() - n_scores
        self.item_of = np.repeat(np.arange(len(n_scores)), n_scores)
        self.score_of = np.arange(len(self.item_of)) - self.first_response[self.item_of]
        self.item_families: list[Family] = []
        self.response_families: list[Family] = []
        for model in dict.fromkeys(item.model for item in known):
            member = np.array([bool(item and item.model is model) for item in items] + [True])
            columns = model.item_columns([item for item in known if item.model is model])
            family = Family(model, columns, _places(member))
            answers = member[self.item_of]
            columns = columns[:, family.column_of[self.item_of[answers]]]
            columns = model.response_columns(columns, self.score_of[answers])
            self.item_families.append(family)
            self.response_families.append(
                Family(model, np.ascontiguousarray(columns), _places(answers))
            )
        # The raw score then holds all that a pattern says about theta (the Rasch family).
        self.raw_is_sufficient = len({item.a for item in known}) == 1 and all(
            (item.c, item.d) == (0, 1) and (item.model is PARTIAL_CREDIT or len(item.b) == 1)
            for item in known
        )

    def __len__(self) -> int:
        return len(self.items)

    @quietly
    def respond(self, items: Ints, theta: Floats, draws: Floats) -> Ints:
        """The score on each item of someone with that theta, given a uniform draw for each."""
        scores = np.zeros(len(items), dtype=np.intp)
        for family in self.item_families:
            chances = family.model.categories(family.columns[:, family.column_of[items]], theta)[0]
            scores += (chances[:0:-1].cumsum(axis=0) > draws).sum(axis=0)
        return scores


def _places(member: np.ndarray) -> Ints:
    return np.where(member, member.cumsum(), member.sum()) - 1


def total(terms: np.ndarray) -> np.ndarray:
    """Sum over the first axis, in order. (NumPy would add a lone column pairwise.)"""
    if terms.shape[-1] == 1:
        return np.add.accumulate(terms)[-1]
    return np.add.reduce(terms)


class _Batch:
    """Indices into a pool, (length, n_tests), padded with BLANK."""

    def __init__(self, pool: Pool, indices: Ints) -> None:
        self.pool = pool
        self.indices = indices

    def __len__(self) -> int:
        return self.indices.shape[1]

    def take(self, tests: Ints) -> Self:
        """These tests, in this order, repeats allowed."""
        return type(self)(self.pool, self.indices.take(tests, axis=1))

    def _families(self) -> list[Family]:
        raise NotImplementedError

    @cached_property
    def _parts(self) -> list[tuple[Model, Floats]]:
        return [(family.model, family.gather(self.indices)) for family in self._families()]

    def _sum(self, terms: list[Floats]) -> Floats:
        return sum(map(total, terms[1:]), total(terms[0]))

    def _sum_pairs(self, pairs: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        return self._sum([pair[0] for pair in pairs]), self._sum([pair[1] for pair in pairs])


class Forms(_Batch):
    """Which items each test held. Methods take one theta per test and sum over its items."""

    def _families(self) -> list[Family]:
        return self.pool.item_families

    @cached_property
    def max_score(self) -> Ints:
        return total(self.pool.max_score.take(self.indices, mode="wrap"))

    @cached_property
    def perfect(self) -> Floats:
        """The greatest score, with the items' weights."""
        return total(self.pool.perfect.take(self.indices, mode="wrap"))

    @cached_property
    def floor(self) -> Floats:
        """The chance score: what is expected as theta falls without end."""
        return total(self.pool.floor.take(self.indices, mode="wrap"))

    @cached_property
    def ceiling(self) -> Floats:
        """What is expected as theta rises without end."""
        return total(self.pool.ceiling.take(self.indices, mode="wrap"))

    def scoring(self, raw: Ints) -> "Patterns":
        """For each test, one pattern with this raw score."""
        most = self.pool.max_score[self.indices]
        scores = np.clip(raw - (most.cumsum(axis=0) - most), 0, most)
        return Patterns(self.pool, self.pool.first_response[self.indices] + scores)

    def expected(self, theta: Floats) -> tuple[Floats, Floats]:
        """The expected raw score above the floor, and its slope."""
        return self._sum_pairs([model.expected(items, theta) for model, items in self._parts])

    def spread(self, theta: Floats) -> tuple[Floats, Floats]:
        """The raw score's variance, and the slope of its expectation."""
        return self._sum_pairs([model.spread(items, theta) for model, items in self._parts])

    def information(self, theta: Floats) -> Floats:
        return self._sum([model.information(items, theta) for model, items in self._parts])

    def expect(
        self, terms: Callable[[Floats, Floats, Floats], list[Floats]], theta: Floats
    ) -> list[Floats]:
        """Sums over the items of what `terms` makes of their categories (see Model)."""
        by_model = [terms(*model.categories(items, theta)) for model, items in self._parts]
        return [self._sum(list(parts)) for parts in zip(*by_model, strict=True)]


class Patterns(_Batch):
    """Which responses each test got. Methods take one theta per test and sum over them."""

    @classmethod
    def of(cls, pool: Pool, items: Ints, scores: Ints) -> Self:
        """From (n_tests, length) arrays. Sorting makes the order of responses irrelevant."""
        responses = (pool.first_response.take(items, mode="wrap") + scores).astype(np.int32)
        responses.sort(axis=1)
        return cls(pool, responses.T.astype(np.intp, order="C"))

    def _families(self) -> list[Family]:
        return self.pool.response_families

    @cached_property
    def forms(self) -> Forms:
        return Forms(self.pool, self.pool.item_of.take(self.indices, mode="wrap"))

    @cached_property
    def raw(self) -> Ints:
        return total(self.pool.score_of.take(self.indices, mode="wrap"))

    def log_likelihood(self, theta: Floats) -> Floats:
        return self._sum([model.log_likelihood(part, theta) for model, part in self._parts])

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of the log-likelihood."""
        return self._sum_pairs([model.derivatives(part, theta) for model, part in self._parts])
