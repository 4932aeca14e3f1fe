"""Faults seen in other scoring software, each with its right behavior."""

import numpy as np
import pytest

from scoring_service import ProgramError, RecordError, score, score_arrays
from scoring_service.reports.pdf import report_pdf
from tests.support import slow
from tests.support.adaptive import adaptive, pool_of, simulated, values
from tests.support.programs import (
    EXAMPLE_POOL,
    EXAMPLE_REFERENCE,
    draw_items,
    json_lines,
    make_program,
    read_csv,
    record_of,
    three_pl,
)
from tests.support.reporting import report
from tests.support.serving import pdf_text

ALSO = '[scoring]\nalso = ["wle", "map", "eap"]\n'
ESTIMATORS = ("mle", "wle", "map", "eap")
GRADED = {"item": "G", "model": "grm", "a": 1, "b1": -1, "b2": 0, "b3": 1, "b4": 2, "D": 1.7}


def scored(folder, items, scores, rules="", **options):
    program = make_program(folder, items, EXAMPLE_REFERENCE, rules=ALSO + rules, **options)
    return score(program, record_of(items, scores))


@pytest.mark.parametrize(("u", "status"), [(1, "at_upper_bound"), (0, "at_lower_bound")])
def test_extreme_pattern(tmp_path, u, status):
    scores = scored(tmp_path, EXAMPLE_POOL, [u] * 5).scores

    assert scores["mle"].status == status
    assert all(np.isfinite([scores[name].theta, scores[name].scaled]).all() for name in ESTIMATORS)


def test_estimate_escapes_range(tmp_path):
    scores = scored(
        tmp_path, three_pl(*[(1, 4, 0.2)] * 9), [1] * 8 + [0], "theta_bounds = [-3, 3]"
    ).scores

    assert [scores[name].theta for name in ("mle", "wle")] == [3, 3] and scores["map"].theta <= 3


def test_wrong_direction(tmp_path):
    items = three_pl((1, 0, 0.2), (1, 2, 0.2), (1, 2.3, 0.2), (1, 2.6, 0.2))
    results = [scored(tmp_path, items[:n], [1, 0, 0, 0][:n]).scores for n in range(1, 5)]

    assert all(
        np.all(np.diff([one[name].theta for one in results]) < 0) for name in ("mle", "map", "eap")
    )


def test_search_stops_early(tmp_path):
    items, scores = draw_items(np.random.default_rng(5), 12), [0, 1] * 6
    grid = np.linspace(-6, 6, 120001)

    theta = scored(tmp_path, items, scores).scores["mle"].theta

    assert theta == pytest.approx(grid[slow.log_likelihood(items, scores, grid).argmax()], abs=1e-4)


def test_underflow(tmp_path):
    """700 right of 1,400 identical items: the posterior is symmetric, and nearly normal."""
    eap = scored(tmp_path, three_pl(*[(1, 0, 0)] * 1400), [1, 0] * 700).scores["eap"]

    assert (eap.theta, eap.se) == pytest.approx((0, (1400 * 1.7**2 / 4 + 1) ** -0.5), abs=3e-5)


def test_log_likelihood_used_as_likelihood(tmp_path):
    assert scored(tmp_path, three_pl((1, -2, 0.2)), [0]).scores["eap"].theta < -0.5


def test_collapsed_error(tmp_path):
    scores = scored(tmp_path, three_pl((1, 0, 0.2)), [1]).scores

    assert all(scores[name].se > 0.7 for name in ESTIMATORS)


def test_wrong_prior(tmp_path, cli):
    items = three_pl((0.001, 0, 0))
    for name, mean in [("low", -1), ("high", 2)]:
        make_program(
            tmp_path / "t" / name, items, items, rules=f"{ALSO}[scoring.prior]\nmean = {mean}"
        )
    lines = json_lines(record_of(items, [1], program=name) for name in ("low", "high"))

    cli("score", "-", "--tables", tmp_path / "t", "-o", tmp_path / "out.csv", stdin=lines)

    assert [float(row["eap_theta"]) for row in read_csv(tmp_path / "out.csv")] == pytest.approx(
        [-1, 2], abs=1e-3
    )


def test_scaling_constant(tmp_path):
    steeper = [item | {"a": item["a"] * 1.7} for item in EXAMPLE_POOL]

    first, second = (
        scored(tmp_path, items, [1, 0, 1, 1, 0], constant=constant).scores
        for items, constant in [(EXAMPLE_POOL, 1.7), (steeper, 1)]
    )

    assert [one.theta for one in first.values()] == pytest.approx(
        [one.theta for one in second.values()]
    )


