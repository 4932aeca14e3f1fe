"""What a candidate gains by quitting, under each rule for unfinished tests."""

import shutil

import numpy as np

from scoring_service import demo_tables, load_program, score_arrays
from scoring_service.cat.simulation import try_out


def gains_from_quitting(folder, method, rule, count):
    """On the demo, against finishing the same test.

    A strategy is to quit after some number of items, given how many of them were right:
    candidates can often tell. `best_mean_gain` is that of the best strategy that at least
    30 could follow, and `share_gaining` is over all candidates and places to quit.
    """
    shutil.copytree(demo_tables() / "demo", folder)
    with (folder / "program.toml").open("a") as file:
        file.write(f'[scoring]\nmethod = "{method}"\nunfinished = "{rule}"')
    program = load_program(folder)
    tests = try_out(program, 1, 0, count).tests
    scaled = [
        score_arrays(program, tests.items[:, :length], tests.scores[:, :length])["reported_scaled"]
        for length in range(1, 31)
    ]
    gains, right = np.array(scaled[:-1]) - scaled[-1], tests.scores.cumsum(axis=1).T
    strategies = [gain[n == k] for gain, n in zip(gains, right, strict=False) for k in np.unique(n)]
    best = max(gain.mean() for gain in strategies if len(gain) >= 30)
    return {"best_mean_gain": best, "share_gaining": (gains > 0).mean()}
