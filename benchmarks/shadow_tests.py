"""Shadow tests, beside a plain integer program at each step. Times are processor time for a step."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from benchmarks.timing import row
from benchmarks.workloads import D, draw_items
from scoring_service import Program, load_program
from scoring_service.cat.simulation import try_out
from scoring_service.engine.engine import Simulated, engine_of
from scoring_service.engine.selection.information import information_of, nearest_row
from scoring_service.formats.parameters import import_parameters
from scoring_service.formats.parameters.imported import Choices, Imported
from scoring_service.formats.parameters.starter import write_starter
from scoring_service.records.history import history_of

CAT_POOLS = Path(__file__).resolve().parents[2] / "shared/data/cat_pools"
OUR_TESTS, PLAIN_TESTS, ROUNDS = 100, 4, 3  # tests in each round
SCIENCE_GOAL = 20


def shadow(folder: Path, seed: int) -> None:
    pools = {"synthetic": (_synthetic(seed), None)}
    if CAT_POOLS.exists():
        pools["TestDesign's science"] = _science(), SCIENCE_GOAL
    for number, (name, (imported, goal)) in enumerate(pools.items()):
        write_starter(folder / str(number), imported, name, None, None)
        program = load_program(folder / str(number))
        try_out(program, seed, 0, 1)
        ours = plain = same = 0.0
        for turn in range(ROUNDS):
            began = time.process_time()
            tests = try_out(program, seed, turn * OUR_TESTS, OUR_TESTS).tests
            ours += (time.process_time() - began) / tests.items.size
            seconds, share = _plainly(program, tests)
            plain, same = plain + seconds, same + share
        about = f"{name}: 30 items, pool 1,000, 30 constraints"
        job = "a step of a shadow test; `scipy.optimize.milp`"
        row(job, about, ours / ROUNDS, plain / ROUNDS, goal, same / ROUNDS)


def _plainly(program: Program, tests: Simulated) -> tuple[float, float]:
    """The seconds for a step, and the share of steps at which the plain program gives our item.

    It is handed our estimates, the items' information and the finished matrix, none of them timed.
    """
    items, scores = tests.items[:PLAIN_TESTS], tests.scores[:PLAIN_TESTS]
    recorded = history_of(program, items, scores, tests.seeds[:PLAIN_TESTS]).tests
    thetas = engine_of(program).retrace(recorded).decisions["theta"]
    table, rules = information_of(program), program.blueprint.constraints
    members = csr_array(np.array([rule.members for rule in rules], float))
    blueprint = LinearConstraint(members, [r.low for r in rules], [r.high for r in rules])
    seconds, n_same = 0.0, 0
    for (test, step), item in np.ndenumerate(items):
        information = table.table[nearest_row(table, thetas[test, step])]
        is_given = np.isin(np.arange(len(information)), items[test, :step])
        began = time.process_time()
        best = milp(-information, integrality=1, bounds=Bounds(is_given, 1), constraints=blueprint)
        n_same += item == np.argmax(information * ((best.x > 0.5) & ~is_given))
        seconds += time.process_time() - began
    return seconds / items.size, n_same / items.size


def _science() -> Imported:
    """With the length and its 30 counts, which are the first rows, and without the other rules."""
    pool, attributes, constraints = (
        CAT_POOLS / f"{name}_science_1000.csv" for name in ("itempool", "itemattrib", "constraints")
    )
    choices = Choices(item_attributes=attributes, constraints=constraints)
    imported = import_parameters(pool, "testdesign", choices)
    counts = imported.files["constraints.csv"][:31]
    return replace(imported, files={"constraints.csv": counts}, order_by=None)


def _synthetic(seed: int) -> Imported:
    """Three attributes that cross, with a count for each of their 3, 17 and 10 values."""
    rng, sizes = np.random.default_rng(seed), {"level": 3, "objective": 17, "format": 10}
    pool = [
        {"item": f"I{n}", "a": a, "b": b, "c": c}
        | {column: rng.integers(size) for column, size in sizes.items()}
        for n, (a, b, c) in enumerate(draw_items(rng, 1000).T)
    ]
    counts = [{"constraint": "length", "where": "", "min": 30, "max": 30}] + [
        {"constraint": f"{column} {value}", "where": f"{column}={value}"}
        | {"min": 30 // size, "max": -(-30 // size)}
        for column, size in sizes.items()
        for value in range(size)
    ]
    return Imported(pool, D, "", {"constraints.csv": counts}, length=30)
