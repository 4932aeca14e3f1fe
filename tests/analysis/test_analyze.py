"""The command and the library call, their files, and the report as a reader meets it."""

import re
import subprocess
import sys
from html import unescape

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from scoring_service import InputError, analyze, demo_tables, load_program, score
from scoring_service.analysis.reading import ENDINGS
from scoring_service.cli import commands
from tests.support import slow
from tests.support.adaptive import adaptive, pool_of
from tests.support.cohorts import findings_of, take_tests
from tests.support.multistage import modules_of, multistage, on_path
from tests.support.programs import copies, json_lines, parse_lines, read_csv, record_of, write_csv
from tests.support.reporting import axe_violations
from tests.support.serving import browser_page

N_TESTS, HOSTILE = 600, "=<b>北京 $x$</b>"


def sentences(folder):
    html = re.sub(
        r"(?s)<style>.*?</style>|<[^>]*>", " ", (folder / "report.html").read_text("utf-8")
    )
    return " ".join(unescape(html).split())


def summary_in(folder):
    return {row["statistic"]: row["value"] for row in read_csv(folder / "summary.csv")}


class Analyzed:
    """A cohort with answers, times, groups and a pretest item. The most used item is miskeyed, test
    0 is five times as fast as the others, test 1 timed out, and test 2 has a faulty item."""

    def __init__(self, folder):
        rng, self.out = np.random.default_rng(2), folder / "out"
        pool = pool_of(30, key=lambda n: "ABCDE"[n % 5], topic=lambda n: n % 2)
        cat, rules = (
            "max_exposure = 0.3\nexposure_thetas = [-1, 1]",
            '[[levels]]\nname = "<i>Pass"\nfrom = 50\n',
        )
        theta, pretest = (
            rng.normal(0, 1, N_TESTS),
            {"item": "new", "model": "2pl", "status": "pretest", "key": "B"},
        )
        program = adaptive(folder / "plain", pool, 12, cat)
        self.miskeyed = np.bincount(take_tests(program, theta, rng).items.ravel()).argmax()
        self.cohort = cohort = take_tests(program, theta, rng, miskeyed=[self.miskeyed])
        pool[self.miskeyed]["item"] = HOSTILE
        self.program = adaptive(
            folder / "tables/p", [*pool, pretest], 12, cat, "odd,items,topic = 1,5,7,1\n", rules
        )
        self.schools = (
            ["North"] * 300 + [HOSTILE] * 200 + [" north"] * 90 + ["Tiny"] * 4 + [None] * 6
        )
        knows = rng.random(N_TESTS) < 1 / (1 + np.exp(-1.7 * (theta - 0.5)))
        seconds = rng.lognormal(3.5, 0.3, cohort.items.shape).round(1)
        seconds[0] /= 5
        self.records = [
            {
                "program": "p",
                "id": f"t{n}",
                "meta": {"School": self.schools[n]},
                "responses": [
                    {"item": pool[item]["item"], "answer": answer, "seconds": time}
                    for item, answer, time in zip(
                        cohort.items[n],
                        cohort.answers[n].tolist(),
                        seconds[n].tolist(),
                        strict=True,
                    )
                ]
                + [{"item": "new", "answer": "b" if knows[n] else "C"}],
            }
            for n in range(N_TESTS)
        ]
        self.records[1]["ended"], self.records[2]["responses"][0]["item"] = "time", "unknown"
        self.items = np.delete(cohort.items, 2, axis=0)
        (folder / "in.jsonl").write_text(json_lines(self.records))
        reading = [folder / "in.jsonl", "--tables", folder / "tables"]
        self.done, scored = (
            CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
            for arguments in (
                ["analyze", *reading, "--group", "school", "-o", self.out],
                ["score", *reading],
            )
        )
        self.results = parse_lines(scored.stdout)


@pytest.fixture(scope="module")
def analyzed(tmp_path_factory):
    return Analyzed(tmp_path_factory.mktemp("analyzed"))


