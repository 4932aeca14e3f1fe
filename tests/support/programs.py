"""Synthetic programs and records for tests."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from scoring_service import load_program

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def published(name):
    """A file of real data, read in place. The test is skipped where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"the published data set {name} is not beside this checkout")
    return DATA / name


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def three_pl(*triples, prefix="I"):
    return [
        {"item": f"{prefix}{n}", "model": "3pl", "a": a, "b": b, "c": c, "D": 1.7}
        for n, (a, b, c) in enumerate(triples)
    ]


EXAMPLE_POOL = three_pl(
    (1, -1, 0.2), (1.2, -0.5, 0.25), (0.8, 0, 0.2), (1.5, 0.5, 0.15), (1.1, 1, 0.25)
)
EXAMPLE_REFERENCE = three_pl(
    *[(1, b, 0.25) for b in (-1.5, -1, -0.5, 0, 0, 0.5, 1, 1.5)], prefix="R"
)


def draw_items(rng, count, models=("3pl",), slopes=(0.4, 2.2), prefix="I"):
    items = []
    for n in range(count):
        model = models[n % len(models)]
        item = {"item": f"{prefix}{n}", "model": model, "D": 1.7}
        if model != "1pl":
            item["a"] = rng.uniform(*slopes)
        if model in ("gpcm", "grm"):
            steps = rng.normal(0, 1.2, rng.integers(1, 5))
            steps = np.sort(steps) if model == "grm" else steps
            item |= {f"b{k}": float(b) for k, b in enumerate(steps, 1)}
        else:
            item["b"] = rng.normal(0, 1.3)
        if model in ("3pl", "4pl"):
            item["c"] = rng.uniform(0.02, 0.35)
        if model == "4pl":
            item["d"] = rng.uniform(0.8, 0.99)
        items.append(item)
    return items


def write_csv(path, rows):
    columns = list(dict.fromkeys(key for row in rows for key in row if key != "D"))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def write_program(folder, pool, reference=None, *, length=None, rules="", scale=None, constant=1.7):
    folder.mkdir(parents=True, exist_ok=True)
    head = f'title = "Sample test"\nscaling_constant = {constant}\nlength = {length or len(pool)}\n'
    (folder / "program.toml").write_text(head + rules, encoding="utf-8")
    write_csv(folder / "pool.csv", pool)
    if reference:
        write_csv(folder / "reference.csv", reference)
    if scale is not None:
        write_csv(folder / "scale.csv", [{"raw": n, "scaled": s} for n, s in enumerate(scale)])
    return folder


def make_program(folder, *arguments, **options):
    return load_program(write_program(folder, *arguments, **options))


def record_of(items, scores, **fields):
    """A record of these items. A score may be a status instead."""
    responses = [
        {"item": item["item"], "status" if isinstance(score, str) else "score": score}
        for item, score in zip(items, np.asarray(scores, dtype=object).tolist(), strict=True)
    ]
    return {"id": "t-1", "responses": responses} | fields


def json_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def recipes():
    """Each program.toml in the documentation's recipes, by its heading."""
    text = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    return dict(re.findall(r"^## (.*?)\n.*?```toml\n(.*?)```", text, re.DOTALL | re.MULTILINE))


def from_recipe(name, folder, pool, **changes):
    """The recipe whose heading starts so, with other values for some keys."""
    (rules,) = [text for heading, text in recipes().items() if heading.startswith(name)]
    for key, value in changes.items():
        values = iter(value if isinstance(value, list) else [value])
        rules = re.sub(rf"(?m)^{key} = .*", lambda _, k=key, v=values: f"{k} = {next(v)}", rules)
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "pool.csv", pool)
    (folder / "program.toml").write_text(rules)
    return load_program(folder)


def copies(record, count):
    """The record so many times, each with an id of its own."""
    return [record | {"id": f"copy-{number}"} for number in range(count)]
