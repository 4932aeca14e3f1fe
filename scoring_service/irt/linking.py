"""Put one calibration on another's scale, from the items that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoring_service.irt.grid import tabulate
from scoring_service.irt.models import Floats, Item
from scoring_service.irt.pool import Pool

DRIFT_RATIO = 2.5  # A gap this many times the median stands out,
DRIFT_LIMITS = (0.03, 0.1)  # though never one below the first, and always one above the second.


@dataclass(frozen=True, eq=False)
class Quadrature:
    theta: Floats
    weight: Floats  # adding up to 1


@dataclass(frozen=True)
class Link:
    """theta on the old scale = slope * theta on the new + intercept."""

    slope: float
    intercept: float

    def moved(self, item: Item) -> Item:
        return replace(
            item, a=item.a / self.slope, b=tuple(self.slope * b + self.intercept for b in item.b)
        )

    def inverse(self) -> "Link":
        return Link(1 / self.slope, -self.intercept / self.slope)


def by_moments(new: Sequence[Item], old: Sequence[Item], method: str) -> Link:
    """Mean/mean or mean/sigma. Each step or threshold counts as a difficulty."""
    new_b, old_b = (np.array([b for item in items for b in item.b]) for items in (new, old))
    if method == "mean_sigma":
        slope = old_b.std() / new_b.std()
    else:
        slope = np.mean([item.a for item in new]) / np.mean([item.a for item in old])
    return Link(float(slope), float(old_b.mean() - slope * new_b.mean()))


def by_curves(
    new: Sequence[Item],
    old: Sequence[Item],
    method: str,
    on_old: Quadrature,
    on_new: Quadrature | None,
) -> Link:
    """Haebara or Stocking-Lord. With `on_new`, the criterion is summed over both directions."""
    curves = _test_curve if method == "stocking_lord" else _category_curves
    new_pool, old_pool = Pool(new), Pool(old)

    def misses(link: Link, fixed: Pool, moving: Pool, nodes: Quadrature) -> Floats:
        there = (nodes.theta - link.intercept) / link.slope
        return (
            (curves(fixed, nodes.theta) - curves(moving, there)) * np.sqrt(nodes.weight)
        ).ravel()

    def residuals(point: Floats) -> Floats:
        link = Link(float(np.exp(point[0])), point[1])
        back = [misses(link.inverse(), new_pool, old_pool, on_new)] if on_new else []
        return np.concatenate([misses(link, old_pool, new_pool, on_old), *back])

    start = by_moments(new, old, "mean_mean")
    log_slope, intercept = least_squares(
        residuals, np.array([np.log(start.slope), start.intercept])
    )
    return Link(float(np.exp(log_slope)), float(intercept))


def drifted(
    new: Sequence[Item],
    old: Sequence[Item],
    link: Callable[[Sequence[Item], Sequence[Item]], Link],
    nodes: Quadrature,
) -> list[int]:
    """The items whose two curves stay far apart. One pulls the link away from the others,
    so the worst is set aside and the rest are linked again, until none stands out.
    """
    kept = list(range(len(new)))
    while len(kept) > max(2, len(new) // 2):
        some_new, some_old = [new[at] for at in kept], [old[at] for at in kept]
        found = gaps(some_new, some_old, link(some_new, some_old), nodes)
        if not found.max() > np.clip(DRIFT_RATIO * np.median(found), *DRIFT_LIMITS):
            break
        del kept[found.argmax()]
    return sorted(set(range(len(new))) - set(kept))


def gaps(new: Sequence[Item], old: Sequence[Item], link: Link, nodes: Quadrature) -> Floats:
    """For each item, the root mean square gap between its two curves, as a share of its score."""
    moved, fixed = (
        _item_curves(Pool(items), nodes.theta) for items in (list(map(link.moved, new)), old)
    )
    return np.sqrt((moved - fixed) ** 2 @ nodes.weight) / [len(item.b) for item in old]


def least_squares(residuals: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Gauss and Newton's method, halving any step that does not help."""
    point, nudges = start, 1e-5 * np.eye(len(start))
    for _ in range(200):
        here = residuals(point)
        jacobian = np.array([residuals(point + h) - residuals(point - h) for h in nudges]).T / 2e-5
        step = np.linalg.lstsq(jacobian, -here)[0].clip(-2, 2)
        while (
            not np.sum(residuals(point + step) ** 2) <= here @ here and np.abs(step).max() > 1e-12
        ):
            step /= 2
        point = point + step
        if np.abs(step).max() < 1e-11:
            break
    return point


def _item_curves(pool: Pool, theta: Floats) -> Floats:
    above = tabulate(pool.item_families, lambda m, p, t: m.expected(p, t)[0], theta)
    return (above + pool.floor[:, None])[:-1]


def _test_curve(pool: Pool, theta: Floats) -> Floats:
    return _item_curves(pool, theta).sum(axis=0)


def _category_curves(pool: Pool, theta: Floats) -> Floats:
    return np.exp(tabulate(pool.response_families, lambda m, p, t: m.log_likelihood(p, t), theta))
