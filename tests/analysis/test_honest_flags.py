"""Simulated adaptive cohorts whose truth is known: faults are found, and sound items left alone."""

import numpy as np
import pytest
from scipy import stats

from scoring_service import demo_tables, load_program, score_arrays
from scoring_service.analysis.tables import item_rows
from scoring_service.studies.significance import adjusted
from tests.support.adaptive import adaptive, pool_of
from tests.support.cohorts import Cohort, findings_of, take_tests, trial
from tests.support.programs import three_pl


def test_drift_and_wrong_keys_are_found_in_a_population_that_is_not_the_prior(demo):
    found = trial(demo, "skewed", seed=11, n_easier=10, n_miskeyed=3, cells="answer")

    assert found["sound"] > 100 and found["sound flagged"] <= 0.01 * found["sound"]
    assert found["easier found"] >= 0.9 * found["easier"] > 7
    assert found["miskeyed found"] == found["miskeyed"] == 3
    assert abs(found["reliability error"]) < 0.01


@pytest.fixture(scope="module")
def two_groups(demo):
    """The focal group is 0.8 less able. Of the most used items, one is 0.6 harder for it, and one
    has a third of its slope for everyone."""
    rng, is_focal = np.random.default_rng(3), np.arange(4000) % 5 < 2
    theta = rng.normal(0.3 - 0.8 * is_focal, 0.9)
    used = np.bincount(take_tests(demo, theta[:100], rng).items.ravel(), minlength=300)
    biased, flat = np.argsort(-used)[:2]
    harder = 0.6 * np.outer(is_focal, np.arange(300) == biased)
    cohort = take_tests(demo, theta, rng, harder, np.where(np.arange(300) == flat, 1 / 3, 1))
    text = cohort.long_table(group=np.where(is_focal, "F", "R"))
    return cohort, findings_of(demo, text, "group"), biased, flat


def test_only_the_biased_item_shows_dif_though_the_groups_differ_in_ability(two_groups):
    _, findings, biased, _ = two_groups
    dif = findings.dif

    assert np.flatnonzero(dif.is_flagged[0]).tolist() == [biased]
    assert dif.shift[0, biased] == pytest.approx(0.6, abs=3 * dif.shift_se[0, biased])
    z = np.delete(dif.shift / dif.shift_se, biased)
    assert abs(np.nanmean(z)) < 0.3 and 0.8 < np.nanstd(z) < 1.2


def test_only_the_flattened_item_misfits_and_drift_has_its_stated_error(two_groups):
    _, findings, biased, flat = two_groups
    departures = findings.departures

    assert np.flatnonzero(departures.has_misfit).tolist() == [flat]
    z = np.delete(departures.drift / departures.drift_se, [biased, flat])
    assert abs(np.nanmean(z)) < 0.3 and 0.8 < np.nanstd(z) < 1.2


def test_an_item_with_few_takers_is_not_tested_rather_than_sound(two_groups):
    cohort, findings, _, _ = two_groups
    counts = np.bincount(cohort.items.ravel(), minlength=300)

    rows = item_rows(findings)

    assert [row["n"] for row in rows] == counts.tolist()
    for row in rows:
        assert (
            (row["not_tested"] == "drift;misfit;key;dif")
            == (row["n"] < 100)
            == (row["drift"] is None)
        )


def test_errors_and_classification_match_the_truth_and_a_retest(demo, two_groups):
    cohort, findings, _, _ = two_groups
    own, scale = findings.precision[demo.method], demo.scale
    retest = take_tests(demo, cohort.theta, np.random.default_rng(4))
    first = findings.administration.people["reported_scaled"]
    second = score_arrays(demo, retest.items, retest.scores)["reported_scaled"]
    truth = scale.shown(demo.scaled_at(cohort.theta))

    assert own.sem == pytest.approx((first - second).std() / np.sqrt(2), rel=0.05)
    for at, cut in enumerate([450, 620]):
        agreement = own.at_cuts(slice(at, at + 1))
        observed = [((first >= cut) == (other >= cut)).mean() for other in (truth, second)]
        assert agreement[:2] == pytest.approx(observed, abs=0.012)
        assert agreement.placed_too_high == pytest.approx(
            ((first >= cut) & (truth < cut)).mean(), abs=0.01
        )


def test_a_model_whose_instances_vary_is_found_though_each_is_seen_once():
    program, rng = load_program(demo_tables() / "practice"), np.random.default_rng(5)
    theta = rng.normal(0.2, 1.1, 6000)
    varied = np.bincount(take_tests(program, theta[:200], rng).items.ravel()).argmax()
    cohort = take_tests(program, theta, rng, varying=1.5 * (np.arange(24) == varied))

    variation = findings_of(program, cohort.long_table()).variation

    assert np.flatnonzero(variation.is_flagged).tolist() == [varied]
    assert variation.further_sd[varied] == pytest.approx(1.5, abs=0.4)


def test_exposure_at_a_level_is_that_of_candidates_whose_true_theta_is_there(tmp_path):
    program, rng = (
        adaptive(tmp_path / "p", pool_of(60), 8, "exposure_thetas = [-1, 1]"),
        np.random.default_rng(0),
    )
    cohort, at_level = (
        take_tests(program, theta, rng) for theta in (rng.normal(0, 1, 4000), np.ones(2000))
    )

    usage = findings_of(program, cohort.long_table()).usage_by_level[1]

    expected = np.bincount(at_level.items.ravel(), minlength=60) / 2000
    assert np.abs(usage.rates - expected).max() < 3.5 * 0.5 / np.sqrt(usage.n_tests) < 0.1


def test_forms_assigned_by_an_ability_outside_the_record_leave_a_telltale_trend(
    tmp_path, demo, two_groups
):
    rng, b = np.random.default_rng(0), np.linspace(-2, 2, 30)
    program = adaptive(tmp_path / "p", three_pl(*[(0.8, one, 0.2) for one in b]), 10)
    theta = rng.normal(size=3000)
    items = 10 * np.digitize(theta, [-0.5, 0.5])[:, None] + np.arange(10)
    scores = rng.binomial(1, 0.2 + 0.8 / (1 + np.exp(1.7 * 0.8 * (b[items] - theta[:, None]))))

    departures = findings_of(
        program, Cohort(program, theta, items, scores, scores).long_table()
    ).departures

    assert departures.falls_with(b)
    assert not two_groups[1].departures.falls_with(
        np.array([item.curve.b[0] for item in demo.items])
    )


def test_adjusted_p_values_are_benjamini_and_hochbergs_over_the_tests_made():
    p_values = np.random.default_rng(0).random(50) ** 3
    p_values[::7] = np.nan
    is_made = ~np.isnan(p_values)

    found = adjusted(p_values)

    np.testing.assert_allclose(found[is_made], stats.false_discovery_control(p_values[is_made]))
    assert np.isnan(found[~is_made]).all()