def test_the_report_opens_with_what_needs_attention(analyzed):
    opening = sentences(analyzed.out).partition("What was not tested")[0]

    assert analyzed.done.exit_code == 1 and "599 analyzed, 1 not." in analyzed.done.stderr
    for finding in [
        "1 of 600 records could not be scored",
        f"The key looks wrong for 1 item: {HOSTILE}.",
        "The exposure target of 30% was not met",
        "1 constraint was not always met, most often odd",
    ]:
        assert finding in opening and finding in analyzed.done.stderr
    assert "no evidence of cheating" in sentences(analyzed.out)


def test_the_report_is_accessible_and_users_text_stays_text(analyzed):
    with browser_page(java_script_enabled=True) as page:
        page.goto((analyzed.out / "report.html").as_uri())

        assert axe_violations(page) == {}
        assert page.locator("main i").count() == 0 and page.get_by_text(HOSTILE).count() > 3
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
    files = {str(path.relative_to(analyzed.out)) for path in analyzed.out.rglob("*.*")}
    assert files - {"report.html"} == {link for link in links if link[0] != "#"}
    for path in analyzed.out.rglob("*.csv"):
        assert not re.search(r'(?m)(^|,)"?=', path.read_text("utf-8")), path.name


def test_people_have_the_scores_that_score_gives_and_their_own_flags(analyzed):
    rows = read_csv(analyzed.out / "people.csv")

    assert [row["id"] for row in rows] == [f"t{n}" for n in range(N_TESTS)]
    assert "'unknown' is not in the pool" in rows[2]["left_out"]
    for row, result in zip(rows, analyzed.results, strict=True):
        assert row["reported_scaled"] == str(result.get("reported", {}).get("scaled", ""))
    assert [row["ended"] for row in rows[:2]] == ["length", "time"]
    assert "fast" in rows[0]["flags"] and float(rows[0]["speed"]) == pytest.approx(5, rel=0.25)
    n_flagged = sum("fast" in row["flags"] or "slow" in row["flags"] for row in rows[1:])
    assert n_flagged <= stats.binom.ppf(0.99, N_TESTS, 0.01)


def test_exposure_overlap_and_misses_are_the_cohorts_own(analyzed):
    has = np.array([np.isin(np.arange(30), row) for row in analyzed.items]).astype(int)
    common, n_odd = has @ has.T, has[:, 1::2].sum(axis=1)

    summary, rows = summary_in(analyzed.out), read_csv(analyzed.out / "items.csv")

    assert [float(row["exposure"]) for row in rows[:30]] == pytest.approx(has.mean(axis=0))
    assert float(summary["overlap"]) == pytest.approx(common[np.triu_indices(599, 1)].mean() / 12)
    assert int(summary["unused_items"]) == (has.sum(axis=0) == 0).sum()
    (miss,) = read_csv(analyzed.out / "violations.csv")
    assert int(miss["tests"]) == ((n_odd < 5) | (n_odd > 7)).sum() > 0
    for row, rate in zip(rows, has.mean(axis=0), strict=False):
        assert ("exposure" in row["flags"]) == (rate > 0.35) or 0.33 < rate <= 0.35


def test_each_options_share_is_counted_and_the_right_one_rises_with_ability(analyzed):
    is_given = analyzed.cohort.items == analyzed.miskeyed
    is_given[2] = False

    rows = [row for row in read_csv(analyzed.out / "options.csv") if row["item"] == f"'{HOSTILE}"]

    letters, counts = np.unique(analyzed.cohort.answers[is_given], return_counts=True)
    assert [(row["option"], int(row["n"])) for row in rows] == list(
        zip(letters, counts, strict=True)
    )
    keyed, right = rows[analyzed.miskeyed % 5], rows[(analyzed.miskeyed + 1) % 5]
    assert keyed["is_key"] == "yes"
    assert float(right["share_in_fifth_5"]) > float(right["share_in_fifth_1"]) + 0.2


def test_a_small_group_is_suppressed_everywhere_but_in_people(analyzed):
    rows = {row["group"]: row for row in read_csv(analyzed.out / "groups.csv")}

    scaled = [r["reported"]["scaled"] for r in analyzed.results[300:500]]
    assert [row["n"] for row in rows.values()] == ["389", "200", "", ""]
    assert float(rows[f"'{HOSTILE}"]["mean"]) == pytest.approx(np.mean(scaled))
    assert set(rows["Tiny"].values()) == {"Tiny", "", "yes"}
    assert "Tiny" not in sentences(analyzed.out) + (analyzed.out / "dif.csv").read_text("utf-8")


