"""Synthetic examinations for tests."""

import json
import shutil

import numpy as np

from scoring_service import demo_tables, load_program
from tests.support.programs import draw_items, write_csv, write_program

LEVELS = '[[levels]]\nname = "Fail"\n[[levels]]\nname = "Pass"\nfrom = {}\n'
ESSAY = '{name = "essay", title = "Essay", lowest = 0, highest = 6, round_to = 0.5, weight = 0}'
PROGRAMS = '{program = "words", least = 300}, {program = "sums", weight = 2}'


def write_section(folder, length=6, ends=(200, 800), step=10, rules="", prefix=None):
    """A fixed form with a conversion table. Its items' ids begin with its own first letter."""
    rng = np.random.default_rng(list(folder.name.encode()))
    pool = draw_items(rng, length, prefix=prefix or folder.name[0].upper())
    for item in pool:
        item["key"] = "ABCD"[rng.integers(4)]
    reference = draw_items(rng, length, prefix="Z")
    scale = np.linspace(*ends, length + 1).round(2)
    return write_program(
        folder, pool, reference, scale=scale, rules=f"{rules}[scale]\nround_to = {step}\n"
    )


def write_examination(tables, sections=f"{PROGRAMS}, {ESSAY}", rules=None, name="entry"):
    """With the sections `words` and `sums` beside it, unless they are there already."""
    for section in ("words", "sums"):
        if not (tables / section).exists():
            write_section(tables / section)
    (tables / name).mkdir(exist_ok=True)
    rules = LEVELS.format(1500) if rules is None else rules
    text = f'title = "Entry Examination"\nsections = [{sections}]\n{rules}'
    (tables / name / "program.toml").write_text(text, encoding="utf-8")
    return tables / name


def from_elsewhere(tables, sections, rules="", scale=None):
    """An examination whose sections, a, b and so on, are all scored elsewhere."""
    listed = ", ".join(f'{{name = "{"abcdef"[at]}", {keys}}}' for at, keys in enumerate(sections))
    folder = write_examination(tables, listed, rules)
    if scale:
        write_csv(folder / "scale.csv", [{"raw": raw, "scaled": to} for raw, to in scale])
    return load_program(folder)


def with_scores(*scores):
    given = {name: {"scaled": score} for name, score in zip("abcdef", scores, strict=False)}
    return {"id": "t-1", "sections": given}


def sitting(words=4, sums=5, essay=4.5, **fields):
    """A record with so many of the first items right. None is a section not taken."""
    sections = {
        name: {
            "responses": [
                {"item": f"{name[0].upper()}{n}", "score": int(n < right)} for n in range(6)
            ]
        }
        for name, right in [("words", words), ("sums", sums)]
        if right is not None
    }
    sections |= {} if essay is None else {"essay": {"scaled": essay}}
    return {"program": "entry", "id": "t-1", "sections": sections} | fields


def with_demo_examination(tables, report=""):
    """Copies the demo `admission` and its sections, and returns its sample record."""
    for name in ("admission", "verbal", "quantitative", "analytical"):
        shutil.copytree(demo_tables() / name, tables / name)
    with (tables / "admission/program.toml").open("a", encoding="utf-8") as file:
        file.write(report)
    return json.loads((tables / "admission/examples/record.json").read_text())
