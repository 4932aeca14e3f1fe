"""The item response models, as elementwise formulas.

A model keeps an item's parameters in one column of numbers, and what it needs to know
of one response to that item in another. Every formula takes such columns stacked along
the first axis, and a theta that broadcasts against the remaining axes. Slopes include
the scaling constant. A model's blank item adds zero to every sum, which lets tests of
different lengths and models share one array.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

TINY = 1e-300  # Added to a divisor that is zero only where its dividend is.
LARGEST_LOGIT = 700  # exp() of anything larger overflows.


@dataclass(frozen=True)
class Item:
    """One item, scored 0 to len(b)."""

    model: "Model"
    a: float  # slope, scaling constant included
    b: tuple[float, ...]  # the difficulty, or one for each step or threshold
    c: float = 0.0  # lower asymptote
    d: float = 1.0  # upper asymptote
    weight: float = 1.0  # of a right answer; only the WEIGHTED model has another


class Model(Protocol):
    def item_columns(self, items: Sequence[Item]) -> Floats:
        """A column for each item, then one for the blank item."""

    def response_columns(self, items: Floats, scores: Ints) -> Floats:
        """A column for each pair of an item's column and a score on it."""

    def categories(self, items: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Along a new first axis: each score's chance, and its logarithm's two derivatives."""

    def expected(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """The expected score above the lower asymptote, and its slope."""

    def spread(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """The variance of the score, and the slope of the expected score."""

    def information(self, items: Floats, theta: Floats) -> Floats:
        """Fisher information."""

    def log_likelihood(self, responses: Floats, theta: Floats) -> Floats:
        """The log of each response's chance."""

    def derivatives(self, responses: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of the log-likelihood."""


def _odds_against(a: Floats, b: Floats, theta: Floats) -> Floats:
    """exp(-a (theta - b)), in a new array that the caller may overwrite."""
    odds = b - theta
    odds *= a
    return np.exp(odds, out=odds)


def _logistic(a: Floats, b: Floats, theta: Floats) -> Floats:
    curve = _odds_against(a, b, theta)
    curve += 1
    return np.reciprocal(curve, out=curve)


def in_order(terms: Floats) -> Floats:
    """Sum the categories one by one, so that the last bit never depends on the shape."""
    total: Floats = sum(terms[1:], terms[0])
    return total


def warm_terms(chances: Floats, first: Floats, second: Floats) -> list[Floats]:
    """Warm's J and the information I, from an item's categories."""
    weighted = chances * first
    return [in_order(weighted * (first**2 + second)), in_order(weighted * first)]


class _Single:
    """Each model exists once, also after it has been sent to another process."""

    def __reduce__(self) -> str:
        return next(name for name, value in globals().items() if value is self)


class Logistic(_Single):
    """Right or wrong, with up to four parameters: P = c + (d - c) L(a (theta - b)).

    A wrong answer's chance is the same curve mirrored, so a response's column is an
    item's column with the sign of the slope and the floor to suit. Neither tail is then
    found by subtracting from one.
    """

    def item_columns(self, items: Sequence[Item]) -> Floats:
        rows = [(item.a, item.b[0], item.c, item.d - item.c) for item in items]
        return np.array([*rows, (0, 0, 0, 0)], dtype=float).T.copy()

    def response_columns(self, items: Floats, scores: Ints) -> Floats:
        a, b, c, span = items
        return np.where(scores == 1, items, [-a, b, 1 - c - span, span])

    def categories(self, items: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
        scores = np.arange(2).reshape(2, *[1] * (items.ndim - 1))
        responses = self.response_columns(items[:, None], scores)
        chances = responses[2] + responses[3] * _logistic(responses[0], responses[1], theta)
        responses[2] += TINY  # The blank item cannot be right.
        return chances, *self.derivatives(responses, theta)

    def expected(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        curve = _logistic(items[0], items[1], theta)
        mean = curve * items[3]
        slope = np.subtract(1, curve, out=curve)
        slope *= mean
        slope *= items[0]
        return mean, slope

    def spread(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        right, slope = self.expected(items, theta)
        right += items[2]
        right *= 1 - right
        return right, slope

    def information(self, items: Floats, theta: Floats) -> Floats:
        a, c, span = items[0], items[2], items[3]
        odds = _odds_against(a, items[1], theta)
        curve = odds + 1
        np.reciprocal(curve, out=curve)
        odds *= curve
        odds *= span  # d - P
        slope = odds * curve
        slope *= a
        odds += 1 - c - span  # 1 - P
        curve *= span
        curve += c  # P
        curve *= odds
        curve += TINY
        slope *= slope
        slope /= curve
        return slope

    def log_likelihood(self, responses: Floats, theta: Floats) -> Floats:
        chance = _logistic(responses[0], responses[1], theta)
        chance *= responses[3]
        chance += responses[2]
        return np.log(chance, out=chance)

    def derivatives(self, responses: Floats, theta: Floats) -> tuple[Floats, Floats]:
        a = responses[0]
        rest = _odds_against(a, responses[1], theta)
        curve = rest + 1
        np.reciprocal(curve, out=curve)
        rest *= curve  # 1 - L
        first = curve * responses[3]
        first /= first + responses[2]
        first *= rest
        first *= a
        second = np.subtract(rest, curve, out=rest)
        second *= a
        second -= first
        second *= first
        return first, second


class Weighted(Logistic):
    """A right answer earns the item's weight. It serves equating, which needs no likelihood."""

    def item_columns(self, items: Sequence[Item]) -> Floats:
        weights = np.array([*(item.weight for item in items), 0])
        a, b, c, span = super().item_columns(items)
        return np.array([a, b, weights * c, weights * span, weights])

    def response_columns(self, items: Floats, scores: Ints) -> Floats:
        return np.empty((0, len(scores)))

    def spread(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        mean, slope = self.expected(items, theta)
        mean += items[2]
        return mean * (items[4] - mean), slope


class _Polytomous(_Single):
    """Columns of a slope and then the difficulties; a missing one is out of reach."""

    def item_columns(self, items: Sequence[Item]) -> Floats:
        columns = np.full((1 + max(len(item.b) for item in items), len(items) + 1), np.inf)
        columns[0] = [*(item.a for item in items), 1]
        for index, item in enumerate(items):
            columns[1 : 1 + len(item.b), index] = item.b
        return columns


class Graded(_Polytomous):
    """Samejima's graded response model: P(score >= k) = L(a (theta - b_k))."""

    def response_columns(self, items: Floats, scores: Ints) -> Floats:
        edges = self._edges(items)
        each = np.arange(len(scores))
        return np.array([items[0], edges[scores, each], edges[scores + 1, each]])

    def expected(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        reached = _logistic(items[0], items[1:], theta)
        return in_order(reached), items[0] * in_order(reached * (1 - reached))

    def spread(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        mean, slope = self.expected(items, theta)
        chances = self.categories(items, theta)[0]
        return in_order(chances * (_scores(chances) - mean) ** 2), slope

    def information(self, items: Floats, theta: Floats) -> Floats:
        chances, slopes, _ = self.categories(items, theta)
        return in_order(chances * slopes**2)

    def log_likelihood(self, responses: Floats, theta: Floats) -> Floats:
        a, lower, upper = responses
        chance = _logistic(a, lower, theta) * _logistic(-a, upper, theta)
        return np.log(chance * -np.expm1(a * (lower - upper)))

    def derivatives(self, responses: Floats, theta: Floats) -> tuple[Floats, Floats]:
        a, lower, upper = responses
        short, beyond = _logistic(-a, lower, theta), _logistic(a, upper, theta)
        return a * (short - beyond), a * a * (short * (short - 1) + beyond * (beyond - 1))

    def _edges(self, items: Floats) -> Floats:
        """The thresholds, between minus and plus infinity."""
        far = np.full_like(items[:1], np.inf)
        return np.concatenate([-far, items[1:], far])

    def categories(self, items: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
        a, edges = items[0], self._edges(items)
        reached, short = _logistic(a, edges, theta), _logistic(-a, edges, theta)
        # A product keeps its digits where the difference of two curves near 1 would not.
        width = -np.expm1(a * np.fmin(edges[:-1] - edges[1:], 0))
        bend = -a * a * reached * short
        slopes = a * (short[:-1] - reached[1:])
        return reached[:-1] * short[1:] * width, slopes, bend[:-1] + bend[1:]


class PartialCredit(_Polytomous):
    """Muraki's generalized partial credit model: log(P_k / P_k-1) = a (theta - b_k)."""

    def item_columns(self, items: Sequence[Item]) -> Floats:
        """The slope, then for each score from 0 the sum of the steps up to it."""
        columns = super().item_columns(items)
        return np.vstack([columns[0], np.zeros_like(columns[0]), columns[1:].cumsum(axis=0)])

    def response_columns(self, items: Floats, scores: Ints) -> Floats:
        return np.vstack([items, scores])

    def categories(self, items: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
        chances = self._chances(items, theta)
        scores = _scores(chances)
        # Each score less the mean, summed so that it keeps its digits where one is near certain.
        slopes = items[0] * np.array([in_order(chances * (score - scores)) for score in scores])
        return chances, slopes, np.broadcast_to(-in_order(chances * slopes**2), chances.shape)

    def _chances(self, items: Floats, theta: Floats) -> Floats:
        weights = np.exp(self._logits(items, theta))
        weights /= in_order(weights)
        return weights

    def expected(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        mean, variance = self._moments(items, theta, 0)
        return mean, items[0] * variance

    def spread(self, items: Floats, theta: Floats) -> tuple[Floats, Floats]:
        variance = self._moments(items, theta, 0)[1]
        return variance, items[0] * variance

    def information(self, items: Floats, theta: Floats) -> Floats:
        information: Floats = items[0] ** 2 * self._moments(items, theta, 0)[1]
        return information

    def log_likelihood(self, responses: Floats, theta: Floats) -> Floats:
        logits = self._logits(responses[:-1], theta)
        earned = in_order(np.where(_scores(logits) == responses[-1], logits, 0))
        return earned - np.log(in_order(np.exp(logits)))

    def derivatives(self, responses: Floats, theta: Floats) -> tuple[Floats, Floats]:
        a = responses[0]
        shortfall, variance = self._moments(responses[:-1], theta, responses[-1])
        return -a * shortfall, -a * a * variance

    def _logits(self, items: Floats, theta: Floats) -> Floats:
        """The log of each score's chance, less that of the likeliest."""
        logits: Floats = _scores(items[1:]) * theta - items[1:]
        logits *= items[0]
        logits -= logits.max(axis=0)
        return logits

    def _moments(self, items: Floats, theta: Floats, origin: Floats | int) -> tuple[Floats, Floats]:
        """The score's mean, measured from the origin, and its variance."""
        chances = self._chances(items, theta)
        scores = _scores(chances) - origin
        mean = in_order(chances * scores)
        return mean, in_order(chances * (scores - mean) ** 2)


def _scores(categories: Floats) -> Floats:
    """0, 1, 2... along the first axis."""
    return np.arange(len(categories), dtype=float).reshape(-1, *[1] * (categories.ndim - 1))


LOGISTIC: Model = Logistic()
WEIGHTED: Model = Weighted()
GRADED: Model = Graded()
PARTIAL_CREDIT: Model = PartialCredit()
