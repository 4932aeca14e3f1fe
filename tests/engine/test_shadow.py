"""Shadow tests. The authority is brute force over every test of a small pool."""

import json
import math
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from scoring_service import ProgramError, demo_tables, load_program
from scoring_service.cat.calibration import calibrate
from scoring_service.cat.feasibility import impossibilities
from scoring_service.cat.simulation import try_out
from scoring_service.cat.summary import summarize
from scoring_service.draws import keys_of, uniform
from scoring_service.engine.shadow import solver
from tests.support import brute_force
from tests.support.adaptive import (
    adaptive,
    ask,
    ids_in,
    pool_of,
    replays_of,
    simulated_records,
)
from tests.support.programs import json_lines, record_of
from tests.support.serving import ROOT, Client

SHADOW = 'selection = "shadow"\n'
LENGTH = 5


def small_design(seed):
    """12 items, many of them alike so that tests tie, under rules of every kind."""
    rng = np.random.default_rng(seed)
    curves = pool_of(4 if seed % 2 else 12, seed, ("3pl", "gpcm"))
    stimuli = ["S1"] * 3 + ["S2"] * 2 + ["S3"] * 2 if seed % 3 else []
    pool = []
    for at, number in enumerate(rng.permutation(12)):
        stimulus = stimuli[at] if at < len(stimuli) else ""
        block = "B" if seed % 4 == 1 and (stimulus == "S1" or at >= 10) else ""
        pool.append(
            curves[rng.integers(len(curves)) if seed % 2 else at]
            | {"item": f"I{number}", "stimulus": stimulus, "block": block}
            | {"topic": at % 3, "kind": int(rng.permutation(2)[0]) if at > 1 else at}
            | {"level": 1 if block else (at // 5 if stimulus else int(rng.integers(3)))}
            | {"overlap": "G" if at in (2, 8, 9) else "", "pair": int(at in (4, 11))}
        )
    rules = [
        (f"{column} {value}", "items", column, value, low, low + int(rng.integers(2)), weight)
        for column, value, weight in [("topic", 0, 1), ("topic", 1, 2), ("kind", 1, 0.5)]
        for low in [int(rng.integers(1, 4))]
    ]
    rules.append(("pair", "all_items_or_none", "pair", 1, "", "", 3))
    if stimuli:
        rules.append(("sets", "stimuli", "", "", 1, 2, 1))
        rules.append(("set size", "items_per_stimulus", "", "", 2, 2 + seed % 2, 1))
    return pool, rules, "level" if seed % 5 < 2 else None


def program_of(folder, pool, rules, order_by=None, length=LENGTH, **files):
    cat = SHADOW + (f'order_by = "{order_by}"\n' if order_by else "")
    return adaptive(folder, pool, length, cat, brute_force.constraints_csv(rules), **files)


def refusals_of(k, seed, fewest):
    """A refusal's grade is ceil(4 sqrt(draw / K)) - 4, and a stimulus's counts for its fewest items."""
    names = [f"{'item' if name[0] == 'I' else 'stimulus'}:{name}" for name in k]
    draws = uniform(np.array([seed], np.uint64), 0, keys_of(names))
    return {
        name: max(math.ceil(4 * math.sqrt(draw / k[name])) - 4, 0) * (1 if "I" in name else fewest)
        for name, draw in zip(k, draws, strict=True)
    }


def compare_with_brute_force(folder, seed):
    """Give three tests, and return how many steps had tied tests, and how many had misses."""
    pool, rules, order_by = small_design(seed)
    k = {"I1": 0.3, "I2": 0.5, "I7": 0.1} | ({"S2": 0.4} if seed % 3 else {})
    rows = [f"{'item' if 'I' in name else 'stimulus'},{name},{k[name]}\n" for name in k]
    program = program_of(folder, pool, rules, order_by, exposure="kind,id,k\n" + "".join(rows))
    tests, rng = brute_force.all_tests(pool, rules, LENGTH), np.random.default_rng(seed)
    n_ties = n_misses = 0
    for test_seed in range(3):
        barred = rng.choice(12, test_seed, replace=False).tolist()
        exclude, refusals = [pool[at]["item"] for at in barred], refusals_of(k, test_seed, 2)
        given, scores = [], []
        while not (
            answer := ask(program, [pool[at] for at in given], scores, test_seed, exclude=exclude)
        ).done:
            expected, n_best = brute_force.next_item(
                pool, tests, given, answer.theta, barred, order_by, refusals
            )
            assert answer.item == pool[expected]["item"]
            given.append(expected), scores.append(int(rng.integers(2)))
            n_ties += n_best > 1
        least_cost = min(cost for test, cost in tests.items() if test.isdisjoint(barred))
        assert tests[frozenset(given)] == least_cost
        assert bool(answer.violations) == (least_cost > 0)
        n_misses += least_cost > 0
    return n_ties, n_misses


def test_each_item_is_the_first_of_any_best_test(tmp_path):
    n_ties, n_misses = np.sum(
        [compare_with_brute_force(tmp_path / f"p{n}", n) for n in range(24)], 0
    )

    assert n_ties > 30 and 5 < n_misses < 50  # Both cases, and the usual one, were met.


def test_a_search_that_is_left_to_highs_chooses_the_same_items(tmp_path, monkeypatch):
    monkeypatch.setattr(solver, "MOST_NODES", 0)

    assert sum(compare_with_brute_force(tmp_path / f"p{n}", n)[0] for n in (1, 3, 5)) > 3


def test_a_blueprint_is_called_impossible_just_when_no_test_meets_it(tmp_path):
    """Each conflict cannot be met, though it can without any one of its rules."""

    def can_be_met(pool, rules, names):
        pool = pool if "g" in names else [item | {"overlap": ""} for item in pool]
        rules = [rule for rule in rules if rule[0] in names]
        return 0 in brute_force.all_tests(pool, rules, LENGTH).values()

    n_impossible = 0
    for seed in range(24):
        pool, rules, _ = small_design(seed)

        faults = impossibilities(program_of(tmp_path / f"p{seed}", pool, rules))

        assert bool(faults) != can_be_met(pool, rules, {"g", *(rule[0] for rule in rules)})
        for names in (set(re.findall("'(.*?)'", fault.message)) for fault in faults):
            assert not can_be_met(pool, rules, names)
            assert all(can_be_met(pool, rules, names - {name}) for name in names)
        n_impossible += bool(faults)
    assert 3 < n_impossible < 20


def test_check_names_a_conflict_that_only_whole_numbers_have(tmp_path, cli):
    """Passages of exactly 4 items cannot make a test of 10."""
    pool = pool_of(40, stimulus=lambda n: f"S{n // 4}", topic=lambda n: n % 2)
    rules = "passage,items_per_stimulus,,4,4,\ntopic,items,topic=1,2,9,"
    adaptive(tmp_path / "p", pool, 10, SHADOW, rules)

    said = cli("tables", "check", "--tables", tmp_path, status=1).stdout

    assert "constraints.csv, row 2: No test of 10 items can meet constraint 'passage'." in said
    adaptive(tmp_path / "p", pool, 12, SHADOW, rules)
    assert "12 items can meet the whole" in cli("tables", "check", "--tables", tmp_path).stdout


def test_stimuli_may_be_all_or_none_and_in_order(tmp_path):
    pool = pool_of(12, stimulus=lambda n: f"S{n // 2}", pair=lambda n: int(n < 4))
    pool = [item | {"rank": -(n // 2)} for n, item in enumerate(pool)]
    rules = [("pair", "all_stimuli_or_none", "pair", 1, "", "", 1)]
    stimuli = "stimulus,pair,rank\n" + "".join(f"S{n},{int(n < 2)},{-n}\n" for n in range(6))
    bare = [{key: item[key] for key in item.keys() - {"pair", "rank"}} for item in pool]
    program = program_of(tmp_path, bare, rules, "Rank", stimuli=stimuli)
    tests = brute_force.all_tests(pool, rules, LENGTH)

    for record in simulated_records(program, 6):
        given = [int(name[1:]) for name in ids_in(record)]
        scores = [response["score"] for response in record["responses"]]
        for step, item in enumerate(given):
            theta = ask(program, [pool[at] for at in given[:step]], scores[:step]).theta
            assert brute_force.next_item(pool, tests, given[:step], theta, (), "rank")[0] == item


def test_replay_names_a_broken_order_and_half_of_an_all_or_none(tmp_path):
    pool = pool_of(8, level=lambda n: ["b", 2, 10, "", "A"][n % 5], pair=lambda n: int(n > 5))
    program = program_of(
        tmp_path, pool, [("pair", "all_items_or_none", "pair", 1, "", "", 1)], "level"
    )
    in_order, disordered = (
        [pool[at] for at in test] for test in ([1, 2, 4, 0, 3], [2, 6, 4, 0, 3])
    )

    sound, broken = replays_of(
        program, [record_of(test, [1] * 5) for test in (in_order, disordered)]
    )

    assert sound.conformance.violations == []
    assert list(map(str, broken.conformance.violations)) == [
        "order_by: Has I2 before I6, against the order of level.",
        "pair: Has 1 of its 2 items, not all or none.",
    ]


def test_a_pool_that_has_no_whole_test_left_gives_what_it_has(tmp_path):
    pool = pool_of(6)
    program, exclude = program_of(tmp_path, pool, []), ["I0", "I1", "I2", "I3"]

    assert ask(program, pool[4:5], [1], exclude=exclude).item == "I5"
    assert ask(program, pool[4:], [1, 1], exclude=exclude).reason == "pool_exhausted"


@pytest.mark.parametrize(
    "cat", ['interim = "mle"', 'criterion = "posterior_weighted_information"', "start_theta = 2"]
)
def test_without_constraints_it_is_selection_by_maximum_information(tmp_path, cat):
    """The best test then holds the best item. Pretest items and exclusions are the same too."""
    pool = pool_of(40, status=lambda n: "pretest" * (n % 8 == 0))
    cat = f"{cat}\npretest_items = 2\nstop_at_se = 0.5\n"
    shadow, plain = (
        adaptive(tmp_path / name / "p", pool, [4, 8], f'{cat}selection = "{name}"')
        for name in ("shadow", "max_information")
    )

    assert simulated_records(shadow, 8, 1) == simulated_records(plain, 8, 1)


def test_shares_hold_at_every_length_for_repeaters_with_pretest_items(tmp_path):
    """The items of area 0 are far better, and the mins of the other three rise together."""
    pool = pool_of(130, area=lambda n: n % 4, overlap=lambda n: f"G{n // 2}" * (n % 10 < 2))
    pool = [item | {"a": 2 if item["area"] == 0 else 0.5} for item in pool]
    pool = [item | {"status": "pretest" * (n % 13 == 0)} for n, item in enumerate(pool)]
    rules = [(f"area {area}", "items", "area", area, "15%", "60%", 1) for area in range(4)]
    cat = SHADOW + 'interim = "wle"\npretest_items = 2\nstop_at_se = 0.42'
    program = adaptive(tmp_path, pool, [10, 22], cat, brute_force.constraints_csv(rules))

    records = simulated_records(program, 8, earlier_attempts=1)

    lengths = set()
    for record in records:
        seen = [int(name[1:]) for name in ids_in(record)]
        given = [at for at in seen if at % 13]
        lengths.add(len(given))
        assert len(seen) == len(given) + 2 and not set(ids_in(record)) & set(record["exclude"])
        assert brute_force.cost_of_misses(pool, [], seen) == 0
        for length in range(10, len(given) + 1):
            assert brute_force.cost_of_misses(pool, rules, given[:length]) == 0
    assert len(lengths) > 2 and {one.verdict for one in replays_of(program, records)} == {"exact"}


def test_a_test_that_may_stop_early_can_still_reach_its_greatest_length(tmp_path):
    """I0 is by far the best item, but its enemies are needed for a test of six."""
    pool = pool_of(7, overlap=lambda n: ["A;B", "A", "B"][n] if n < 3 else "")
    pool = [item | {"a": 0.5 if n else 3, "b": 0} for n, item in enumerate(pool)]

    program = adaptive(tmp_path, pool, [2, 6], SHADOW + "stop_at_se = 0.01")

    for record in simulated_records(program, 3):
        assert sorted(ids_in(record)) == ["I1", "I2", "I3", "I4", "I5", "I6"]


def test_a_test_of_whole_stimuli_stops_at_the_first_length_that_they_can_make(
    tmp_path, monkeypatch
):
    """No search is needed to see that stimuli of 4 items make neither 21, 22 nor 23."""
    monkeypatch.delattr(solver.Solver, "_with_cutting_planes")
    pool = pool_of(120, stimulus=lambda n: f"S{n // 4}")
    cat, rules = SHADOW + "stop_at_se = 5", "size,items_per_stimulus,,4,4,"

    (record,) = simulated_records(adaptive(tmp_path, pool, [21, 32], cat, rules), 1)

    assert len(record["responses"]) == 24


def test_a_test_ends_where_no_longer_one_would_meet_the_blueprint(tmp_path):
    pool = pool_of(8, kind=lambda n: int(n < 5))
    program = adaptive(tmp_path, pool, [2, 4], SHADOW, "few,items,kind=1,,2,")

    answer = ask(program, [pool[0], pool[1], pool[5]], [1, 1, 1], exclude=["I6", "I7"])

    assert (answer.reason, answer.violations) == ("pool_exhausted", [])


def test_calibration_keeps_exposure_to_its_target_and_every_blueprint(tmp_path):
    pool = pool_of(40, topic=lambda n: n % 2)
    program = adaptive(tmp_path, pool, 3, SHADOW, "topic,items,topic=1,1,1,")

    *_, calibrated = calibrate(program, 0.4, seed=1, count=120, rounds=9)

    before, after = (summarize(try_out(one, 2, 0, 300), 0.4) for one in (program, calibrated))
    assert before.greatest_rate > 0.9 and 0.3 < after.greatest_rate <= 0.4
    assert after.blueprint_met == 1


@pytest.mark.parametrize(
    ("cat", "constraints", "length", "message"),
    [
        ('order_by = "level"', None, 4, "cat.order_by: Only shadow tests"),
        ("", "pair,all_items_or_none,level=1,,,", 4, "row 2: Only shadow tests"),
        (SHADOW, "pair,All items or none,level=1,2,,", 4, "takes no min or max"),
        (SHADOW, "pair,all_items_or_none,level=1,,,", [4, 6], "needs a test of fixed length"),
        (SHADOW + 'order_by = "levle"', None, 4, "Did you mean 'level'?"),
        (SHADOW + 'order_by = "b"', None, 4, "stimulus 'S0' differ in 'b'"),
        (SHADOW + "randomesque = 3", None, 4, "cat.randomesque: Would only shuffle"),
        (SHADOW + "information_weight = 1", None, 4, "cat.information_weight: Never applies"),
    ],
)
def test_what_would_not_work_is_refused_by_name(tmp_path, cat, constraints, length, message):
    pool = pool_of(8, level=lambda n: n // 2, stimulus=lambda n: f"S{n // 2}")

    with pytest.raises(ProgramError, match=re.escape(message)):
        adaptive(tmp_path, pool, length, cat, constraints)


@pytest.fixture(scope="module")
def demo_program():
    return load_program(demo_tables() / "shadow")


def test_the_service_gives_the_simulated_test_and_audits_it(demo_program, tables, keys):
    (tables / "shadow").symlink_to(demo_program.folder)
    client, (_, record) = Client(tables, keys), simulated_records(demo_program, 2)

    answers = [
        client.post("/v1/next-item", record | {"responses": record["responses"][:step]}).json
        for step in reversed(range(21))  # No request can rest on the one before it.
    ]

    assert [answer.get("item") for answer in answers[::-1]] == [*ids_in(record), None]
    assert answers[0]["violations"] == []
    assert client.audit(record, client.score(record))["verdict"] == "ok"


def test_threads_that_share_a_program_choose_as_one_does(demo_program):
    def items_of(first):
        return try_out(demo_program, 1, first, 2).tests.items.tolist()

    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(items_of, [0, 2, 4]))

    assert (
        np.vstack(together).tolist() == try_out(replace(demo_program), 1, 0, 6).tests.items.tolist()
    )


REPLAY = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from scoring_service.cli import commands
commands(sys.argv[1:], standalone_mode=False)
highspy = sys.modules.get("highspy")
print(highspy and highspy.Highs().version())
"""


def replayed_with(packages, *arguments):
    """The verdicts on selection, and the version of HiGHS that was loaded."""
    command = [sys.executable, "-c", REPLAY, packages, "replay", *arguments]
    *lines, version = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return {json.loads(line)["selection"]["verdict"] for line in lines}, version


def test_tests_replay_under_the_oldest_highs_that_is_allowed(demo_program, tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (oldest,) = [need.split(">=")[1] for need in needs if need.startswith("highspy")]
    install = [sys.executable, "-m", "uv", "pip", "install", "--no-deps", "--only-binary", ":all:"]
    install += ["--python", sys.executable, "--target", tmp_path / "old", f"highspy=={oldest}"]
    if subprocess.run(install, capture_output=True).returncode:
        pytest.skip(f"the package index gives no wheel of highspy {oldest} for this Python")
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/shadow").symlink_to(demo_program.folder)
    records = simulated_records(demo_program, 8)
    for seed in range(1, 12, 2):  # These are full of ties.
        program = program_of(tmp_path / f"tables/p{seed}", *small_design(seed))
        records += [one | {"id": f"{seed}-{one['id']}"} for one in simulated_records(program, 4)]
    (tmp_path / "records.jsonl").write_text(json_lines(records))

    verdicts, version = replayed_with(
        tmp_path / "old", tmp_path / "records.jsonl", "--tables", tmp_path / "tables"
    )

    assert verdicts == {"exact"}
    assert version.startswith(oldest) and version != solver.highspy.Highs().version()


def test_a_program_without_shadow_tests_does_not_load_highs(tmp_path):
    records = demo_tables() / "demo/examples/records.jsonl"

    assert replayed_with(tmp_path, records) == ({"exact"}, "None")
