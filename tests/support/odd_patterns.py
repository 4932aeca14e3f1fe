"""Odd response patterns, and a brute-force check that the MLE is their global maximum."""

import numpy as np

from scoring_service import score_arrays
from tests.support import slow
from tests.support.programs import draw_items, make_program

KINDS = {
    "ordinary": {"models": ["3pl"]},
    "steep": {"models": ["3pl"], "slopes": (0.5, 6)},
    "equally steep": {"models": ["3pl", "2pl"], "slopes": (2.5, 2.5)},
    "4pl": {"models": ["4pl"], "slopes": (1.5, 3)},
    "mixed": {"models": ["3pl", "4pl", "3pl", "gpcm", "grm"], "slopes": (0.3, 6)},
}
GRID = np.linspace(-6, 6, 6001)


def shortfalls(folder, kind, count, seed):
    """How far below the best of 6,001 nodes each MLE's log-likelihood is, and its peaks."""
    rng = np.random.default_rng(seed)
    pool = draw_items(rng, 120, **KINDS[kind])
    program = make_program(folder, pool, pool[:20], length=[2, 40])
    most = np.array([slow.max_score(item) for item in pool])
    items = rng.random((count, len(pool))).argsort(axis=1)[:, :40]
    scores = rng.binomial(most[items], rng.random((count, 1)))
    lengths = np.exp(rng.uniform(np.log(2), np.log(41), (count, 1))).astype(int)
    items[np.arange(40) >= lengths] = -1

    theta = score_arrays(program, items, scores)["mle_theta"]

    ours = np.zeros(count)
    for index, item in enumerate(pool):
        rows, places = np.nonzero(items == index)
        ours[rows] += np.log(
            slow.chances(item, theta[rows])[scores[rows, places], range(len(rows))]
        )
    table = np.log(np.concatenate([slow.chances(item, GRID) for item in pool]))
    first = np.cumsum(most + 1) - most - 1
    best, n_peaks = np.empty(count), np.empty(count, dtype=int)
    for start in range(0, count, 500):
        part = slice(start, start + 500)
        rows, places = np.nonzero(items[part] >= 0)
        chosen = np.zeros((len(items[part]), len(table)))
        chosen[rows, first[items[part][rows, places]] + scores[part][rows, places]] = 1
        curves = chosen @ table
        best[part] = curves.max(axis=1)
        rising = np.diff(curves[:, ::10], prepend=-np.inf, append=-np.inf) > 1e-9
        n_peaks[part] = (rising[:, :-1] > rising[:, 1:]).sum(axis=1)
    return best - ours, n_peaks
