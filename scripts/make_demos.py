"""Write the synthetic demo programs in tables/. Every number comes from a fixed seed.

python scripts/make_demos.py
"""

import csv
import json
import os
import shutil
import subprocess
import sys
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


# Stocking's Table 1: length, pool elements, reference length, constraints, exposure cap. The
# last is the pool of Bejar et al., who give its size, its length and its 0 to 60 scale.
TABLE_1 = {
    "verbal": ("Verbal Reasoning", 30, 381, 76, 38, 0.20),
    "quantitative": ("Quantitative Reasoning", 28, 348, 60, 27, 0.20),
    "analytical": ("Analytical Reasoning", 35, 512, 50, 43, 0.20),
    "mathematics": ("Mathematics", 24, 287, 40, 30, 0.20),
    "reading": ("Reading", 31, 443, 40, 27, 0.25),
    "writing": ("Writing", 30, 373, 40, 34, 0.20),
    "bejar": ("Quantitative Reasoning, for the item-model study", 28, 408, 60, 27, 0.20),
}
# Her paper says that the tests use sets, blocks and overlap groups, but not which uses
# which, so these layouts are ours: each type's items in a test, and if it is in sets, the
# sets in a test with the fewest and the most items of each.
TYPES = {
    "verbal": {"analogy": 7, "antonym": 9, "completion": 6, "passage": (8, 3, 2, 3)},
    "quantitative": {"comparison": 14, "problem": 10, "chart": (4, 2, 2, 2)},
    "bejar": {"comparison": 14, "problem": 10, "chart": (4, 2, 2, 2)},
    "analytical": {"argument": 9, "puzzle": (26, 6, 4, 5)},
    "mathematics": {"concept": 8, "procedure": 8, "application": 8},
    "reading": {"statement": 15, "passage": (16, 4, 3, 5)},
    "writing": {"usage": 17, "correction": 13},
}
IN_BLOCKS = ("writing",)  # Each type's items share their directions.
LEVELS = """
[scale]
round_to = 10

[[levels]]
name = "Pass"
from = 500
"""


def constraint(name, where, low, high, weight=1, counts="items"):
    return {
        "constraint": name,
        "counts": counts,
        "where": where,
        "min": low,
        "max": high,
        "weight": weight,
    }