def test_a_pretest_item_is_keyed_and_calibrated_from_its_answers(analyzed):
    (row,) = read_csv(analyzed.out / "pretest.csv")

    assert (row["item"], row["status"], row["key"], row["n"]) == ("new", "pretest", "B", "599")
    for name, truth in [("a", 1), ("b", 0.5)]:
        assert float(row[name]) == pytest.approx(truth, abs=3 * float(row[f"se_{name}"]))


def test_the_export_has_each_response_in_its_cell(analyzed):
    rows, abilities = (
        read_csv(analyzed.out / f"export/{name}.csv") for name in ("responses", "abilities")
    )

    names = [f"I{n}" if n != analyzed.miskeyed else f"'{HOSTILE}" for n in range(30)]
    for row, person in zip(rows, abilities, strict=True):
        n = int(person["id"][1:])
        given = zip(analyzed.cohort.items[n], analyzed.cohort.scores[n], strict=True)
        assert row.pop("new") in "01"
        assert {name: cell for name, cell in row.items() if cell} == {
            names[i]: str(s) for i, s in given
        }
        assert float(person["theta"]) == pytest.approx(
            analyzed.results[n]["scores"]["mle"]["theta"], abs=1e-7
        )
    assert len(rows) == 599


def test_a_table_gives_what_the_same_records_give_as_json(analyzed):
    lines = [
        f"{record['id']},{one['item']},{one['answer']},{one.get('seconds', '')}\n"
        for record in analyzed.records[:2] + analyzed.records[3:]
        for one in record["responses"]
    ]

    findings = findings_of(analyzed.program, "id,item,answer,seconds\n" + "".join(lines))

    rows = read_csv(analyzed.out / "items.csv")
    for column, found in [
        ("drift", findings.departures.drift),
        ("typical_seconds", findings.speed.typical_seconds),
    ]:
        np.testing.assert_allclose([float(row[column] or "nan") for row in rows], found, rtol=1e-6)
    (pasted,) = read_csv(analyzed.out / "pretest.csv")
    assert findings.pretest.calibrated[30].parameters["b"] == pytest.approx(
        float(pasted["b"]), abs=1e-6
    )


def test_a_handful_of_records_is_not_tested_and_never_said_to_be_sound(tmp_path):
    """Their parameters, exported, give the pool's chances by each package's own formulas."""
    pool = pool_of(5, 1, ("4pl", "gpcm", "grm", "1pl", "3pl"))
    pool.append(
        {"item": "long", "model": "gpcm", "a": 0.3, "D": 1.7}
        | {f"b{k}": k / 9 for k in range(1, 13)}
    )
    program = adaptive(tmp_path / "p", pool, 6, "max_exposure = 0.2")
    records = [record_of(pool, [1, 0, 1, 0, "omitted", 12 - 3 * n], id=n) for n in range(2)]

    found = analyze(program, records, tmp_path / "out")

    assert found.summary["candidates"] == 2 and found.summary["reliability"] is None
    assert {value for name, value in found.summary.items() if "items_flagged" in name} == {None}
    assert all("drift;misfit" in row["not_tested"] for row in found.items)
    assert any("6 of 6 operational items" in sentence for sentence in found.not_tested)
    assert "tested, none" not in sentences(tmp_path / "out")
    export = tmp_path / "out/export"
    assert (export / "responses.csv").read_text().splitlines()[1:] == [
        "1,0,1,0,0,12",
        "1,0,1,0,0,9",
    ]
    for item, irtq in zip(pool, read_csv(export / "irtq-items.csv"), strict=True):
        mirt = {
            r["name"]: float(r["value"])
            for r in read_csv(export / "mirt-items.csv")
            if r["item"] == item["item"]
        }
        z = 0.7 * mirt.pop("a1")
        if "d" in mirt:
            at_least = [mirt["g"] + (mirt["u"] - mirt["g"]) / (1 + np.exp(-z - mirt["d"]))]
        elif item["model"] == "grm":
            at_least = [1 / (1 + np.exp(-z - d)) for d in mirt.values()]
        else:
            odds = np.exp([k * z + d for k, d in enumerate([0, *mirt.values()])])
            at_least = 1 - odds.cumsum()[:-1] / odds.sum()
        np.testing.assert_allclose(at_least, 1 - slow.chances(item, 0.7).cumsum()[:-1], atol=1e-9)
        values = [
            item.get("a", 1),
            *([item["b"], item.get("c", 0)] if "b" in item else slow.steps(item)),
        ]
        assert [float(cell) for cell in list(irtq.values())[3:] if cell] == pytest.approx(values)


