import itertools
import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from scoring_service import ProgramError, demo_tables, load_program, score_arrays
from scoring_service.cat.calibration import calibrate
from scoring_service.cat.feasibility import impossibilities
from scoring_service.cat.simulation import try_out
from scoring_service.cat.summary import in_words, summarize
from scoring_service.draws import bits, keys_of, normal, uniform, uniform_draw
from scoring_service.engine.conformance import Conformance
from scoring_service.engine.selection.parts import is_misfit
from scoring_service.formats.parameters.imported import Choices, as_csv
from scoring_service.formats.parameters.testdesign import read_testdesign
from scoring_service.irt.tables import draw_scores
from scoring_service.scoring import prepare
from tests.support import slow
from tests.support.adaptive import ON_THETA, adaptive, ask, pool_of, simulated, values
from tests.support.programs import published


def runs(labels):
    return [(label, len(list(run))) for label, run in itertools.groupby(labels) if label]


def test_draws_are_splitmix64_and_never_change():
    """SplitMix64's published first output from the state 1234567, mixed once more by hand."""

    def mix(z):
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    abc = 0xBA7816BF8F01CFEA  # The start of the SHA-256 of "abc", from FIPS 180.
    found = bits(np.array([1234567], dtype=np.uint64), 0, keys_of(["abc"]))

    expected = mix(6457827717110365317 ^ abc) >> 11
    assert found.tolist() == [expected]
    assert uniform_draw(np.uint64(1234567), 0, np.uint64(abc)) == expected / 2**53


def test_draws_are_uniform_normal_and_unrelated():
    seeds, keys = np.arange(20000, dtype=np.uint64), keys_of("ab")
    draws = [uniform(seeds, 0, keys[:1]), uniform(seeds, 1, keys[:1]), uniform(seeds, 0, keys[1:])]

    assert stats.kstest(draws[0], "uniform").pvalue > 0.01
    assert stats.kstest(normal(seeds, 0, keys[:1]), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(draws) - np.eye(3)).max() < 0.03


def test_simulated_responses_follow_each_model(tmp_path):
    pool = pool_of(6, models=["4pl", "gpcm", "grm"])
    program, draws = adaptive(tmp_path, pool, 1), (np.arange(10000) + 0.5) / 10000
    for at, item in enumerate(pool):
        scores = draw_scores(program.pool, np.full(10000, at), np.full(10000, 0.3), draws)

        chances = slow.chances(item, 0.3)
        np.testing.assert_allclose(
            np.bincount(scores, minlength=len(chances)) / 1e4, chances, atol=2e-4
        )


@pytest.mark.parametrize("weighted", [False, True])
def test_each_choice_is_the_textbook_one(tmp_path, weighted):
    """The weighted deviations formula, or maximum information, at the posterior mean."""
    pool = pool_of(
        40, models=["3pl", "gpcm", "grm"], topic=lambda n: n % 4, hard=lambda n: n % 3 == 0
    )
    bounds = [("topic", 0, 8, 9, 1), ("topic", 1, 1, 7, 2), ("hard", True, 6, 7, 0.5)]
    rows = "".join(
        f"c{n},items,{c}={v},{low},{high},{w}\n" for n, (c, v, low, high, w) in enumerate(bounds)
    )
    cat = "information_weight = 0.7" if weighted else 'selection = "max_information"'
    program, given, scores = adaptive(tmp_path, pool, 24, cat, rows), [], []
    grid = np.linspace(-5, 5, 1001)
    for step in range(7):
        posterior = np.exp(slow.log_likelihood(given, scores, grid) - grid**2 / 2)
        theta = posterior @ grid / posterior.sum()

        def cost(item, step=step, theta=theta):
            total = -0.7 * slow.information([item], round(theta * 20) / 20)
            for column, value, low, high, weight in bounds * weighted:
                share = np.mean([one[column] == value for one in pool])
                count = sum(one[column] == value for one in [*given, item]) + (23 - step) * share
                total += weight * (max(0, low - count) + max(0, count - high))
            return total

        answer = ask(program, given, scores)

        given.append(min((item for item in pool if item not in given), key=cost))
        scores.append(step % 2)
        assert (answer.item, answer.position) == (given[-1]["item"], step + 1)
        assert answer.theta == pytest.approx(theta, abs=1e-5)


def test_ties_and_near_ties_go_to_the_first_id_whatever_the_order_of_rows(tmp_path):
    pool = [
        {"item": name, "model": "2pl", "a": 1 + 1e-12 * n, "b": 0} for n, name in enumerate("BADC")
    ]

    assert ask(adaptive(tmp_path, pool, 2)).item == "A"


