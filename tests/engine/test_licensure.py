"""Variable-length tests: shares, exclusions and pretest items."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from scoring_service import ProgramError, RecordError, demo_tables, load_program, score
from scoring_service.cat.feasibility import impossibilities
from tests.support.adaptive import (
    adaptive,
    ask,
    ids_in,
    pool_of,
    replays_of,
    simulated,
    simulated_records,
)
from tests.support.programs import json_lines, parse_lines, read_csv, record_of
from tests.support.serving import Client


def shares_hold(labels, bounds, lengths):
    """In whole numbers: 100 times the count is between the percentages times the length."""
    lengths = np.array(lengths)
    for label, (low, high) in bounds.items():
        counts = 100 * np.cumsum(np.array(labels) == label)[lengths - 1]
        if (counts < low * lengths).any() or (counts > high * lengths).any():
            return False
    return True


def rows_of(column, bounds):
    return "".join(
        f"{column} {label},items,{column}={label},{low}%,{high}%,\n"
        for label, (low, high) in bounds.items()
    )


def test_two_thousand_repeaters_keep_every_rule_and_replay_exactly(cli):
    """Judged from the demo's files, with none of the engine's own counting."""
    folder = demo_tables() / "licensure"
    pool = {row["item"]: row for row in read_csv(folder / "pool.csv")}
    bounds = {
        row["constraint"]: (int(row["min"][:-1]), int(row["max"][:-1]))
        for row in read_csv(folder / "constraints.csv")
    }

    options = "--program", "licensure", "--records", 2000, "--earlier-attempts", 1
    lines = cli("simulate", *options).stdout

    lengths = Counter()
    for record in parse_lines(lines):
        given = [pool[item] for item in ids_in(record)]
        areas = [item["area"] for item in given if item["status"] == "operational"]
        groups = [item["overlap"] for item in given if item["overlap"]]
        assert shares_hold(areas, bounds, range(85, len(areas) + 1))
        assert len(record["exclude"]) >= 100 and not set(record["exclude"]) & set(ids_in(record))
        assert len(set(groups)) == len(groups) and len(set(ids_in(record))) == len(areas) + 15
        lengths[len(areas)] += 1
    assert (min(lengths), max(lengths)) == (85, 150) and len(lengths) > 40
    replays = parse_lines(cli("replay", "-", stdin=lines).stdout)
    verdicts = [(one["selection"]["verdict"], one["conformance"]["verdict"]) for one in replays]
    assert verdicts == [("exact", "ok")] * 2000


@pytest.mark.parametrize("seed", range(6))
def test_narrow_crossed_shares_hold_at_every_length(tmp_path, seed):
    """Each is the narrowest band of whole percentages that one item either way of its target fits.

    Tijdeman (1980) shows that some order keeps every count within one of its target.
    """
    rng, least = np.random.default_rng(seed), 25
    bounds = {}
    for column, n_labels in [("area", 6), ("depth", 3)]:
        targets = 100 * (1 / n_labels + rng.dirichlet(np.ones(n_labels))) / 2
        bounds[column] = {
            label: (math.floor(target - 100 / least), math.ceil(target + 100 / least))
            for label, target in enumerate(targets)
        }
    pool = pool_of(540, seed, area=lambda n: n % 6, depth=lambda n: n // 6 % 3)
    for item in pool:
        item["a"] *= 1 + (item["area"] == 0)  # Information pulls toward one area.
    rows = "".join(rows_of(column, of_column) for column, of_column in bounds.items())
    program = adaptive(tmp_path, pool, [least, 60], "information_weight = 5", rows)

    for row in simulated(program, 40).items:
        for column, of_column in bounds.items():
            assert shares_hold([pool[at][column] for at in row], of_column, range(least, 61))


def test_room_is_kept_for_mins_that_all_rise_at_one_length(tmp_path):
    """Four mins of 20% each ask for one more item at 11, 16 and 21, and one step gives only one."""
    pool = pool_of(200, area=lambda n: n % 5, a=lambda n: 3 if n % 5 == 4 else 0.5)
    bounds = dict.fromkeys(range(4), (20, 100))
    program = adaptive(tmp_path, pool, [15, 40], "information_weight = 50", rows_of("area", bounds))

    for row in simulated(program, 20).items:
        assert shares_hold([pool[at]["area"] for at in row], bounds, range(15, 41))


def test_shares_hold_at_every_length_where_each_stimulus_is_of_one_area(tmp_path):
    pool = pool_of(400, area=lambda n: n // 5 % 4, stimulus=lambda n: f"S{n // 5}" * (n < 240))
    bounds = {0: (30, 40), 1: (20, 30), 2: (20, 30), 3: (10, 20)}
    rows = rows_of("area", bounds) + "size,items_per_stimulus,,3,5,\n"

    tests = simulated(adaptive(tmp_path, pool, [40, 70], constraints=rows), 100)

    assert np.mean(tests.items < 240) > 0.3
    for row in tests.items:
        assert shares_hold([pool[at]["area"] for at in row], bounds, range(40, 71))


def test_no_stopping_rule_ends_a_test_while_a_share_is_out(tmp_path):
    pool = pool_of(40, area=lambda n: int(n < 4))
    program = adaptive(tmp_path, pool, [10, 30], "stop_at_se = 5", "one,items,area=1,15%,35%,\n")

    answers = [ask(program, pool[:length], [1] * length) for length in (11, 12, 26, 27)]

    assert [answer.done for answer in answers] == [False, True, True, False]


def test_another_engines_test_is_held_to_the_shares_of_its_own_length(tmp_path):
    pool = pool_of(40, area=lambda n: int(n < 4))
    program = adaptive(tmp_path, pool, [10, 30], constraints="one,items,area=1,15%,35%,\n")
    records = [record_of(pool[:length], [1] * length) for length in (11, 12, 26, 27)]

    said = [list(map(str, one.conformance.violations)) for one in replays_of(program, records)]

    assert said == [
        ["one: Has 4 of 11 items (36.4%), not 15% to 35%."],
        [],
        [],
        ["one: Has 4 of 27 items (14.8%), not 15% to 35%."],
    ]


def test_a_share_reads_as_people_write_it_and_is_a_count_at_a_fixed_length(tmp_path):
    pool = pool_of(120, area=lambda n: n % 2)
    spellings = [
        "7%,12.5%",
        "7.00 %,12.50 %",
        '"7,0\u00a0%","12,5\u00a0%"',
        "7 percent,12.5 Percent",
    ]

    programs = [
        adaptive(tmp_path / str(n), pool, 100, constraints=f"one,items,area=1,{bounds},\n")
        for n, bounds in enumerate([*spellings, "7,12"])
    ]

    assert len({program.digest for program in programs[:-1]}) == 1
    assert programs[0].blueprint.constraints[0].bounds_at(100) == (7, 12)
    assert (simulated(programs[0], 5).items == simulated(programs[-1], 5).items).all()


@pytest.mark.parametrize(
    ("row", "cat", "said"),
    [
        (
            "x,items,area=0,15%,15%,",
            "",
            "In a test of 10 items, this asks for at least 2 and at most 1",
        ),
        ("x,items,area=0,40%,20%,", "", "with the min below the max"),
        ("x,items,area=0,3,25%,", "", "at least 3 and at most 2"),
        ("x,items,area=0,0.15,,", "", "or a share such as 15%"),
        ("x,items,area=0,,120%,", "", "column max: '120%' is not a share"),
        ("x,items,block=B,10%,,", "", "All its items are in the block 'B'"),
        ("x,stimuli,,10%,,", "", "this row counts stimuli"),
        ("x,items,area=0,10%,,", 'selection = "max_information"', "would not keep the share"),
    ],
)
def test_a_share_that_cannot_work_is_refused(tmp_path, row, cat, said):
    pool = pool_of(
        30, area=lambda n: n % 3, stimulus=lambda n: f"S{n // 5}", block=lambda n: "B" * (n < 10)
    )

    with pytest.raises(ProgramError, match=said):
        adaptive(tmp_path, pool, [10, 20], cat, row)


@pytest.mark.parametrize(
    ("bounds", "said"),
    [
        ({0: (30, 100), 1: (30, 100), 2: (30, 100)}, "need 12 items in a test of 11"),
        ({0: (0, 35), 1: (0, 35), 2: (0, 40)}, "allow 10 items in a test of 11"),
        ({0: (60, 100)}, "needs 11 items in a test of 17, but the pool has only 10"),
    ],
)
def test_shares_that_fail_together_at_some_length_are_found_beforehand(tmp_path, bounds, said):
    pool = pool_of(30, area=lambda n: n % 3)
    program = adaptive(tmp_path, pool, [10, 20], constraints=rows_of("area", bounds))

    (fault,) = impossibilities(program)

    assert said in fault.message and "constraints.csv, row" in fault.where


def test_an_excluded_item_gives_way_to_the_next_best_which_may_be_its_enemy(tmp_path):
    pool = [{"item": f"I{n}", "a": 2 - n / 4, "b": 0, "overlap": "g" * (n < 2)} for n in range(4)]
    program = adaptive(tmp_path, pool, 2)

    answers = [ask(program, exclude=[f"I{n}" for n in range(count)]) for count in range(5)]

    assert [answer.item for answer in answers] == ["I0", "I1", "I2", "I3", None]
    assert answers[-1].reason == "pool_exhausted"


def test_a_stimulus_that_exclusions_leave_too_short_is_not_entered(tmp_path):
    pool = pool_of(9, stimulus=lambda n: f"S{n // 3}", b=lambda n: 0, a=lambda n: 2 if n < 3 else 1)
    program = adaptive(tmp_path, pool, 3, constraints="size,items_per_stimulus,,3,3,\n")

    assert ask(program).stimulus == "S0" != ask(program, exclude=["I1"]).stimulus


def test_an_excluded_item_is_a_violation_in_any_engines_record(tmp_path):
    pool = pool_of(9)
    record = record_of(pool[:3], [1, 0, 1], exclude=["I7", "I1"])

    (replayed,) = replays_of(adaptive(tmp_path, pool, 3), [record])

    assert list(map(str, replayed.conformance.violations)) == [
        "I1: Is given at step 2, though the record excludes it."
    ]


def test_exclude_may_name_a_retired_item_but_no_misspelled_one(cli, tables, keys):
    adaptive(tables / "p", pool_of(9), 3)
    cli("tables", "keep", "--tables", tables, "--program", "p")
    adaptive(tables / "p", pool_of(8), 3)
    client, record = Client(tables, keys), record_of([], [], program="p", seed=1)

    retired, misspelled, text = (
        client.post("/v1/next-item", record | {"exclude": ids}).json
        for ids in (["I8"], ["i1"], "I1")
    )

    assert retired["item"] and "Did you mean 'I1'?" in misspelled["detail"]
    assert text["errors"][0]["pointer"] == "/exclude"


@pytest.mark.parametrize("cell", ["{};{}", " {}; {}; ", '"{}, {}"', "\"['{}', '{}']\""])
def test_exclude_travels_in_a_column_and_is_signed_with_the_record(cli, tmp_path, keys, cell):
    program = adaptive(tmp_path / "p", pool_of(20), 1)
    best = ask(program).item
    excluded = [ask(program, exclude=[best]).item, best]
    record = record_of([{"item": ask(program, exclude=excluded).item}], [1], seed=1, program="p")
    table = f"ID,Seed,Exclude,Item,Score\nt-1,1,{cell.format(*excluded)},{ids_in(record)[0]},1\n"
    options = "--tables", tmp_path, "--program", "p"

    cli("replay", "-", *options, stdin=table)
    cli("replay", "-", *options, stdin=json_lines([record]), status=1)

    salts = [
        json.loads(cli("score", "-", *options, "--sign", "--keys", keys, stdin=text).stdout)["salt"]
        for text in (
            table,
            json_lines([record | {"exclude": excluded[::-1]}]),
            json_lines([record]),
        )
    ]
    assert salts[0] == salts[1] != salts[2]


def with_pretest(count, n_pretest, **columns):
    return pool_of(count, status=lambda n: "pretest" * (n < n_pretest), **columns)


def test_pretest_items_and_their_places_are_drawn_evenly(tmp_path):
    """Even those whose enemies are the pool's best items, which every other test is given."""
    pool = with_pretest(
        60, 12, overlap=lambda n: f"g{n % 12}" * (n % 12 < 3 and n < 24), a=lambda n: 1 + (n < 15)
    )
    program = adaptive(tmp_path, pool, [6, 12], "pretest_items = 3\nstop_at_se = 0.5")

    tests = [[int(item[1:]) for item in ids_in(one)] for one in simulated_records(program, 3000)]

    places, items = np.array([(at, n) for test in tests for at, n in enumerate(test) if n < 12]).T
    assert len(items) == 9000 and set(places) == set(range(8))
    assert stats.chisquare(np.bincount(items)).pvalue > 0.01
    assert stats.chisquare(np.bincount(places)).pvalue > 0.01
    assert not any(n in test and n + 12 in test for test in tests for n in range(3))


