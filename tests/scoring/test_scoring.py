from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest

from scoring_service import RecordError, conversion_table, score, score_arrays
from tests.support import slow
from tests.support.programs import (
    EXAMPLE_POOL,
    EXAMPLE_REFERENCE,
    draw_items,
    make_program,
    record_of,
)

EQUATED = "equated_number_correct"
ON_THETA = "[scale]\nslope = 100\nintercept = 500\n"
SCALE = [200, 230, 290, 370, 450, 520, 610, 700, 800]


def example(folder, scores=(1, 1, 0, 1, 0), reference=EXAMPLE_REFERENCE, **options):
    program = make_program(folder, EXAMPLE_POOL, reference, **options)
    return score(program, record_of(EXAMPLE_POOL, scores))


def test_the_scale_is_interpolated_then_rounded_once(tmp_path):
    """The worked example's 5.0477 and 5.6752, between 520 and 610."""
    result = example(tmp_path, scale=SCALE)

    assert (result.reported.scaled, result.scores["mle"].scaled) == (524, 581)
    assert type(result.reported.scaled) is int
    assert result.scores["mle"].scaled_se == pytest.approx(90 * 1.0721, abs=0.005)


@pytest.mark.parametrize("step", ["0.1", "0.01", "0.5", "1", "10"])
def test_halves_round_as_in_decimal(tmp_path, step):
    rules = f"[scale]\nround_to = {step}"
    scale = make_program(tmp_path, EXAMPLE_POOL, EXAMPLE_REFERENCE, rules=rules, scale=SCALE).scale
    unit = Decimal(step)
    values = [(n + Decimal(part)) * unit for n in range(-900, 900) for part in ("0.5", "0.4999")]

    rounded = scale.round(np.array(values, dtype=float))

    expected = [float((value / unit).to_integral_value(ROUND_HALF_UP) * unit) for value in values]
    assert rounded.tolist() == expected


@pytest.mark.parametrize(("cut", "level"), [(520, "Pass"), (530, None)])
def test_the_level_follows_the_score_as_shown(tmp_path, cut, level):
    """515.3 is shown as 520."""
    rules = f'[scale]\nround_to = 10\n[[levels]]\nname = "Pass"\nfrom = {cut}'

    reported = example(tmp_path, scale=[value - 9 for value in SCALE], rules=rules).reported

    assert (reported.scaled, reported.level) == (520, level)


def test_the_equated_band_is_the_raw_error_read_through_the_table(tmp_path):
    rows = [slow.equate(EXAMPLE_POOL, EXAMPLE_REFERENCE, raw) for raw in range(6)]
    error = slow.raw_variance(EXAMPLE_POOL, rows[3][0]) ** 0.5
    table = np.interp([true_score for _, true_score in rows], range(9), SCALE)

    band = example(tmp_path, scale=SCALE).reported.band

    assert list(band) == np.interp([3 - error, 3 + error], range(6), table).round().tolist()


def test_a_scale_on_theta_needs_no_reference(tmp_path):
    """The worked example's MLE is 0.4081, with the error 0.6655."""
    result = example(tmp_path, reference=None, rules=f'[scoring]\nmethod = "mle"\n{ON_THETA}')

    assert (result.reported.scaled, result.reported.band) == (541, (474, 607))
    assert list(result.scores) == ["mle"] and result.scores["mle"].true_score is None


@pytest.mark.parametrize(
    ("raw", "scaled", "flags"),
    [
        (1, 450, []),
        (2, 450, ["raised_to_lowest"]),
        (3, 503, []),
        (4, 550, ["lowered_to_highest"]),
        (5, 550, []),
    ],
)
def test_the_ends_of_a_scale_are_never_silent(tmp_path, raw, scaled, flags):
    scores = [1] * raw + [0] * (5 - raw)

    result = example(tmp_path, scores, rules=f"{ON_THETA}lowest = 450\nhighest = 550")

    assert (result.reported.scaled, result.flags) == (scaled, flags)


def test_unanswered_items_count_wrong(tmp_path):
    assert example(tmp_path, [1, 1, "omitted", 1, "not_reached"]) == example(tmp_path)