def test_an_item_passes_exposure_control_with_the_chance_k_and_is_then_barred(tmp_path):
    pool = [
        {"item": f"I{n}", "model": "2pl", "a": a, "b": 0} for n, a in enumerate([1.5, 1, 0.9, 0.8])
    ]

    items = simulated(adaptive(tmp_path, pool, 3, exposure="kind,id,k\nitem,I0,0.3"), 4000).items

    assert (items[:, 0] == 0).mean() == pytest.approx(0.3, abs=0.025)
    assert not (items[:, 1:] == 0).any()


@pytest.mark.parametrize("cat", ["", "randomesque = 4", 'selection = "max_information"'])
def test_sets_blocks_and_overlap_hold(tmp_path, cat):
    pool = pool_of(
        120,
        stimulus=lambda n: f"S{n // 6}" if n < 60 else "",
        block=lambda n: "reading" if n < 60 else "words" if n < 90 else "",
        overlap=lambda n: f"g{n % 25}; h{n % 40}" if n % 2 else "",
        status=lambda n: {7: "pretest", 100: "voided"}.get(n, ""),
    )
    rows = "size,items_per_stimulus,,3,4,\nsets,stimuli,,2,2,\nwords,items,block=words,5,6,\n"
    program = adaptive(tmp_path, pool, 18, cat, rows)

    for row in simulated(program).items:
        sets, blocks = runs(values(program, row, "stimulus")), runs(values(program, row, "block"))
        groups = [g for cell in values(program, row, "overlap") if cell for g in cell.split(";")]
        assert len(set(row) - {-1, 7, 100}) == 18 and len(set(groups)) == len(groups)
        assert len(dict(sets)) == len(sets) and len(dict(blocks)) == len(blocks)
        assert all(3 <= size <= 4 for _, size in sets)
        if "max_information" not in cat:
            assert len(sets) == 2 and 5 <= dict(blocks)["words"] <= 6


def test_a_part_is_a_misfit_just_when_no_further_stimuli_can_fill_it():
    """Against a search of every number of stimuli, and every total that they could give."""
    for low, slack, smallest, spread, n_stimuli, n_items in itertools.product(
        range(0, 14), (0, 2), (2, 4), (0, 2), range(4), range(0, 15)
    ):
        part = SimpleNamespace(
            low=low, high=low + slack, smallest=smallest, largest=smallest + spread
        )
        part.takes_discrete, part.fewest_stimuli, part.most_stimuli = False, 2, 4

        can_be_filled = any(
            part.low <= n_items + total <= part.high
            for n_more in range(max(2 - n_stimuli, 0), 5 - n_stimuli)
            for total in range(n_more * part.smallest, n_more * part.largest + 1)
        )

        assert is_misfit.plain(part, n_stimuli, n_items, n_items) != can_be_filled


def test_a_stimulus_is_not_entered_if_whole_stimuli_could_not_then_fill_the_test(tmp_path):
    """A stimulus gives 4 or 5 items. The best has only 4, and the 6 after those fit none."""
    pool = pool_of(19, stimulus=lambda n: f"S{(n + 1) // 5}", a=lambda n: 2.5 if n < 4 else 1)
    program = adaptive(tmp_path, pool, 10, constraints="size,items_per_stimulus,,4,5,\n")

    sizes = [runs(values(program, row, "stimulus")) for row in simulated(program).items]

    assert {tuple(sorted(size for _, size in test)) for test in sizes} == {(5, 5)}


def test_chance_never_chooses_an_item_that_exposure_control_refused(tmp_path):
    pool = [{"item": f"I{n}", "model": "2pl", "a": 2 - n / 4, "b": 0} for n in range(5)]
    refused = "kind,id,k\nitem,I0,0\nitem,I1,0\nitem,I2,0"

    items = simulated(adaptive(tmp_path, pool, 1, "randomesque = 4", exposure=refused), 2000).items

    np.testing.assert_allclose(np.bincount(items[:, 0]) / 2000, [0, 0, 0, 0.5, 0.5], atol=0.035)


def test_memory_does_not_grow_with_the_pairs_of_enemies(tmp_path):
    """The tables of curves take 10 MB. A list of each item's enemies would take 72 MB more."""
    program = adaptive(tmp_path / "large", pool_of(3000, overlap=lambda n: "g"), 2)
    ask(adaptive(tmp_path / "small", pool_of(3), 2))  # Compiling takes memory too.

    tracemalloc.start()
    try:
        ask(program)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 30e6


def test_a_pool_whose_items_are_all_credited_can_be_served(tmp_path):
    pool = pool_of(4, status=lambda n: "credited", area=lambda n: n % 2)
    prepare(program := adaptive(tmp_path, pool, 2, constraints="even,items,area=0,,2,\n"))

    assert ask(program).reason == "pool_exhausted"


