"""The elementary functions and the root finder, on which every score rests."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from scoring_service import RecordError, conversion_table, score, score_arrays
from scoring_service.irt.elementary import exp, log, logistic
from scoring_service.irt.roots import falling_root
from scoring_service.reports.pdf import report_pdf
from tests.support.programs import make_program, record_of, three_pl
from tests.support.reporting import report
from tests.support.serving import Client, pdf_text

UNBOUNDED = (-math.inf, math.inf)
LOGITS = np.concatenate([np.linspace(-700, 700, 4001), np.linspace(-2, 2, 4001)]).tolist()
FEW_LAST_PLACES = 4 * np.finfo(float).eps


def test_exp_and_the_logistic_agree_with_the_libraries_in_both_tails():
    assert_allclose(list(map(exp, LOGITS)), np.exp(LOGITS), rtol=FEW_LAST_PLACES)
    both = [expit(LOGITS), expit(np.negative(LOGITS))]
    assert_allclose(np.transpose(list(map(logistic, LOGITS))), both, rtol=FEW_LAST_PLACES)


def test_log_agrees_with_the_library_also_beside_one():
    values = [*np.exp(LOGITS).tolist(), 1 - 1e-16, 1 + 1e-12]

    assert_allclose(list(map(log, values)), np.log(values), rtol=FEW_LAST_PLACES)


def test_nothing_overflows_and_nan_stays_nan():
    assert_allclose([exp(math.inf), exp(-math.inf)], np.exp([700, -700]), rtol=FEW_LAST_PLACES)
    assert -710 < log(0.0) < -708
    assert math.isnan(exp(math.nan))


@pytest.mark.parametrize("start", [-1e6, -3.0, 0.7, 40.0])
def test_a_root_is_found_where_newton_alone_would_diverge(start):
    def arctangent(root, theta):
        return math.atan(root - theta), -1 / (1 + (root - theta) ** 2)

    found = falling_root.plain(arctangent, 0.3, start, 5.0, UNBOUNDED)

    assert found == (pytest.approx(0.3, abs=1e-12), True)


@pytest.mark.parametrize("value", [1.0, -1.0, math.nan])
def test_an_equation_without_a_root_is_not_called_solved(value):
    theta, is_solved = falling_root.plain(lambda *_: (value, 0.0), None, 0.0, 0.25, UNBOUNDED)

    assert math.isnan(theta) and not is_solved


def test_an_integral_that_underflows_gives_no_score_and_leaves_the_others_scored(tables, keys):
    """No node of the declared grid gives all right a chance above 1e-400."""
    items = three_pl(*[(6, 8, 0)] * 25)
    rules = '[scoring]\nmethod = "eap_sum"\n[scoring.prior]\npoints = 41\nrange = [-4, 4]\n'
    rules += '[scale]\nslope = 10\nintercept = 50\n[[levels]]\nname = "Pass"\nfrom = 40'
    program, client = make_program(tables / "p", items, rules=rules), Client(tables, keys)
    all_right, all_wrong = (record_of(items, [u] * 25, program="p") for u in (1, 0))

    columns = score_arrays(program, [range(25)] * 2, [[1] * 25, [0] * 25], band=True)

    assert columns["eap_sum_status"].tolist() == ["unsolved", "ok"]
    assert columns["flags"].tolist() == ["unsolved", ""]
    assert columns["reported_level"].tolist() == [None, "Pass"]
    assert_allclose(columns["reported_scaled"], [np.nan, 50])
    assert score(program, all_right).reported.band is None
    assert "No score could be worked out" in pdf_text(report_pdf(report(program, all_right)))
    assert "No score is given" in client.get(client.score(all_right)["links"]["page"]).text
    with pytest.raises(RecordError, match="unsolved, so no table holds"):
        conversion_table(program, all_wrong)