def test_category_offset(tmp_path):
    with pytest.raises(RecordError, match=r"Item 'G' has the score 5.*coded from 1"):
        scored(tmp_path, [GRADED], [5])


def test_shifted_thresholds(tmp_path):
    """Nobody in the batch scores 1 or 2, and 3 must still mean the stretch from 1 to 2."""
    program = make_program(tmp_path, [GRADED], EXAMPLE_REFERENCE)

    assert score_arrays(program, [[0]] * 3, [[0], [3], [4]])["mle_theta"] == pytest.approx(
        [-6, 1.5, 6]
    )


def test_wrong_information(tmp_path):
    item = GRADED | {"model": "gpcm", "b2": -2}

    mle = scored(tmp_path, [item], [2]).scores["mle"]

    assert mle.se == pytest.approx(slow.information([item], mle.theta) ** -0.5, rel=1e-8)


def test_missing_parameters(tmp_path):
    with pytest.raises(ProgramError, match="Item 'I0' has no b"):
        scored(tmp_path, three_pl((1, "", 0.2)), [1])


def test_unreached_treated_as_wrong(tmp_path):
    scores = [1, 0, 1, "not_reached", "not_reached"]

    policies = [
        scored(tmp_path, EXAMPLE_POOL, scores, f'not_reached = "{one}"')
        for one in ("wrong", "ignored")
    ]

    assert [result.max_score for result in policies] == [5, 3]


def test_batch_dependence(cli):
    lines = cli("simulate", "--program", "demo", "--records", 700).stdout.splitlines(keepends=True)

    whole, *parts = (
        cli("score", "-", stdin="".join(some)).stdout for some in (lines, lines[:0:-1], lines[:1])
    )

    assert sorted(whole.splitlines()) == sorted("".join(parts).splitlines())


def test_shared_weight(tmp_path):
    two_points = {"item": "T", "model": "gpcm", "a": 1, "b1": 0, "b2": 1}

    result = scored(tmp_path, [EXAMPLE_POOL[0], two_points], [1, 2])

    assert (result.number_correct, result.max_score) == (3, 3)


def test_repeated_item(tmp_path):
    assert all(
        sorted(row) == list(range(6)) for row in simulated(adaptive(tmp_path, pool_of(6), 6)).items
    )


def test_ignored_constraint(tmp_path):
    rows = "a,,area=0,18,18,\nb,,area=1,1,1,\nc,,area=2,1,1,\n"
    program = adaptive(tmp_path, pool_of(90, area=lambda n: n % 3), 20, constraints=rows)

    assert all(
        sorted(values(program, row, "area")) == [0] * 18 + [1, 2]
        for row in simulated(program).items
    )


def test_reversed_ranking(tmp_path):
    pool = [{"item": f"I{n}", "model": "2pl", "a": a, "b": 0} for n, a in enumerate([1, 3, 0.5, 2])]

    counts = np.bincount(
        simulated(adaptive(tmp_path, pool, 1, "randomesque = 2"), 2000).items[:, 0]
    )

    assert counts[0] == counts[2] == 0 and abs(counts[1] - 1000) < 80


def test_lost_zero(tmp_path, cli):
    make_program(tmp_path / "p", EXAMPLE_POOL, EXAMPLE_REFERENCE)
    lines = json_lines([record_of(EXAMPLE_POOL, [0] * 5, program="p")])

    cli("score", "-", "--tables", tmp_path / "p", "-o", tmp_path / "out.csv", stdin=lines)

    (row,) = read_csv(tmp_path / "out.csv")
    assert (row["number_correct"], row["reported_scaled"]) == ("0", "0.0")


def test_file_dialect(tmp_path, cli):
    make_program(tmp_path / "p", EXAMPLE_POOL, EXAMPLE_REFERENCE)
    saved = ["id,I0,I1,I2,I3,I4\nt,1,0,1,1,0\n", "\ufeffID;I0;I1;I2;I3;I4\r\nt;1,0;0,0;1;1;0\r\n"]

    clean, other = (
        cli("score", "-", "--tables", tmp_path, "--program", "p", stdin=one).stdout for one in saved
    )

    assert clean == other


def test_missing_glyphs(demo, record):
    text = pdf_text(report_pdf(report(demo, record | {"candidate": {"name": "王芳, محمد"}})))

    assert "王芳" in text and "U+" not in text