def test_empty_places_in_arrays_do_not_move_where_a_test_may_stop(tmp_path):
    program = adaptive(tmp_path, pool_of(150), [4, 12], "stop_at_se = 0.33")
    tests = simulated(program, 40)
    items, scores = np.full((40, 24), -1), np.zeros((40, 24), int)
    items[:, 1::2], scores[:, 1::2] = tests.items, tests.scores

    spaced = score_arrays(program, items, scores)

    assert spaced["max_score"].tolist() == (tests.items >= 0).sum(axis=1).tolist()
    assert min(spaced["max_score"]) < 12


def test_stopping_on_the_standard_error(tmp_path):
    pool = pool_of(150)
    program = adaptive(tmp_path, pool, [4, 12], "stop_at_se = 0.33")
    tests, grid = simulated(program, 60), np.linspace(-5, 5, 501)

    for row, scores, reason in zip(tests.items, tests.scores, tests.stops, strict=True):
        errors = []
        for length in range(4, (row >= 0).sum() + 1):
            given = [pool[at] for at in row[:length]]
            posterior = np.exp(slow.log_likelihood(given, scores[:length], grid) - grid**2 / 2)
            errors.append(np.sqrt(np.cov(grid, aweights=posterior, ddof=0)))
        assert min(errors[:-1], default=1) > 0.33
        assert (errors[-1] <= 0.33 and reason == 2) or (len(errors) == 9 and reason == 1)
    assert set(tests.stops) == {1, 2}


def test_stopping_on_confidence_about_a_cut(tmp_path):
    """The cut is at theta = 0.45, where 54.5 rounds up to 55."""
    pool, rules = pool_of(200), '[[levels]]\nname = "Pass"\nfrom = 55\n'
    program = adaptive(tmp_path, pool, [5, 25], "stop_at_confidence = 0.95", rules=rules)
    tests = simulated(program, 100)

    for row, scores in zip(tests.items, tests.scores, strict=True):
        given = [pool[at] for at in row if at >= 0]
        before, last = (ask(program, given[:n], scores[:n]) for n in (len(given) - 1, len(given)))
        assert not before.done and (len(given) == 5 or abs(before.theta - 0.45) <= 1.96 * before.se)
        assert last.reason == "length" or abs(last.theta - 0.45) > 1.9599 * last.se
    assert set(tests.stops) == {1, 3}


def test_an_exhausted_pool_is_reported_with_what_it_left_unmet(tmp_path):
    pool = pool_of(4, overlap=lambda n: "g" * (n > 0), area=lambda n: int(n > 0))
    program = adaptive(tmp_path, pool, 3, constraints="area one,items,area=1,2,,\n")

    answer = ask(program, pool[:2], [1, 0])

    assert (answer.done, answer.reason) == (True, "pool_exhausted")
    assert [one.name for one in answer.violations] == ["length", "area one"]
    assert "The pool ran out in 50 of 50 tests." in in_words(
        summarize(try_out(program, 1, 0, 50), None)
    )


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("x,items,area=0,11,,", "'x' needs 11, but the pool can give only 10"),
        ("x,items,area=0,7,,\ny,items,area=1,6,,", "x, y need 13 items"),
        ("x,items,area=0|1,,1,", "make too short a test"),
        (
            "x,items,area=0,,3,\ny,items,area=1,,3,\nz,items,area=2,,3,",
            "x, y, z allow 9 items of 12",
        ),
        ("x,items,area<=1,,5,\ny,items,area=0,3,,\nz,items,area=1,3,,", "y + z beyond x"),
        ("x,stimuli,,4,,\ny,items_per_stimulus,,4,5,", "x need 16 items"),
    ],
)
def test_an_impossible_blueprint_is_found_beforehand(tmp_path, cli, rows, said):
    pool = pool_of(30, area=lambda n: n % 3, stimulus=lambda n: f"S{n // 5}")

    (first, *_) = impossibilities(adaptive(tmp_path, pool, 12, constraints=rows))

    assert said in first.message and "constraints.csv, row" in first.where
    assert said in cli("tables", "check", "--tables", tmp_path, status=1).stdout


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("x,items,are=1,1,2,", "column where: There is no column 'are'. Did you mean 'area'"),
        ("x,items,area=9,,2,", "Fits no item"),
        ("x,items,__import__('os'),1,2,", "is not a term"),
        ("x,items,area>a,1,2,", "needs one number"),
        ("x,item,,1,2,", "Did you mean 'items'"),
        ("x,items,,3,2,", "below the min"),
        ("x,items,,1.5,2,", "not a count"),
        ("x,items,,1,2,0", "column weight"),
        ("x,items,,1,2,\nx,items,,1,2,", "row 3, column constraint"),
        ("x,stimuli,,1,2,", "Fits no stimulus"),
    ],
)
def test_a_faulty_constraint_is_located(tmp_path, row, said):
    with pytest.raises(ProgramError, match=said):
        adaptive(tmp_path, pool_of(9, area=lambda n: n % 3), 3, constraints=row)


