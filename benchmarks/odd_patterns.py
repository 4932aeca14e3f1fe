"""Count the MLEs below a brute-force search's maximum, in 1.5 million odd patterns."""

import tempfile
from pathlib import Path

from tests.support.odd_patterns import KINDS, shortfalls

for kind in KINDS:
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            shortfall, peaks = shortfalls(Path(folder), kind, 100_000, seed)
        missed, several = (shortfall > 1e-9).sum(), (peaks > 1).mean()
        print(f"{kind}, seed {seed}: {missed} missed; {several:.0%} have several peaks", flush=True)
