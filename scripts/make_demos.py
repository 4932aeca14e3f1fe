"""Write the synthetic demo programs in tables/. Every number comes from a fixed seed.

python scripts/make_demos.py
"""

import csv
import json
from pathlib import Path

import numpy as np

TABLES = Path(__file__).resolve().parents[1] / "tables"
D = 1.7


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def draw_items(rng, prefix, count, center=0.0, spread=1.15, slope=0.95):
    """3PL items, spread as operational multiple-choice pools usually are."""
    a = rng.lognormal(np.log(slope), 0.3, count).clip(0.35, 2.2)
    b = rng.normal(center, spread, count).clip(-3, 3)
    c = rng.beta(6, 26, count)
    return [
        {"item": f"{prefix}{n + 1:03}", "a": f"{a[n]:.3f}", "b": f"{b[n]:.3f}", "c": f"{c[n]:.3f}"}
        for n in range(count)
    ]


def write_scale(folder, length, chance):
    """200 to 800, level below the chance score and a little steeper at the top."""
    share = ((np.arange(length + 1) - chance) / (length - chance)).clip(0)
    scaled = 200 + 600 * (1.25 * share - 0.75 * share**2 + 0.5 * share**3)
    rows = [{"raw": raw, "scaled": f"{value:.1f}"} for raw, value in enumerate(scaled)]
    write_csv(folder / "scale.csv", rows)


def demo():
    rng, folder = np.random.default_rng(1994), TABLES / "demo"
    pool = draw_items(rng, "V", 300)
    for item in pool:
        item |= {"key": rng.choice(list("ABCDE")), "options": 5}
        item["topic"] = rng.choice(["vocabulary", "sentences", "reading"])
    write_csv(folder / "pool.csv", pool)
    write_csv(folder / "reference.csv", [r | {"options": 5} for r in draw_items(rng, "R", 60)])
    write_scale(folder, 60, chance=8)

    a, b, c = (np.array([float(item[name]) for item in pool]) for name in "abc")
    grid = np.linspace(-4, 4, 81)[:, None]
    p = c + (1 - c) / (1 + np.exp(-D * a * (grid - b)))
    records = []
    for n, at in enumerate([46, *rng.integers(18, 64, 19)]):
        weight, responses, used = np.exp(-(grid[:, 0] ** 2) / 2), [], []
        for _ in range(30):
            k = weight.argmax()
            info = (a * (p[k] - c) / (1 - c)) ** 2 * (1 - p[k]) / p[k] * rng.uniform(0.3, 1, 300)
            info[used] = -1
            used.append(i := info.argmax())
            u = int(rng.random() < p[at, i])
            weight = weight * (p[:, i] if u else 1 - p[:, i])
            responses.append({"item": pool[i]["item"], "score": u})
        records.append(
            {
                "program": "demo",
                "id": f"sample-{n + 1}",
                "taken_on": "2026-11-03",
                "candidate": {"id": f"S-{n + 1:04}", "name": f"Sample Candidate {n + 1}"},
                "responses": responses,
            }
        )
    (folder / "examples").mkdir(exist_ok=True)
    (folder / "examples/record.json").write_text(json.dumps(records[0]) + "\n")
    (folder / "examples/records.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))


if __name__ == "__main__":
    demo()