@pytest.mark.parametrize("conditional", [False, True])
def test_calibration_holds_exposure_to_its_target(tmp_path, conditional):
    pool = pool_of(150, stimulus=lambda n: f"S{n // 3}" if n < 60 else "")
    cat = "exposure_thetas = [-1.5, 0, 1.5]" if conditional else ""
    program = adaptive(tmp_path, pool, 10, cat, "sets,stimuli,,2,2,\nsize,items_per_stimulus,,2,2,")

    *_, calibrated = calibrate(program, 0.25, seed=1, count=1500, rounds=24)
    (tmp_path / "exposure.csv").write_bytes(calibrated.exposure.csv())
    trial = try_out(load_program(tmp_path), 2, 0, 4000)

    groups = trial.tests.items.reshape(3 if conditional else 1, 4000, 10)
    assert max(np.bincount(group.ravel()).max() for group in groups) / 4000 < 0.29
    assert trial.rates[150:].max() < 0.29 < try_out(program, 2, 0, 200).rates.max()
    assert not trial.conformance.violated.any()


def test_calibrate_writes_the_file_and_names_what_forces_an_item(tmp_path, cli):
    before = adaptive(
        tmp_path / "p", pool_of(60), 5, "max_exposure = 0.3", "anchor,items,item=I3,1,1,"
    )

    said = cli(
        "tables", "calibrate", "--tables", tmp_path, "--program", "p", "--simulees", 500
    ).stdout

    assert "I3 is seen by 100.0%. Constraint anchor forces" in said and "(in use)" in said
    assert load_program(tmp_path / "p").digest != before.digest


@pytest.mark.parametrize("name", ["science_1000", "reading_303"])
def test_real_blueprints_are_met_and_exposure_held(tmp_path, name):
    beside = {"item_attributes": "itemattrib", "constraints": "constraints"}
    beside |= {"stimulus_attributes": "stimattrib"} if "reading" in name else {}
    beside = {key: published(f"cat_pools/{stem}_{name}.csv") for key, stem in beside.items()}
    imported = read_testdesign(published(f"cat_pools/itempool_{name}.csv"), Choices(**beside))
    counts = [row for row in imported.files["constraints.csv"] if "or_none" not in row["counts"]]
    imported.files["constraints.csv"] = counts  # All or none needs shadow tests.
    for file, rows in (imported.files | {"pool.csv": imported.pool}).items():
        (tmp_path / file).write_bytes(as_csv(rows))
    (tmp_path / "program.toml").write_text(
        f'title = "T"\nscaling_constant = 1\nlength = 30\n{ON_THETA}'
    )
    program = load_program(tmp_path)

    *_, calibrated = calibrate(program, 0.25, seed=1, count=2000, rounds=24)

    for one in (program, calibrated):
        trial = try_out(one, 2, 0, 2000)
        met = 0
        for row in trial.tests.items:
            sets = runs(values(program, row, "stimulus"))
            assert len(set(row) - {-1}) == 30 and len(dict(sets)) == len(sets)
            assert all(4 <= size <= 6 for _, size in sets)
            rules = [rule for rule in program.blueprint.constraints if rule.counts == "items"]
            met += all(rule.low <= rule.members[row].sum() <= rule.high for rule in rules)
        assert met >= 0.98 * 2000
    forced = {one.element[1]: one.forced_by for one in summarize(trial, 0.25).overexposed}
    expected = {"SC00003": "C34", "SC00004": "C34", "SC00421": "C18 + C19 beyond C7"}
    assert forced == (expected if "science" in name else {})


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("verbal", (30, 381, 76, 38, 0.2)),
        ("quantitative", (28, 348, 60, 27, 0.2)),
        ("analytical", (35, 512, 50, 43, 0.2)),
        ("mathematics", (24, 287, 40, 30, 0.2)),
        ("reading", (31, 443, 40, 27, 0.25)),
        ("writing", (30, 373, 40, 34, 0.2)),
    ],
)
def test_the_demos_have_the_sizes_of_stockings_table_1(name, sizes):
    program = load_program(demo_tables() / name)
    counts = map(
        len, [program.exposure.elements, program.reference_items, program.blueprint.constraints]
    )

    assert (program.length[0], *counts, program.cat.max_exposure) == sizes
    assert "synthetic" in program.title
    assert Conformance(program, simulated(program).items).violated.mean() < 0.02


def test_simulate_gives_each_simulee_the_same_record_in_any_batch(cli):
    few, many = (
        cli("simulate", "--program", "verbal", "--records", n, "--seed", 5).stdout
        for n in (3, 1200)
    )

    assert many.startswith(few) and len(set(many.splitlines())) == 1200
    assert {"seed", "meta", "responses"} < json.loads(few.splitlines()[0]).keys()