def test_pretest_and_voided_items_are_in_neither_score_nor_table(tmp_path):
    extra = [{"item": "P", "status": "pretest"}, {"item": "V", "status": "voided"}]
    program = make_program(tmp_path / "more", extra + EXAMPLE_POOL, EXAMPLE_REFERENCE, length=6)
    record = record_of(extra + EXAMPLE_POOL, [1, 1, 1, 1, 0, 1, 0])

    result = score(program, record)

    assert result.scores == example(tmp_path).scores
    assert (result.max_score, result.flags) == (5, ["voided_item"])
    assert len(conversion_table(program, record).rows) == 6
    columns = score_arrays(program, [range(7)], [[1, 1, 1, 1, 0, 1, 0]])
    assert (columns["mle_theta"], columns["flags"]) == (result.scores["mle"].theta, "voided_item")


@pytest.mark.parametrize(("status", "length"), [("pretest", 4), ("voided", 5)])
def test_setting_an_operational_item_aside_is_flagged(tmp_path, status, length):
    result = example(tmp_path, [1, 1, 0, 1, status], length=length)

    assert (result.max_score, result.flags) == (4, ["operational_item_set_aside"])


@pytest.mark.parametrize("given", [0, 1, "omitted"])
def test_a_credited_item_is_right_for_everyone(tmp_path, given):
    pool = [EXAMPLE_POOL[0] | {"status": "credited"}, *EXAMPLE_POOL[1:]]
    program = make_program(tmp_path / "credited", pool, EXAMPLE_REFERENCE)

    result = score(program, record_of(pool, [given, 1, 0, 1, 0]))

    assert (result.scores, result.flags) == (example(tmp_path).scores, ["credited_item"])


def test_a_result_is_the_same_to_the_last_bit_alone_in_any_batch_and_in_any_order(tmp_path):
    rng = np.random.default_rng(5)
    pool = draw_items(rng, 80, ["3pl", "grm", "4pl", "gpcm"], slopes=(0.3, 4))
    program = make_program(tmp_path, pool, pool[:30], length=[3, 25])
    items = rng.random((3000, 80)).argsort(axis=1)[:, :25]
    scores = rng.binomial(np.array(list(map(slow.max_score, pool)))[items], rng.random((3000, 1)))
    items[np.arange(25) >= rng.integers(3, 26, (3000, 1))] = -1
    rows, places = rng.permutation(3000), rng.permutation(25)

    columns = score_arrays(program, items, scores, band=True)

    shuffled = score_arrays(program, items[rows][:, places], scores[rows][:, places], band=True)
    for name, column in columns.items():
        np.testing.assert_array_equal(shuffled[name], column[rows], name)
    for row in range(80):
        given = items[row] >= 0
        record = record_of([pool[item] for item in items[row, given]], scores[row, given])
        alone = score(program, record)
        found = {f"{m}_{k}": v for m, one in alone.scores.items() for k, v in vars(one).items()}
        ends = alone.reported.band or (None, None)
        found |= dict(zip(["reported_band_low", "reported_band_high"], ends, strict=True))
        for name, value in found.items():
            assert value == columns[name][row] or (value is None and np.isnan(columns[name][row]))
        own = conversion_table(program, record).rows[alone.number_correct]
        assert own.scaled == alone.reported.scaled


@pytest.mark.parametrize(
    ("items", "scores", "said"),
    [
        ([[0, 1, 2, 3, 5]], [[1] * 5], r"items\[0, 4\]: 5 is no row"),
        ([[0, 1, 2, 3, -2]], [[1] * 5], "-2 is no row"),
        ([[0, 1, 2, 3, 3]], [[1] * 5], "row 0: Item 'I3' is also"),
        ([[0, 1, 2, 3, -1]], [[1] * 5], "Has 4 items"),
        ([range(5)] * 2, [[1] * 5, [1, 1, 2, 1, 1]], "row 1: Item 'I2' has the score 2"),
        ([range(5)], [[1, 1, -1, 1, 1]], "has the score -1"),
        ([range(5)], [[1.0] * 5], "Pass integers"),
        ([range(5)], [[1] * 4], "Make them agree"),
        ([[0], [0, 1]], [[1]], "unequal length"),
    ],
)
def test_faulty_arrays_are_refused_by_row(tmp_path, items, scores, said):
    with pytest.raises(RecordError, match=said):
        score_arrays(make_program(tmp_path, EXAMPLE_POOL, EXAMPLE_REFERENCE), items, scores)


def test_no_records_give_empty_columns(demo):
    columns = score_arrays(demo, np.empty((0, 30), int), np.empty((0, 30), int))

    assert columns["mle_theta"].shape == (0,)
