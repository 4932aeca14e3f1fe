"""The interim estimate by the program's own method, and what selection and stopping make of it."""

import numpy as np
import pytest

from scoring_service import ProgramError, score
from scoring_service.engine.stopping import Stop
from scoring_service.programs.rules import METHODS
from tests.support import slow
from tests.support.adaptive import adaptive, ask, pool_of, replays_of, simulated, simulated_records
from tests.support.programs import make_program, record_of

GRID = np.linspace(-5, 5, 1001)
LINE = "[scale]\nslope = 10\nintercept = 50\n"


def posterior_on(grid, items, scores):
    weights = np.exp(slow.log_likelihood(items, scores, grid) - grid**2 / 2)
    return weights / weights.sum()


def posterior_sd(grid, items, scores):
    return np.sqrt(np.cov(grid, aweights=posterior_on(grid, items, scores), ddof=0))


@pytest.mark.parametrize("method", METHODS)
def test_the_interim_estimate_is_the_score_of_the_test_so_far(tmp_path, method):
    pool, rng = pool_of(12, options=lambda n: 4), np.random.default_rng(3)
    rules = f'[scoring]\nmethod = "{method}"\nunfinished = "as_answered"\ntheta_bounds = [-3, 4]\n'
    rules += 'se_items = "answered"\n' * (method == "wle")
    rules += "[scoring.prior]\nmean = 0.4\nsd = 1.3\n"
    rules += "points = 9\nrange = [-4, 4]\n" * method.startswith("eap")
    program = make_program(
        tmp_path, pool, pool, length=9, rules=f'{rules}[cat]\ninterim = "{method}"'
    )

    for length in [*range(1, 13)] * 3:
        items = [pool[at] for at in rng.permutation(12)[:length]]
        scores = [[1, 1, 1, 0, "omitted"][at] for at in rng.integers(5, size=length)]
        answer = ask(program, items, scores)
        if length > 9:  # Too long to score, but it must not overrun the engine's arrays.
            assert answer.reason == "length"
            continue
        own = score(program, record_of(items, scores)).scores[method]
        bound = {"below_chance": -3, "perfect": 4}.get(own.status)
        expected = own.theta if bound is None else bound, 7 if own.se is None else own.se
        assert (answer.theta, answer.se) == pytest.approx(expected, rel=1e-9)


def test_a_test_stops_by_the_error_on_the_programs_own_grid(tmp_path):
    pool, grid = pool_of(60, models=["grm"]), np.linspace(-4, 4, 11)
    scoring = f'[scoring]\nmethod = "eap"\n[scoring.prior]\npoints = 11\nrange = [-4, 4]\n{LINE}'
    program = adaptive(
        tmp_path, pool, [2, 12], 'interim = "eap"\nstop_at_se = 0.3', scoring=scoring
    )
    tests, n_unlike_the_fine_grid = simulated(program, 30), 0

    for row, scores in zip(tests.items, tests.scores, strict=True):
        given = [pool[at] for at in row if at >= 0]
        errors = [posterior_sd(grid, given[:n], scores[:n]) for n in range(2, len(given) + 1)]
        assert min(errors[:-1], default=1) > 0.3 and (errors[-1] <= 0.3 or len(given) == 12)
        n_unlike_the_fine_grid += (
            posterior_sd(GRID, given, scores[: len(given)]) > 0.3 >= errors[-1]
        )
    assert n_unlike_the_fine_grid > 5


def test_each_item_is_the_most_informative_at_the_mle(tmp_path):
    pool, given, scores = pool_of(30), [], []
    program = adaptive(tmp_path, pool, 8, 'interim = "mle"')

    for score_on_it in (1, 0, 0, 1, 1, 0):
        theta = np.clip(slow.mle(given, scores), -5, 5) if given else 0
        left = [item for item in pool if item not in given]
        best = max(left, key=lambda item, t=theta: slow.information([item], round(t * 20) / 20))

        assert ask(program, given, scores).item == best["item"]
        given, scores = [*given, best], [*scores, score_on_it]


def test_each_item_has_the_most_posterior_weighted_information(tmp_path):
    pool, given, scores = pool_of(40, models=["grm", "3pl"], a=lambda n: 1 + n / 15), [], []
    weighted = adaptive(tmp_path / "w", pool, 8, 'criterion = "posterior_weighted_information"')
    plain, n_unlike = adaptive(tmp_path / "p", pool, 8), 0
    curves = {item["item"]: slow.information([item], GRID) for item in pool}

    for score_on_it in (1, 0, 1, 1, 0, 1, 0):
        posterior = posterior_on(GRID, given, scores)
        left = [item for item in pool if item not in given]
        best = max(left, key=lambda item, p=posterior: p @ curves[item["item"]])

        assert ask(weighted, given, scores).item == best["item"]
        n_unlike += ask(plain, given, scores).item != best["item"]
        given, scores = [*given, best], [*scores, score_on_it]
    assert n_unlike


def test_a_test_stops_once_its_error_no_longer_falls(tmp_path):
    pool = pool_of(40, models=["grm"])
    cat = 'stop_at_se_change = 0.015\ncriterion = "posterior_weighted_information"'
    program = adaptive(tmp_path, pool, [3, 8], cat)
    tests = simulated(program, 40)

    for row, scores, stop in zip(tests.items, tests.scores, tests.stops, strict=True):
        given = [pool[at] for at in row if at >= 0]
        errors = [posterior_sd(GRID, given[:n], scores[:n]) for n in range(2, len(given) + 1)]
        *earlier, last = np.abs(np.diff(errors))
        assert min(earlier, default=1) >= 0.015 and (last < 0.015 or stop == Stop.LENGTH)
    assert set(tests.stops) == {Stop.LENGTH, Stop.STANDARD_ERROR_SETTLED}
    assert {one.verdict for one in replays_of(program, simulated_records(program, 40))} == {"exact"}


def test_a_skipped_question_that_is_ignored_does_not_settle_the_error(tmp_path):
    pool, scoring = pool_of(9), f'[scoring]\nmethod = "eap"\nomitted = "ignored"\n{LINE}'
    cat = 'interim = "eap"\nstop_at_se_change = 0.0001'
    program = adaptive(tmp_path, pool, [1, 8], cat, scoring=scoring)

    assert not ask(program, pool[:3], [1, 0, "omitted"]).done
    assert ask(program, pool[:2], ["omitted"] * 2).se == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("length", "cat", "said"),
    [
        (
            5,
            "stop_at_se_change = 0.01",
            "cat.stop_at_se_change: Cannot stop a test of fixed length",
        ),
        (5, 'interim = "equated_formula"', "cat.interim: equated_formula needs reference.csv"),
        (5, 'interim = "equated_formula"', "Has no column 'options'"),
        (
            5,
            'criterion = "posterior_weighted_information"\nstart_theta = 1',
            "cat.start_theta: Never",
        ),
        ([2, 5], 'interim = "equated_number_correct"\nstop_at_se_change = 0.01', "cannot change"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(tmp_path, length, cat, said):
    with pytest.raises(ProgramError, match=said):
        adaptive(tmp_path, pool_of(9), length, cat)