def test_pretest_items_change_no_scored_choice_and_split_no_stimulus_or_block(tmp_path):
    pool = with_pretest(
        70,
        10,
        stimulus=lambda n: f"S{n // 5}" * (20 <= n < 60),
        block=lambda n: "B" * (n >= 60),
    )
    rows = "size,items_per_stimulus,,3,4,\nsets,stimuli,,2,2,\nblock,items,block=B,3,3,\n"
    plain, program = (
        adaptive(tmp_path / str(n), pool, 12, f"pretest_items = {n}", rows) for n in (0, 4)
    )

    records = simulated_records(program, 150)

    for record, without in zip(records, simulated_records(plain, 150), strict=True):
        given = [pool[int(item[1:])] for item in ids_in(record)]
        groups = [g for g, _ in itertools.groupby(i["stimulus"] + i["block"] for i in given) if g]
        assert len(given) == 16 and len(groups) == len(set(groups)) == 3
        assert [item["item"] for item in given if not item["status"]] == ids_in(without)
    assert {one.verdict for one in replays_of(program, records)} == {"exact"}


def test_a_live_test_does_not_mark_its_pretest_items_and_is_audited(keys):
    client, program = Client(demo_tables(), keys), load_program(demo_tables() / "licensure")
    (expected,) = simulated_records(program, 1, earlier_attempts=1)
    record, shapes = expected | {"responses": [], "digest": program.digest}, set()

    for position, response in enumerate(expected["responses"], 1):
        answer = client.post("/v1/next-item", record).json
        assert (answer["item"], answer["position"]) == (response["item"], position)
        shapes.add(tuple(answer))
        record["responses"].append(response)

    last = client.post("/v1/next-item", record).json
    assert len(shapes) == 1 and (last["done"], last["violations"]) == (True, [])
    result = client.score(record)
    assert result["max_score"] == len(record["responses"]) - 15
    assert result["scores"]["mle"]["theta"] == pytest.approx(last["theta"], abs=1e-12)
    assert client.audit(record, result)["checks"]["selection"] == "ok"


