import numpy as np
import pytest
from numpy.testing import assert_allclose

from scoring_service import score
from tests.support import slow
from tests.support.odd_patterns import KINDS, shortfalls
from tests.support.programs import EXAMPLE_REFERENCE, draw_items, make_program, record_of, three_pl


def mle(folder, items, scores, rules=""):
    program = make_program(folder, items, EXAMPLE_REFERENCE, rules=rules)
    return score(program, record_of(items, scores)).scores["mle"]


def test_the_higher_of_two_peaks_wins(tmp_path):
    """The methods' example: peaks at -0.616 and 1.719."""
    items = three_pl((1, -1, 0.2), (1, 0, 0.2), (2, 1.5, 0.2), (2, 1.5, 0.2))

    assert mle(tmp_path, items, [1, 0, 1, 1]).theta == pytest.approx(1.719, abs=5e-4)


def test_a_bound_can_beat_an_inner_peak(tmp_path):
    """The methods' example: a peak at 1.693, but the maximum on [-4, 4] is at -4."""
    items = three_pl((1, -1, 0.2), (2, 1.5, 0.2), (2, 1.5, 0.2))

    found = mle(tmp_path, items, [0, 1, 1], "[scoring]\ntheta_bounds = [-4, 4]")

    assert (found.theta, found.status) == (-4, "at_lower_bound")


@pytest.mark.parametrize("slope", [0.3, 1, 6])
@pytest.mark.parametrize(
    ("scores", "theta", "status"), [([1] * 3, 6, "at_upper_bound"), ([0] * 3, -6, "at_lower_bound")]
)
def test_extreme_patterns_end_at_a_bound(tmp_path, slope, scores, theta, status):
    found = mle(tmp_path, three_pl(*[(slope, b, 0.2) for b in (-5, -4, 4)]), scores)

    assert (found.theta, found.status) == (theta, status)


def test_identical_rasch_items_give_the_log_odds(tmp_path):
    """Closed form: theta = b + ln(raw / (n - raw)) / D, with information n p q D^2."""
    items = [{"item": f"I{n}", "model": "1pl", "b": 0.5} for n in range(10)]

    found = mle(tmp_path, items, [1] * 7 + [0] * 3)

    assert found.theta == pytest.approx(0.5 + np.log(7 / 3) / 1.7, abs=1e-12)
    assert found.se == pytest.approx(1 / (1.7 * np.sqrt(2.1)), abs=1e-12)


def test_a_plateau_between_steep_items_has_its_true_top(tmp_path):
    """By symmetry the top is midway, though the slope there is below 1e-13."""
    items = three_pl((6, -2.9, 0), (6, 3.5, 0))

    assert mle(tmp_path, items, [1, 0]).theta == pytest.approx(0.3, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_no_odd_pattern_misses_the_global_maximum(tmp_path, kind):
    shortfall, n_peaks = shortfalls(tmp_path, kind, 4000, seed=1994)

    assert (n_peaks > 1).sum() > 50
    assert shortfall.max() < 1e-9


def test_peaks_closer_than_the_grid_are_told_apart(tmp_path):
    """A lucky answer above and a slip below, squeezed until their two peaks nearly merge."""
    rng = np.random.default_rng(7)
    fine = np.linspace(-1, 1, 20001)
    n_close = 0
    for trial in range(150):
        center, squeeze = rng.uniform(-0.2, 0.2), rng.uniform(1.478, 1.49)
        shapes = [(2, 0.7, 0.2, 1), (2, -0.7, 0, 0.8), (squeeze, 0, 0, 1)]
        shapes.append((squeeze, rng.normal(0, 2e-4), 0, 1))
        items = [
            {"item": f"I{n}", "model": "4pl", "a": a, "b": center + b, "c": c, "d": d, "D": 1.7}
            for n, (a, b, c, d) in enumerate(shapes)
        ]
        scores = [1, 0, 1, 0]
        curve = slow.log_likelihood(items, scores, fine)
        peaks = fine[1:-1][(curve[1:-1] > curve[:-2]) & (curve[1:-1] > curve[2:])]
        n_close += len(peaks) == 2 and np.ptp(peaks) < 0.4

        theta = mle(tmp_path / str(trial), items, scores).theta

        assert slow.log_likelihood(items, scores, theta) > curve.max() - 1e-10
    assert n_close > 10


def test_mixed_models_agree_with_the_slow_calculation(tmp_path):
    rng = np.random.default_rng(3)
    pool = draw_items(rng, 60, ["1pl", "2pl", "3pl", "4pl", "gpcm", "grm"])
    program = make_program(tmp_path, pool, pool[:25], length=12)
    for _ in range(25):
        items, ability = rng.choice(pool, 12, replace=False), rng.normal()
        scores = [rng.choice(slow.max_score(i) + 1, p=slow.chances(i, ability)) for i in items]

        found = score(program, record_of(items, list(map(int, scores)))).scores["mle"]

        theta = slow.mle(items, scores)
        slope = slow.derivative(lambda t: slow.true_score(pool[:25], t), theta)
        se = slow.information(items, theta) ** -0.5
        assert_allclose(
            [found.theta, found.true_score], [theta, slow.true_score(pool[:25], theta)], atol=1e-9
        )
        assert_allclose([found.se, found.true_score_se], [se, se * slope], rtol=1e-6)
