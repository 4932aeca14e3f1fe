"""Small synthetic multistage programs."""

import numpy as np

from scoring_service import load_program
from tests.support.programs import draw_items, record_of, write_csv, write_program

STAGES = {"start": 1, "easy": 2, "hard": 2, "low": 3, "middle": 3, "high": 3}
BY_RAW = (
    "from_module,to_module,raw_from,raw_to\nstart,easy,,1\nstart,hard,2,\n"
    "easy,low,,2\neasy,middle,3,\nhard,middle,,4\nhard,high,5,\n"
)
BY_THETA = (
    "from_module,to_module,theta_above,theta_up_to\nstart,easy,,0\nstart,hard,0,\n"
    "easy,low,,-0.5\neasy,middle,-0.5,\nhard,middle,,0.5\nhard,high,0.5,\n"
)


def modules_of(models=("3pl",), seed=0):
    """Three items for each module, by its name."""
    rng = np.random.default_rng(seed)
    return {name: draw_items(rng, 3, models, prefix=name) for name in STAGES}


def write_panel(folder, modules, routes=BY_RAW):
    rows = [
        {"item": item["item"], "module": name, "stage": STAGES[name]}
        for name, items in modules.items()
        for item in items
    ]
    write_csv(folder / "modules.csv", rows)
    (folder / "routes.csv").write_text(routes)


def multistage(folder, modules, routes=BY_RAW, cat="", rules="", length=9):
    pool = list({item["item"]: item for items in modules.values() for item in items}.values())
    reference = draw_items(np.random.default_rng(1), 20, prefix="R")
    rules += f'\n[cat]\nselection = "multistage"\n{cat}'
    write_panel(write_program(folder, pool, reference, length=length, rules=rules), modules, routes)
    return load_program(folder)


def on_path(modules, path, scores, **fields):
    """A record of the first so many items of these modules."""
    items = [item for name in path.split() for item in modules[name]]
    return record_of(items[: len(scores)], scores, **fields)
