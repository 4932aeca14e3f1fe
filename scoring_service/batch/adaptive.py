"""Jobs for the adaptive engine: simulate records, and replay them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import orjson

from scoring_service.batch.checking import Failure, checked, on_sound
from scoring_service.cat.replay import Replay, replay_in_any_version
from scoring_service.cat.simulation import (
    abilities,
    items_of_earlier_attempts,
    pretest_scores,
    simulee_seeds,
)
from scoring_service.engine.engine import Simulated, engine_of, instance_seeds
from scoring_service.engine.stopping import Stop
from scoring_service.formats.records.entries import Entry, Reading
from scoring_service.programs import Program


@dataclass(frozen=True)
class Simulating:
    program: Program
    seed: int
    mean: float
    sd: float
    earlier_attempts: int = 0

    def __call__(self, numbers: Sequence[int]) -> tuple[bytes, int, int]:
        """These consecutive simulees' records as JSON Lines; their count; how many ran out."""
        program, seeds = self.program, simulee_seeds(self.seed, numbers[0], len(numbers))
        thetas = abilities(seeds, self.mean, self.sd)
        seen = items_of_earlier_attempts(program, seeds, thetas, self.earlier_attempts)
        tests = engine_of(program).simulate(seeds, thetas, seen)
        records = (
            {
                "program": program.id,
                "id": f"simulee-{number + 1}",
                "seed": seed,
                **(
                    {"exclude": [program.items[at].id for at in excluded if at >= 0]}
                    if excluded
                    else {}
                ),
                "responses": responses,
                "meta": {"true_theta": theta},
            }
            for number, seed, excluded, responses, theta in zip(
                numbers,
                seeds.tolist(),
                seen.tolist(),
                _responses_of(program, tests),
                tests.true_theta.tolist(),
                strict=True,
            )
        )
        lines = b"".join(
            orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records
        )
        return lines, len(numbers), int(np.count_nonzero(tests.stops == Stop.POOL_EXHAUSTED))


def _responses_of(program: Program, tests: Simulated) -> Iterator[list[dict[str, Any]]]:
    """Each test's, as a record has them."""
    pool, is_given = program.pool, tests.items >= 0
    indices = pool.first_response[tests.items] + tests.scores
    written = {
        index: {"item": program.items[pool.item_of[index]].id, "score": int(pool.score_of[index])}
        for index in np.unique(indices[is_given]).tolist()
    }
    scores_on_pretest = pretest_scores(program, tests)
    for test, length in enumerate(is_given.sum(axis=1).tolist()):
        responses = [written[index] for index in indices[test, :length].tolist()]
        if program.models:
            places = np.flatnonzero(program.is_model[tests.items[test]])
            seeds = instance_seeds(tests.seeds[test : test + 1], places + 1)
            for place, seed in zip(places.tolist(), seeds.tolist(), strict=True):
                responses[place] = responses[place] | {"seed": seed}
        if program.cat.pretest_items:
            _insert_pretest(program, tests, test, scores_on_pretest[test].tolist(), responses)
        yield responses


def _insert_pretest(
    program: Program,
    tests: Simulated,
    test: int,
    scores: list[int],
    responses: list[dict[str, Any]],
) -> None:
    items, steps = tests.pretest_items[test].tolist(), tests.pretest_steps[test].tolist()
    for turn, (item, step, score) in enumerate(zip(items, steps, scores, strict=True)):
        if item < 0:
            break
        response = {"item": program.items[item].id, "score": score}
        if item in program.models:
            response["seed"] = instance_seeds(tests.seeds[test : test + 1], step).item()
        responses.insert(step - 1 + turn, response)


@dataclass(frozen=True)
class Replaying:
    reading: Reading
    trace: bool

    def __call__(self, entries: Sequence[Entry]) -> list[Replay | Failure]:
        work = partial(replay_in_any_version, catalog=self.reading.programs, trace=self.trace)
        return on_sound(work, checked(entries, self.reading, finished=False))