def test_replay_finds_a_pretest_item_that_is_missing_or_is_another(tmp_path):
    program = adaptive(tmp_path, with_pretest(30, 10), 6, "pretest_items = 1")
    (record,) = simulated_records(program, 1)
    (place,) = [at for at, item in enumerate(ids_in(record)) if len(item) == 2]
    before, (due, *after) = record["responses"][:place], record["responses"][place:]
    other = due | {"item": "I0" if due["item"] != "I0" else "I1"}

    missing, swapped = replays_of(
        program, [record | {"responses": [*before, *put, *after]} for put in ([], [other])]
    )

    for replayed in (missing, swapped):
        assert (replayed.selection.step, replayed.selection.expected) == (place + 1, due["item"])
    assert str(*missing.conformance.violations) == "pretest: Has 0 pretest items, not 1."
    assert score(program, record | {"responses": before + after}) == score(program, record)
    with pytest.raises(RecordError, match="Has 5 items, pretest aside"):
        score(program, record | {"responses": record["responses"][:-1]})


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        (
            {"status": lambda n: "pretest" * (n < 2)},
            "more than the 2 items with the status pretest",
        ),
        ({"stimulus": lambda n: "S" * (n == 1)}, "Pretest item 'I1' has a stimulus or a block"),
        ({"block": lambda n: "B" * (n >= 5)}, "pretest items would stand out"),
    ],
)
def test_pretest_items_that_cannot_be_placed_are_refused(tmp_path, columns, said):
    pool = pool_of(20, **{"status": lambda n: "pretest" * (n < 5)} | columns)

    with pytest.raises(ProgramError, match=f"cat.pretest_items: .*{said}"):
        adaptive(tmp_path, pool, 5, "pretest_items = 3")