def test_earlier_versions_are_pooled_and_withdrawn_tests_left_out(cli, tables, record, tmp_path):
    earlier = load_program(tables / "demo")
    cli("tables", "keep", "--program", "demo", "--tables", tables)
    write_csv(tables / "demo/pool.csv", read_csv(tables / "demo/pool.csv")[::-1])
    (tables / "demo/program.toml").write_text(
        (tables / "demo/program.toml").read_text().replace("450", "460")
    )
    write_csv(
        tables / "withdrawn.csv", [{"program": "demo", "id": "copy-0", "status": "withdrawn"}]
    )
    records = copies(record, 4)
    records[3]["digest"] = earlier.digest

    found = analyze(load_program(tables / "demo"), records, tmp_path / "out")

    assert {row["item"]: row["n"] for row in found.items if row["n"]} == {
        one["item"]: 3 for one in record["responses"]
    }
    assert found.summary["records_withdrawn"] == 1
    assert "1 test was given under an earlier version" in found.attention[0]


def test_tests_end_for_the_engines_own_reasons(tmp_path):
    program = adaptive(tmp_path / "p", pool_of(60), [5, 14], "stop_at_se = 0.33")
    cohort = take_tests(program, np.linspace(-3, 3, 40), np.random.default_rng(0))
    is_short = (cohort.items < 0).any(axis=1)

    people = findings_of(program, cohort.long_table()).administration.people

    assert 0 < is_short.sum() < 40
    assert [ENDINGS[n] for n in people["ending"]] == [
        "standard_error" if s else "length" for s in is_short
    ]


@pytest.mark.parametrize(
    ("abilities", "options", "message"),
    [
        ("id,theta\ncopy-0,1\n", {}, "Lacks 1 of the records' ids, such as 'copy-1'"),
        ("id,theta\ncopy-0,1\ncopy-1,high\n", {}, "row 3, column theta: 'high' is no theta"),
        (
            "id,theta\ncopy-0,1\ncopy-1,2\ncopy-0,1\n",
            {},
            "row 4, column id: 'copy-0' is also in row 2",
        ),
        ("", {"group": "sites"}, "no column 'sites'. Did you mean 'site'"),
        ("", {"group": "site", "reference_group": "south"}, "'south' is no group of 10"),
        ("", {"reference_group": "south"}, "Needs --group"),
    ],
)
def test_faulty_choices_are_refused_and_leave_no_folder(
    demo, record, tmp_path, abilities, options, message
):
    (tmp_path / "theta.csv").write_text(abilities)
    records, out = copies(record | {"meta": {"site": "north"}}, 2), tmp_path / "out"

    with pytest.raises(InputError, match=re.escape(message)):
        analyze(demo, records, out, abilities=abilities and tmp_path / "theta.csv", **options)

    assert [path.name for path in tmp_path.iterdir()] == ["theta.csv"]


def test_a_file_of_several_programs_needs_one_named(cli, record, tmp_path):
    lines = json_lines([record, record | {"program": "verbal"}])

    done = cli("analyze", "-", "-o", tmp_path / "out", stdin=lines, status=2)

    assert "The records are of demo, verbal. Name the one program" in done.stderr


def test_scoring_loads_none_of_the_analysis():
    script = (
        "import sys, scoring_service.cli; from scoring_service import score, load_program; "
        "print([n for n in sys.modules if n.startswith(('matplotlib', 'scoring_service.analysis'))])"
    )

    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("layout", ["json", "table"])
