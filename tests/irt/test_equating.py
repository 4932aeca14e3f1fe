import numpy as np
import pytest
from numpy.testing import assert_allclose

from scoring_service import RecordError, conversion_table, score, score_arrays
from tests.support import slow
from tests.support.programs import (
    EXAMPLE_POOL,
    EXAMPLE_REFERENCE,
    draw_items,
    make_program,
    record_of,
    three_pl,
)

EQUATED = "equated_number_correct"


def equated(program, items, raw):
    return score(program, record_of(items, [1] * raw + [0] * (len(items) - raw))).scores[EQUATED]


def test_the_methods_worked_example(tmp_path):
    program = make_program(tmp_path, EXAMPLE_POOL, EXAMPLE_REFERENCE)
    record = record_of(EXAMPLE_POOL, [1, 1, 0, 1, 0])

    scores, table = score(program, record).scores, conversion_table(program, record)

    found = [[s.theta, s.se, s.true_score, s.true_score_se] for s in scores.values()]
    printed = [[0.4081, 0.6655, 5.6752, 1.0721], [0.0285, 0.7582, 5.0477, 1.2710]]
    assert_allclose(found, printed, atol=5e-5, rtol=0)
    rows = [row.true_score for row in table.rows]
    assert_allclose(rows, [0, 1.9048, 3.6693, 5.0477, 6.2779, 8], atol=5e-5, rtol=0)
    assert [row.scaled for row in table.rows] == [0, 1.9, 3.7, 5, 6.3, 8]


@pytest.mark.parametrize(
    ("raw", "true_score", "status"),
    [(0, 0, "below_chance"), (1, 1, "below_chance"), (2, 2, "below_chance"), (10, 8, "perfect")],
)
def test_rootless_scores_follow_kolen(tmp_path, raw, true_score, status):
    """Both chance scores are 2, though ten additions of 0.2 fall just short of it."""
    items = three_pl(*[(1, b, 0.2) for b in np.linspace(-1, 1, 10)])
    program = make_program(tmp_path, items, EXAMPLE_REFERENCE)

    result = score(program, record_of(items, [1] * raw + [0] * (10 - raw)))

    found = result.scores[EQUATED]
    assert (found.theta, found.se, found.status, result.reported.band) == (None, None, status, None)
    assert found.true_score == pytest.approx(true_score, abs=1e-12)


def test_zero_is_zero_where_nobody_can_guess(tmp_path):
    items = three_pl((1, 0, 0), (1, 1, 0))

    assert equated(make_program(tmp_path, items, EXAMPLE_REFERENCE), items, 0).true_score == 0


def test_theta_is_solved_beyond_the_bounds(tmp_path):
    """Closed form for identical items: theta = ln(x / (n - x)) / (D a), here out to 43."""
    items = three_pl(*[(0.04, 0, 0)] * 20)
    program = make_program(tmp_path, items, three_pl(*[(0.05, 1, 0)] * 9))

    found = [equated(program, items, raw) for raw in range(1, 20)]

    theta = np.log(np.arange(1, 20) / np.arange(19, 0, -1)) / 0.068
    assert_allclose([one.theta for one in found], theta, atol=1e-9)
    expected = 9 / (1 + np.exp(-0.085 * (theta - 1)))
    assert_allclose([one.true_score for one in found], expected, atol=1e-9, rtol=0)


def test_a_hair_above_chance_has_a_root_and_a_sensible_band(tmp_path):
    items = three_pl(*[(1, 0, 0.1999999)] * 10)
    program = make_program(tmp_path, items, EXAMPLE_REFERENCE)

    result = score(program, record_of(items, [1, 1] + [0] * 8))

    share = 1e-7 / 0.8000001
    assert result.scores[EQUATED].theta == pytest.approx(
        np.log(share / (1 - share)) / 1.7, abs=1e-6
    )
    assert result.scores[EQUATED].se > 1e5
    assert 0 < result.reported.band[0] < result.reported.scaled < result.reported.band[1] < 4


def test_scores_above_the_upper_asymptotes_lie_on_a_line_to_perfect(tmp_path):
    """The ceilings are 7 of 10 and 7.2 of 8."""
    items = [item | {"model": "4pl", "d": 0.7} for item in three_pl(*[(1, 0, 0.1)] * 10)]
    reference = [item | {"model": "4pl", "d": 0.9} for item in EXAMPLE_REFERENCE]
    program = make_program(tmp_path, items, reference)

    found = [equated(program, items, raw) for raw in range(6, 11)]

    assert [one.status for one in found] == ["ok", *["above_ceiling"] * 3, "perfect"]
    assert_allclose([one.true_score for one in found[1:]], np.linspace(7.2, 8, 4), atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_tables_agree_with_the_slow_calculation(tmp_path, seed):
    rng = np.random.default_rng(seed)
    models, slopes = ["2pl", "3pl", "gpcm", "grm", "3pl"], (0.2, 6 if seed % 2 else 2)
    items, reference = draw_items(rng, 15, models, slopes), draw_items(rng, 20, models, slopes)
    program = make_program(tmp_path, items, reference)
    record = record_of(items, [1] * 15)

    rows, own = conversion_table(program, record).rows, score(program, record).scores[EQUATED]

    expected = [slow.equate(items, reference, row.raw)[1] for row in rows]
    assert_allclose([row.true_score for row in rows], expected, atol=1e-9, rtol=0)
    assert np.all(np.diff([row.true_score for row in rows]) > 0)
    slope = slow.derivative(lambda theta: slow.true_score(items, theta), own.theta)
    assert own.se == pytest.approx(slow.raw_variance(items, own.theta) ** 0.5 / slope, rel=1e-6)


def test_a_test_equated_to_itself_is_unchanged_even_on_rounding_ties(tmp_path):
    items = draw_items(np.random.default_rng(1), 40)
    program = make_program(tmp_path, items, items, scale=np.arange(41) + 100.5)

    rows = conversion_table(program, record_of(items, [1] * 40)).rows

    assert [row.scaled for row in rows] == list(range(101, 142))


def test_both_scores_coincide_for_equal_slopes_without_guessing(tmp_path):
    rng = np.random.default_rng(2)
    items = draw_items(rng, 20, ["2pl", "gpcm"], slopes=(0.8, 0.8))
    program = make_program(tmp_path, items, EXAMPLE_REFERENCE)

    columns = score_arrays(program, np.tile(range(20), (50, 1)), rng.integers(0, 2, (50, 20)))

    assert_allclose(columns["mle_theta"], columns[f"{EQUATED}_theta"], atol=1e-10)


def test_mle_has_a_table_only_where_the_raw_score_decides_it(tmp_path):
    rules = '[scoring]\nmethod = "mle"\n[scale]\nslope = 10\nintercept = 50'
    rasch = [{"item": f"I{n}", "model": "1pl", "b": 0} for n in range(4)]
    program = make_program(tmp_path / "rasch", rasch, rules=rules, constant=1)

    rows = conversion_table(program, record_of(rasch, [0, 1, 0, 0])).rows

    assert [row.scaled for row in rows] == [-10, 39, 50, 61, 110]  # 50 + 10 ln(x / (4 - x))
    program = make_program(tmp_path / "3pl", EXAMPLE_POOL, rules=rules)
    with pytest.raises(RecordError, match="no conversion table holds"):
        conversion_table(program, record_of(EXAMPLE_POOL, [1] * 5))
