"""The mathematics written again, plainly and slowly, sharing no code with the product.

An item is a dictionary like a row of pool.csv, with `D` beside its parameters.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax


def steps(item):
    return np.array([item[f"b{k}"] for k in range(1, 20) if f"b{k}" in item])


def chances(item, theta):
    """P(score = k), with k along the first axis."""
    theta = np.asarray(theta, dtype=float)
    slope = item["D"] * item.get("a", 1)
    if "b" in item:
        c, d, z = item.get("c", 0), item.get("d", 1), slope * (theta - item["b"])
        return np.array([1 - d + (d - c) * expit(-z), c + (d - c) * expit(z)])
    z = slope * (theta - steps(item).reshape(-1, *[1] * theta.ndim))
    if item["model"] == "gpcm":
        return softmax(np.concatenate([0 * z[:1], z.cumsum(axis=0)]), axis=0)
    above = np.concatenate([1 + 0 * z[:1], expit(z), 0 * z[:1]])
    below = np.concatenate([0 * z[:1], expit(-z), 1 + 0 * z[:1]])
    return np.where(above[1:] > 0.5, below[1:] - below[:-1], above[:-1] - above[1:])


def max_score(item):
    return 1 if "b" in item else len(steps(item))


def derivative(function, theta, step=1e-3):
    near = function(theta + step) - function(theta - step)
    return (8 * near - function(theta + 2 * step) + function(theta - 2 * step)) / (12 * step)


def log_likelihood(items, scores, theta):
    return sum(np.log(chances(item, theta)[u]) for item, u in zip(items, scores, strict=True))


def true_score(items, theta):
    return sum(np.arange(max_score(item) + 1) @ chances(item, theta) for item in items)


def raw_variance(items, theta):
    squares = sum(np.arange(max_score(item) + 1) ** 2 @ chances(item, theta) for item in items)
    return squares - sum(true_score([item], theta) ** 2 for item in items)


def information(items, theta):
    def of(item):
        slopes = derivative(lambda t: chances(item, t), theta)
        return (slopes**2 / chances(item, theta)).sum(axis=0)

    return sum(map(of, items))


def argmax(function, bounds=(-6, 6), points=2401):
    """Scan finely, solve for the top of every peak, and compare with both ends."""
    grid = np.linspace(*bounds, points)
    slope = derivative(function, grid)
    peaks = np.flatnonzero((slope[:-1] > 0) & (slope[1:] <= 0))
    tops = [brentq(lambda t: derivative(function, t), *grid[i : i + 2], xtol=1e-13) for i in peaks]
    return max([*tops, *bounds], key=function)


def mle(items, scores, bounds=(-6, 6)):
    return argmax(lambda theta: log_likelihood(items, scores, theta), bounds)


def equate(items, reference, raw):
    """The theta, or None, and the reference score of a raw score. No upper asymptotes."""
    floor, reference_floor = (sum(item.get("c", 0) for item in test) for test in (items, reference))
    if raw == sum(map(max_score, items)):
        return None, sum(map(max_score, reference))
    if raw <= floor + 1e-9:
        return None, raw and raw * reference_floor / floor
    theta = brentq(lambda t: true_score(items, t) - raw, -300, 300, xtol=1e-13)
    return theta, true_score(reference, theta)


def mle_of_many(items, scores):
    """For a fixed form: the best of 6,001 nodes, then bisection on the numerical slope."""
    grid, each = np.linspace(-6, 6, 6001), np.arange(len(scores))
    pairs = list(zip(items, scores.T, strict=True))
    best = grid[sum(np.log(chances(item, grid))[u] for item, u in pairs).argmax(axis=1)]
    low, high = np.maximum(best - 0.002, -6), np.minimum(best + 0.002, 6)
    for _ in range(32):
        middle = (low + high) / 2
        slope = derivative(lambda t: sum(np.log(chances(i, t)[u, each]) for i, u in pairs), middle)
        low, high = np.where(slope > 0, middle, low), np.where(slope > 0, high, middle)
    return low