def test_a_section_is_analyzed_from_a_file_of_examinations(cli, tmp_path, layout):
    examination = load_program(demo_tables() / "admission")
    name, section = list(examination.programs.items())[1]
    records = parse_lines(cli("simulate", "--program", "admission", "--records", 4).stdout)
    del records[1]["sections"][name]
    rows = [
        {"id": record["id"], "section": own, "seconds": 1 + n} | response
        for n, record in enumerate(records)
        for own, test in record["sections"].items()
        for response in test.get("responses", [])
    ]
    write_csv(tmp_path / "table", rows)
    (tmp_path / "json").write_text(json_lines(records))
    which = [section.id] if layout == "json" else ["admission", "--section", name]

    cli("analyze", tmp_path / layout, "--program", *which, "-o", tmp_path / "out")
    done = cli(
        "analyze", tmp_path / layout, "--program", "admission", "-o", tmp_path / "no", status=2
    )

    people, results = (
        read_csv(tmp_path / "out/people.csv"),
        [score(examination, r) for r in records],
    )
    assert people.pop(1)["left_out"] == "The section was not taken." and results.pop(1)
    assert [int(row["reported_scaled"]) for row in people] == [
        r.sections[name].reported.scaled for r in results
    ]
    times = [str(n * section.length[0]) + ".0" if layout == "table" else "" for n in (1, 3, 4)]
    assert [row["seconds"] for row in people] == times
    assert "--section: 'admission' is an examination" in done.stderr


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [
        ({"a": 14, "b": 12, "c": 11, "d": 6}, ["a", "b"]),
        ({"a": 14, "b": 12, None: 1}, ["a"]),
        ({"a": 14, "b": 12, "c": 6, None: 4}, ["a", "b"]),
        ({"a": 11, "b": 3, None: 14}, ["a"]),
        ({"a": 14, "b": 3}, []),
    ],
)
def test_subtraction_from_the_cohort_leaves_no_small_group(demo, record, tmp_path, sizes, shown):
    sites = [name for name, size in sizes.items() for _ in range(size)]
    records = [record | {"id": str(n), "meta": {"site": site}} for n, site in enumerate(sites)]

    analyze(demo, records, tmp_path / "out", group="site")

    rows = read_csv(tmp_path / "out/groups.csv")
    assert [row["group"] for row in rows if row["n"]] == shown
    assert len(sites) - sum(int(row["n"] or 0) for row in rows) >= 10
    assert all(set(row.values()) == {row["group"], "", "yes"} for row in rows if not row["n"])