def stocking_program(name, seed):
    title, length, n_elements, n_reference, n_constraints, cap = TABLE_1[name]
    rng, folder = np.random.default_rng([1994, seed]), TABLES / name
    source = "Bejar et al. (2002)" if name == "bejar" else "Table 1 in Stocking (1994)"
    kinds, stimuli, constraints = [], [], []
    singles = {kind: count for kind, count in TYPES[name].items() if isinstance(count, int)}
    for kind, shape in TYPES[name].items():
        count = singles.get(kind) or shape[0]
        constraints.append(constraint(kind, f"type={kind}", count, count, weight=2))
        if kind not in singles:
            _, n_sets, fewest, most = shape
            for n in range(round(n_elements * count / length / (most + 2))):
                stimuli.append({"stimulus": f"S{n + 1:02}", "field": ["arts", "science"][n % 2]})
                kinds += [(kind, stimuli[-1]["stimulus"])] * (most + 1)
            constraints.append(constraint("sets", "", n_sets, n_sets, 2, "stimuli"))
            constraints.append(constraint("set size", "", fewest, most, 2, "items_per_stimulus"))
            for field in ("arts", "science"):
                low, high = n_sets // 2, (n_sets + 1) // 2
                constraints.append(
                    constraint(f"{field} sets", f"field={field}", low, high, 1, "stimuli")
                )
    shares = np.array(list(singles.values())) / sum(singles.values())
    kinds += [
        (k, "") for k in rng.choice(list(singles), n_elements - len(stimuli) - len(kinds), p=shares)
    ]

    pool = draw_items(rng, name[0].upper(), len(kinds))
    for item, (kind, stimulus) in zip(pool, kinds, strict=True):
        item |= {"key": rng.choice(list("ABCDE")), "options": 5, "type": kind, "stimulus": stimulus}
        item |= {"block": kind if name in IN_BLOCKS else "", "overlap": ""}
        item |= {"skill": rng.integers(1, 4), "topic": rng.integers(1, 9)}
        item |= {"setting": rng.integers(1, 7), "theme": rng.integers(1, 16)}
    discrete = rng.permutation([at for at, (_, stimulus) in enumerate(kinds) if not stimulus])
    for n, at in enumerate(discrete[: len(discrete) // 12 * 3]):
        pool[at]["overlap"] = f"G{n // 3 + 1:02}"

    further = [
        constraint(
            f"{kind} {skill}",
            f"type={kind} & skill={skill}",
            count // 3 - (count > 8),
            count // 3 + 2,
        )
        for kind, count in singles.items()
        for skill in (1, 2, 3)
    ]
    for column, values in [
        ("topic", range(1, 9)),
        ("key", "ABCDE"),
        ("setting", range(1, 7)),
        ("theme", range(1, 16)),
    ]:
        mean = length / len(values)
        low, high = int(mean * 0.6) * (mean > 2.5), int(mean * 1.5) + 2
        further += [
            constraint(f"{column} {value}", f"{column}={value}", low, high) for value in values
        ]
    write_csv(folder / "constraints.csv", (constraints + further)[:n_constraints])
    if stimuli:
        write_csv(folder / "stimuli.csv", stimuli)
    write_csv(folder / "pool.csv", pool)
    write_csv(folder / "reference.csv", draw_reference(rng, n_reference))
    write_scale(folder, n_reference, chance=n_reference // 7)
    (folder / "program.toml").write_text(
        f"# Synthetic. Only its sizes are those of {source}.\n"
        f'title = "{title} (synthetic)"\nscaling_constant = {D}\nlength = {length}\n'
        f"{LEVELS}\n[cat]\nmax_exposure = {cap}\n"
    )
    run("tables", "calibrate", "--program", name)
    shutil.rmtree(TABLES / name / "versions")  # Nothing was issued under the uncalibrated one.


def draw_reference(rng, count):
    return [item | {"options": 5} for item in draw_items(rng, "Y", count)]


def run(*arguments):
    command = [sys.executable, "-m", "scoring_service", *arguments]
    settings = os.environ | {"SCORING_TABLES": str(TABLES)}
    return subprocess.run(
        list(map(str, command)), check=True, env=settings, stdout=subprocess.PIPE
    ).stdout


def demo():
    rng, folder = np.random.default_rng(1994), TABLES / "demo"
    pool, topics = draw_items(rng, "V", 300), ["vocabulary", "sentences", "reading"]
    for item in pool:
        item |= {"key": rng.choice(list("ABCDE")), "options": 5, "topic": rng.choice(topics)}
    write_csv(folder / "pool.csv", pool)
    write_csv(folder / "reference.csv", draw_reference(rng, 60))
    write_scale(folder, 60, chance=8)
    write_csv(
        folder / "constraints.csv", [constraint(one, f"topic={one}", 9, 11) for one in topics]
    )

    lines = run("simulate", "--program", "demo", "--records", 20, "--seed", 1).splitlines()
    lines.sort(key=lambda line: abs(json.loads(line)["meta"]["true_theta"] - 0.5))
    records = [
        {"program": "demo", "id": f"sample-{n}", "taken_on": "2026-11-03"}
        | {"candidate": {"id": f"S-{n:04}", "name": f"Sample Candidate {n}"}}
        | {key: json.loads(line)[key] for key in ("seed", "responses")}
        for n, line in enumerate(lines, 1)
    ]
    (folder / "examples").mkdir(exist_ok=True)
    (folder / "examples/record.json").write_text(json.dumps(records[0]) + "\n")
    (folder / "examples/records.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))


def practice():
    """Attenuates the parents' parameters in place. The models are not made here."""
    rng, folder = np.random.default_rng(2002), TABLES / "practice"
    write_csv(folder / "reference.csv", draw_items(rng, "Z", 40))
    write_scale(folder, 40, chance=5)
    pool = [folder / "pool.csv", "-o", folder / "pool.csv"]
    run("items", "attenuate", *pool, "--covariance", "medium", "--scaling-constant", D)


# Each content area's least and greatest share of a licensure test, in percent.
AREAS = {
    "management": (15, 21),
    "safety": (10, 16),
    "promotion": (6, 12),
    "psychosocial": (6, 12),
    "comfort": (6, 12),
    "pharmacology": (13, 19),
    "risk": (9, 15),
    "adaptation": (11, 17),
}


def licensure():
    """Rasch items around the cut, of which 60 are on pretest. The rules are not written here."""
    rng, folder = np.random.default_rng(1960), TABLES / "licensure"
    middles = np.array([sum(bounds) for bounds in AREAS.values()])
    areas = rng.choice(list(AREAS), 760, p=middles / middles.sum())
    pool = [
        {"item": f"L{n + 1:03}", "b": f"{rng.normal(0, 1):.3f}", "area": area, "overlap": ""}
        | {"status": "operational"}
        for n, area in enumerate(areas)
    ]
    for at in rng.choice(len(pool), 60, replace=False):
        pool[at] |= {"b": "", "status": "pretest"}
    for n, at in enumerate(rng.choice(len(pool), 80, replace=False)):
        pool[at]["overlap"] = f"G{n // 2 + 1:02}"
    write_csv(folder / "pool.csv", pool)
    write_csv(
        folder / "constraints.csv",
        [
            constraint(area, f"area={area}", f"{low}%", f"{high}%")
            for area, (low, high) in AREAS.items()
        ],
    )


def shadow():
    """A tight blueprint with a rule of every kind. Its program.toml is not written here."""
    rng, folder = np.random.default_rng(1998), TABLES / "shadow"
    pool = draw_items(rng, "S", 200)
    strands, formats = ["earth", "life", "physical"], ["choice", "matching", "entry"]
    for n, item in enumerate(pool):
        in_passage = n < 48
        item |= {"grade": 3 + (n // 4 if in_passage else n) % 3, "strand": rng.choice(strands)}
        item |= {"format": rng.choice(formats, p=[0.6, 0.2, 0.2]), "depth": rng.integers(1, 4)}
        item |= {"stimulus": f"P{n // 4 + 1:02}" if in_passage else ""}
        item |= {"overlap": f"G{n // 2 - 29:02}" if 60 <= n < 90 else ""}
    write_csv(folder / "pool.csv", pool)
    write_csv(
        folder / "constraints.csv",
        [
            *(constraint(f"grade {grade}", f"grade={grade}", 6, 7) for grade in (3, 4, 5)),
            *(constraint(strand, f"strand={strand}", 6, 7) for strand in strands),
            constraint("choice", "format=choice", 12, 12),
            constraint("matching", "format=matching", 3, 5),
            constraint("deep", "depth=3", 6, ""),
            constraint("deep entry", "depth>=2 & format=entry", 3, ""),
            constraint("passages", "", 2, 2, counts="stimuli"),
            constraint("passage size", "", 3, 4, counts="items_per_stimulus"),
            constraint("two-part task", "item=S100|S103", "", "", counts="all_items_or_none"),
        ],
    )
    run("tables", "calibrate", "--program", "shadow")
    shutil.rmtree(folder / "versions")  # Nothing was issued under the uncalibrated one.


# Each module's stage, and the mean difficulty of its 12 items.
MODULES = {
    "Start": (1, 0.0),
    "Easier": (2, -0.9),
    "Harder": (2, 0.9),
    "Lower": (3, -1.2),
    "Middle": (3, 0.0),
    "Upper": (3, 1.2),
}
ROUTES = [
    ("Start", "Easier", "", 7),
    ("Start", "Harder", 8, ""),
    ("Easier", "Lower", "", 13),
    ("Easier", "Middle", 14, ""),
    ("Harder", "Middle", "", 15),
    ("Harder", "Upper", 16, ""),
]


def multistage():
    """A 1-2-3 panel that routes by raw score. The rules are not written here."""
    rng, folder = np.random.default_rng(1971), TABLES / "multistage"
    pool, modules = [], []
    for name, (stage, center) in MODULES.items():
        items = draw_items(rng, name[0], 12, center, spread=0.9 if stage == 1 else 0.5)
        pool += [item | {"key": rng.choice(list("ABCDE")), "options": 5} for item in items]
        modules += [{"item": item["item"], "module": name, "stage": stage} for item in items]
    columns = "from_module", "to_module", "raw_from", "raw_to"
    write_csv(folder / "pool.csv", pool)
    write_csv(folder / "modules.csv", modules)
    write_csv(folder / "routes.csv", [dict(zip(columns, row, strict=True)) for row in ROUTES])
    write_csv(folder / "reference.csv", draw_reference(rng, 40))
    write_scale(folder, 40, chance=5)


if __name__ == "__main__":
    multistage()
    demo()
    licensure()
    practice()
    shadow()
    for number, program in enumerate(TABLE_1):
        stocking_program(program, number)
