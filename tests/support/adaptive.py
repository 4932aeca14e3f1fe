"""Synthetic adaptive programs, and tests simulated on them."""

import numpy as np

from scoring_service import load_program
from scoring_service.batch.adaptive import Simulating
from scoring_service.cat.next_item import next_item
from scoring_service.cat.replay import replay
from scoring_service.cat.simulation import abilities, simulee_seeds
from scoring_service.engine.engine import engine_of
from scoring_service.records import check_record
from tests.support.programs import draw_items, parse_lines, record_of, write_program

ON_THETA = '[scoring]\nmethod = "mle"\n[scale]\nslope = 10\nintercept = 50\n'
HEADER = "constraint,counts,where,min,max,weight\n"


def adaptive(folder, pool, length, cat="", constraints=None, rules="", scoring=ON_THETA, **files):
    write_program(folder, pool, length=length, rules=f"{scoring}{rules}\n[cat]\n{cat}")
    for name, text in (
        files | ({"constraints": HEADER + constraints} if constraints else {})
    ).items():
        (folder / f"{name}.csv").write_text(text)
    return load_program(folder)


def pool_of(count, seed=0, models=("3pl",), **columns):
    """Each further column is a function of the item's number."""
    items = draw_items(np.random.default_rng(seed), count, models)
    return [item | {name: of(n) for name, of in columns.items()} for n, item in enumerate(items)]


def simulated(program, count=300):
    seeds = simulee_seeds(7, 0, count)
    return engine_of(program).simulate(seeds, abilities(seeds, 0, 1))


def values(program, row, column):
    return [program.items[at].cells.get(column) for at in row if at >= 0]


def checked(program, record):
    return check_record(record, {program.id: program}, program.id, finished=False)


def ask(program, items=(), scores=(), seed=1, **fields):
    return next_item(checked(program, record_of(items, scores, seed=seed, **fields)))


def simulated_records(program, count, earlier_attempts=0):
    job = Simulating(program, 7, 0, 1, earlier_attempts=earlier_attempts)
    return parse_lines(job(range(count))[0].decode())


def replays_of(program, records):
    return replay([checked(program, record) for record in records])


def ids_in(record):
    return [response["item"] for response in record["responses"]]