def test_no_difference_is_given_from_a_suppressed_reference_group(tmp_path):
    pool = pool_of(4)
    records = [
        record_of(pool, [1, n % 2, n % 3 // 2, 0], id=n, meta={"site": site})
        for n, site in enumerate(["a"] * 6 + ["b"] * 5 + [None] * 12)
    ]

    analyze(adaptive(tmp_path / "p", pool, 4), records, tmp_path / "out", group="site")

    row = read_csv(tmp_path / "out/groups.csv")[-1]
    assert (row["n"], row["standardized_difference"]) == ("12", "")


def test_a_group_suppressed_for_anothers_sake_has_its_dif_flagged_without_counts(tmp_path):
    rng, pool = np.random.default_rng(0), pool_of(12)
    program, sites = adaptive(tmp_path / "p", pool, 12), np.repeat(list("abc"), [900, 800, 3])
    harder = 1.5 * np.outer(sites == "b", np.arange(12) == 5)
    cohort = take_tests(program, rng.normal(size=len(sites)), rng, harder)
    (tmp_path / "in.csv").write_text(cohort.long_table(site=sites))

    found = analyze(program, tmp_path / "in.csv", tmp_path / "out", group="site")

    assert [row["item"] for row in found.items if "dif" in row["flags"]] == ["I5"]
    rows = read_csv(tmp_path / "out/dif.csv")
    assert {row[name] for row in rows for name in ("n_reference", "n_focal", "rdif_r")} == {""}


def test_each_group_has_the_reliability_of_its_own_abilities(tmp_path):
    rng, program = np.random.default_rng(0), adaptive(tmp_path / "p", pool_of(30), 12)
    sites = np.repeat(["narrow", "wide"], 8000)
    theta = rng.normal(0, np.where(sites == "wide", 1.2, 0.5))
    (tmp_path / "in.csv").write_text(take_tests(program, theta, rng).long_table(site=sites))

    analyze(program, tmp_path / "in.csv", tmp_path / "out", group="site")

    people = read_csv(tmp_path / "out/people.csv")
    scaled = np.array([float(row["reported_scaled"]) for row in people])
    truth = program.scaled_at(theta).clip(program.scale.lowest, program.scale.highest)
    for row in read_csv(tmp_path / "out/groups.csv"):
        own = sites == row["group"]
        expected = np.corrcoef(scaled[own], truth[own])[0, 1] ** 2
        assert float(row["reliability"]) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("layout", ["records", "wide table"])
def test_misrouted_tests_need_attention_and_each_path_is_counted(tmp_path, layout):
    """A raw score of up to 1 leads from start to easy, and then one of up to 2 to low."""
    modules = modules_of()
    tests = [
        ("start easy low", [1, 0, 0, 1, 0, 0, 1, 1, 0]),
        ("start hard high", [1, 1, 0, 1, 1, 1, 0, 1, 0]),
        ("start easy low", [1, 1, 0, 0, 0, 0, 1, 0, 0]),
        ("start easy high", [1, 0, 0, 1, 1, 1, 0, 0, 1]),
    ]
    records = [on_path(modules, *test, id=n) for n, test in enumerate(tests)]
    blank = {item["item"]: "" for items in modules.values() for item in items}
    rows = [
        {"id": r["id"]} | blank | {one["item"]: one["score"] for one in r["responses"]}
        for r in records
    ]
    write_csv(tmp_path / "in.csv", rows)
    given = records if layout == "records" else tmp_path / "in.csv"

    found = analyze(multistage(tmp_path / "p", modules), given, tmp_path / "out")

    assert found.attention[0].startswith("2 of 4 tests were misrouted")
    people = read_csv(tmp_path / "out/people.csv")
    assert [row["misrouted"] for row in people] == ["no", "no", "yes", "yes"]
    paths = read_csv(tmp_path / "out/paths.csv")
    assert {row["path"]: (row["tests"], row["misrouted"]) for row in paths} == {
        "start;easy;low": ("2", "1"),
        "start;easy;middle": ("0", "0"),
        "start;hard;middle": ("0", "0"),
        "start;hard;high": ("1", "0"),
        "start;easy;high": ("1", "1"),
    }


def test_a_second_column_of_groups_is_refused(cli, record, tmp_path):
    options = "--group", "gender", "--group", "language", "-o", tmp_path / "out"

    done = cli("analyze", "-", *options, stdin=json_lines([record]), status=2)

    assert "A report compares one column" in done.stderr


def test_the_lead_says_how_few_items_were_tested(tmp_path):
    pool = pool_of(7)
    records = [record_of([pool[0], *pool[1 + n % 3 :: 3]], [n % 2, 1, 0], id=n) for n in range(120)]

    found = analyze(adaptive(tmp_path / "p", pool, 3), records, tmp_path / "out")

    lead = sentences(tmp_path / "out").partition("What needs attention")[0]
    assert "1 of 7 operational items had the 100 takers" in lead
    assert any("could not be checked" in finding for finding in found.attention)
    assert "I0 120 0.50" in sentences(tmp_path / "out")


def test_a_doubtful_key_is_named_as_a_cause_of_person_misfit(tmp_path):
    rng, pool = np.random.default_rng(0), pool_of(20)
    pool[0] |= {"a": 2, "b": -2, "c": 0}
    program = adaptive(tmp_path / "p", pool, 20)
    cohort = take_tests(program, rng.normal(size=500), rng, miskeyed=[0])
    (tmp_path / "in.csv").write_text(cohort.long_table())

    found = analyze(program, tmp_path / "in.csv", tmp_path / "out")

    (finding,) = [finding for finding in found.attention if "unlikely pattern" in finding]
    assert "a wrong key may be the cause" in finding
