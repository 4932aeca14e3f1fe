"""Ordinary input that could give a wrong score with exit status 0. It is used, or refused by name."""

import io
import json
import re
import shutil
import zipfile

import numpy as np
import openpyxl
import pytest

from scoring_service import ProgramError, RecordError, demo_tables, load_program, score
from scoring_service.formats.records.repeats import SeenTests
from scoring_service.programs import Catalog
from tests.support.programs import (
    EXAMPLE_POOL,
    EXAMPLE_REFERENCE,
    json_lines,
    make_program,
    parse_lines,
    published,
    read_csv,
    record_of,
    write_program,
)

HEADER = "id,I0,I1,I2,I3,I4\n"


@pytest.fixture
def scoring(cli, tmp_path):
    """Scores a file under a program of five items, which may have further columns."""

    def run(content, *options, status=0, length=5, rules="", **columns):
        pool = [
            item | {name: cells[n] for name, cells in columns.items()}
            for n, item in enumerate(EXAMPLE_POOL)
        ]
        write_program(tmp_path / "t/p", pool, EXAMPLE_REFERENCE, length=length, rules=rules)
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        where = ["--tables", tmp_path / "t", "--program", "p"]
        return cli("score", tmp_path / "in", *where, *options, status=status)

    return run


def counts(done):
    return [line.get("number_correct") for line in parse_lines(done.stdout)]


# Answers and keys

MARKED = [
    ("2.0", ["2.0", "2", "+2", "2,0", "２"], ["20", "2.01", "two"]),
    ("007", ["007", "7"], ["70"]),
    ("10.00", ["10.00", "10", "1e1"], ["1000"]),
    ("0.5", ["0.50", ".5", "0,5"], ["5", "-0.5"]),
    ("-3", ["−3", "–3", "- 3", "-3.0"], ["3"]),
    ("12345678901234567891", ["12345678901234567891"], ["12345678901234567890"]),
    ("AC", ["AC", "CA", "A,C", "c a", "A;C", "A and C", "['A', 'C']"], ["A", "ACD", "AB"]),
    ("C+A", ["AC"], ["C"]),
    ("BDAC", ["bdac", "B,D,A,C", "B>D>A>C"], ["ABCD"]),
    ("A>B>C", ["ABC"], ["CBA"]),
    ("A;C", ["A", "c"], ["AC", "B", "*"]),
    ("Ag", ["ag"], ["Ga"]),
    ("true", ["TRUE", "T"], ["F", "false"]),
    ("F", ["FALSE"], ["TRUE", "T"]),
    ("São  Paulo", ["são paulo", "Sa\u0303o Paulo"], ["Rio"]),
    ("1/2", ["1/2", "1 / 2"], ["2/4"]),
    ("(B)", ["B", "b."], ["A"]),
    ("don't", ["don’t"], ["do"]),
]


@pytest.mark.parametrize(("key", "right", "wrong"), MARKED, ids=[case[0] for case in MARKED])
def test_an_answer_gets_one_mark_in_every_format(scoring, key, right, wrong):
    answers = list(enumerate(right + wrong))
    files = [
        json_lines({"id": n, "responses": [{"item": "I0", "answer": a}]} for n, a in answers),
        "id,item,answer\n" + "".join(f'{n},I0,"{a}"\n' for n, a in answers),
        "id,I0\n" + "".join(f'{n},"{a}"\n' for n, a in answers),
    ]
    for content in files:
        done = scoring(content, "--cells", "answers", length=1, key=[key, "A", "B", "C", "D"])
        assert counts(done) == [1] * len(right) + [0] * len(wrong)


@pytest.mark.parametrize(
    ("key", "answer"),
    [("1250", "1,250"), ("1.25", "1,250"), ("true", "1"), ("true", "WAHR"), ("2", "B")],
)
def test_an_answer_that_could_be_right_or_wrong_is_refused(tmp_path, key, answer):
    program = make_program(tmp_path, [EXAMPLE_POOL[0] | {"key": key}], EXAMPLE_REFERENCE)
    with pytest.raises(RecordError, match=f"has the key '{key}'"):
        score(program, {"id": "t", "responses": [{"item": "I0", "answer": answer}]})


@pytest.mark.parametrize(
    ("keys", "spellings"),
    [
        *[([key], ["'A;C'", "'AC'"]) for key in ("A,C", "A/C", "A or C", "a, c")],
        (["1,3"], ["'1;3'", "'1.3'"]),
        (["2 or 4"], ["'2;4'", "'2 4'"]),
        (["DBA"], ["'D+B+A'", "'D>B>A'"]),
        (["ABC", "BCA"], ["'A+B+C'", "'A>B>C'"]),
    ],
)
def test_a_key_that_can_be_read_in_two_ways_is_refused_with_both_spellings(
    scoring, keys, spellings
):
    said = scoring(HEADER, status=2, key=[*keys, *"AAAA"]).stderr
    assert "row 2, column key" in said and all(spelling in said for spelling in spellings)


def test_a_kept_version_opens_whatever_it_may_have_meant(tmp_path):
    for folder, key in [("p", "A;C"), ("p/versions/old", "A,C")]:
        write_program(tmp_path / folder, [EXAMPLE_POOL[0] | {"key": key}], EXAMPLE_REFERENCE)
    assert len(Catalog(tmp_path).versions("p")) == 2


@pytest.mark.parametrize("marks", ["CI", "CX"])
def test_letters_for_correct_and_incorrect_are_not_options(scoring, marks):
    content = f"{HEADER}all,C,C,C,C,C\nsome,C,{marks[1]},C,C,C\n"
    done = scoring(content, status=2, key="ABCDA")
    assert "seem to mean right and wrong" in done.stderr and not done.stdout


def test_a_letter_is_an_answer_only_where_the_test_offers_it(scoring):
    content = f"{HEADER}t,A,B,E,G,A\n"
    assert "'G' as its answer" in scoring(content, status=1, key="ABCDA").stderr
    assert counts(scoring(content, key="ABCDA", options=[7] * 5)) == [3]
    assert counts(scoring(content, key="ABCJA")) == [3]


# Who took what


def test_a_repeated_id_gets_one_score(scoring, keys, tmp_path):
    records = [
        record_of(EXAMPLE_POOL, [u] * 5, id=name) for u, name in [(1, 7), (1, "b"), (0, "7")]
    ]
    for content in (f"{HEADER}7,1,1,1,1,1\nb,1,1,1,1,1\n7,0,0,0,0,0\n", json_lines(records)):
        done = scoring(content, "--sign", "--keys", keys, status=1)
        assert counts(done) == [5, 5, None] and "also the id of an earlier" in done.stderr


def test_a_repeated_id_in_a_batch_gets_one_score(client, record):
    first, second = parse_lines(client.post("/v1/scores/batch", json_lines([record] * 2)).text)
    assert "receipt" in first and second["error"]["errors"][0]["pointer"] == "/id"


def test_repeats_are_found_across_any_chunks():
    rng, seen, known = np.random.default_rng(1), SeenTests(), set()
    for size in rng.integers(0, 300, 60):
        chunk = (rng.integers(0, 6000, size).astype(np.uint64) << np.uint64(51)).tolist()
        expected = [value in known or bool(known.add(value)) for value in chunk]
        assert seen.are_repeats(np.array(chunk, np.uint64)).tolist() == expected


def test_ids_that_a_spreadsheet_shortened_are_refused(scoring):
    done = scoring(HEADER + "1.23457E+16,1,1,1,1,1\n" * 2, status=1)
    assert counts(done) == [None, None] and "what a spreadsheet leaves of a long id" in done.stderr


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("attempt", "1122"),
        ("Sitting No", "1122"),
        ("Attempt #", "1122"),
        ("form", "AABB"),
        ("order", "1212"),
        ("position", "1212"),
        ("position", "12 4"),
    ],
)
def test_two_tests_under_one_id_are_not_merged(scoring, column, cells):
    content = f"id,item,score,{column}\n" + "".join(f"t,I{n},1,{c}\n" for n, c in enumerate(cells))
    assert f"row 4, column {column}" in scoring(content, length=[2, 4], status=1).stderr


@pytest.mark.parametrize(
    ("column", "usual", "cell"),
    [("pretest", 0, 1), ("operational", 1, 0), ("outcome", "ok", "omitted"), ("max_score", 1, 3)],
)
def test_a_column_that_says_how_a_response_counts_is_not_passed_over(scoring, column, usual, cell):
    content = f"id,item,score,{column}\nt,I0,1,{usual}\nt,I1,1,{{}}\n"
    assert f"row 3, column {column}" in scoring(content.format(cell), length=2, status=1).stderr
    assert counts(scoring(content.format(usual), length=2)) == [2]
    assert counts(scoring(content.format(cell), "--carry", column, length=2)) == [2]


def test_attempts_at_an_item_can_be_carried(scoring):
    content = "id,item,score,attempt\nt,I0,1,1\nt,I1,1,3\n"
    assert counts(scoring(content, "--carry", "attempt", length=2)) == [2]


@pytest.mark.parametrize("name", ['"score"', '"\\u0073core" '])
def test_a_repeated_name_in_json_is_refused(cli, client, record, tmp_path, name):
    twice = json.dumps(record).replace('"score": 1', f'"score": 0, {name}: 1', 1)
    assert "'score' twice" in cli("score", "-", stdin=twice, status=1).stderr
    assert "'score' twice" in cli("score", "-", stdin=f"[\n{twice}]", status=2).stderr
    assert "'score' twice" in client.post("/v1/scores", twice).json["detail"]


def test_a_repeated_name_in_a_result_is_refused(cli, client, record, tmp_path):
    result = json.dumps(client.score(record)).replace('"scaled":', '"scaled": 800, "scaled":', 1)
    (tmp_path / "result").write_text(result)
    done = cli("audit", "-", tmp_path / "result", stdin=json.dumps(record), status=1)
    pair = f'{{"record": {json.dumps(record)}, "result": {result}}}'
    assert "'scaled' twice" in done.stderr
    assert "'scaled' twice" in client.post("/v1/audits", pair, "auditor").json["detail"]


def test_a_number_in_meta_comes_back_whole_or_is_refused(cli, client, record):
    large = json.dumps(record | {"meta": {"n": 12345678901234567890123}})
    assert "Give it as text" in cli("score", "-", stdin=large, status=1).stderr
    assert client.post("/v1/scores", large).status_code == 422
    meta = {"n": 2**64 - 1, "x": 1e300, "text": "e+:"}
    assert client.score(record | {"meta": meta})["meta"] == meta


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}t,1,1,1,,\n",
        f"{HEADER}t,1,1,1,NA,NA\n",
        "id,item,score\nt,I0,1\nt,I1,1\nt,I2,1\nt,I3,NA\nt,I4,NA\n",
        "id,item,score\nt,I0,1\nt,I1,1\nt,I2,1\nt,I3,\nt,I4,\n",
    ],
)
def test_blanks_in_a_test_of_any_length_need_a_meaning(scoring, content):
    assert (
        "--blank omitted or --blank not-given" in scoring(content, length=[3, 5], status=1).stderr
    )
    for meaning, max_score in [("omitted", 5), ("not-given", 3)]:
        (result,) = parse_lines(scoring(content, "--blank", meaning, length=[3, 5]).stdout)
        assert (result["number_correct"], result["max_score"]) == (3, max_score)


def test_blanks_are_items_not_given_where_the_length_or_a_rule_shows_it(scoring):
    content = f"{HEADER}t,1,1,1,,\n"
    assert counts(scoring(content, length=[2, 3])) == [3]
    assert counts(scoring(content, length=[3, 5], rules="[cat]\nstop_at_se = 5")) == [3]


@pytest.mark.parametrize(
    "row", ["KEY,", "Answer key,", "Total,", "Points Possible,", "Mean:,", "0000,ANSWER KEY"]
)
def test_a_row_of_keys_or_totals_is_no_candidate(scoring, row):
    content = f"id,name,I0,I1,I2,I3,I4\n{row},1,1,1,1,1\nt,Alicia Key,1,0,0,0,0\n"
    done = scoring(content, status=1)
    assert counts(done) == [None, 1] and "row 2" in done.stderr


def test_a_row_of_totals_is_no_constraint(tmp_path):
    write_program(tmp_path, EXAMPLE_POOL, EXAMPLE_REFERENCE, length=3)
    (tmp_path / "constraints.csv").write_text("constraint,where,min\nx,b>0,1\ny,b<0,1\nTotal,,2\n")
    with pytest.raises(ProgramError, match=r"row 4: 'Total' seems to sum up"):
        load_program(tmp_path)


@pytest.mark.parametrize(
    ("column", "cell", "usual"),
    [
        ("item_status", "voided", "operational"),
        ("use", "Field Test", ""),
        ("pretest", "1", "0"),
        ("alt_key", "B", ""),
        ("scored", "No", "Yes"),
        ("weight", "2", "1"),
        ("max_points", "3", "1"),
        ("reversed", "TRUE", "FALSE"),
    ],
)
def test_a_column_that_seems_to_change_scoring_is_not_passed_over(scoring, column, cell, usual):
    content = f"{HEADER}t,1,1,1,1,1\n"
    said = scoring(content, status=2, **{column: [usual, cell, usual, usual, usual]}).stderr
    assert f"row 3, column {column}" in said
    assert counts(scoring(content, **{column: [usual] * 5})) == [5]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1250", "Łukasz"),
        ("cp1250", "Jiří Dvořák"),
        ("cp1251", "Иван Петров"),
        ("mac_roman", "François Léger"),
        ("shift_jis", "山田太郎"),
    ],
)
def test_a_name_in_a_code_page_is_never_guessed(scoring, client, tmp_path, encoding, name):
    others = "".join(f"{n},Sample Candidate {n},1,1,1,1,1\n" for n in range(200))
    content = f"id,name,I0,I1,I2,I3,I4\nt,{name},1,1,1,1,1\n{others}".encode(encoding)
    assert "--encoding" in scoring(content, status=2).stderr
    scoring(content, "--encoding", encoding, "-o", tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv")[0]["candidate_name"] == name
    assert "not an encoding" in scoring(content, "--encoding", "zip", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_programs_files_read_alike_in_each_encoding_that_they_may_have(tmp_path, encoding):
    pool = [item | {"topic": "Åsa Öberg’s"} for item in EXAMPLE_POOL]
    digest = make_program(tmp_path, pool, EXAMPLE_REFERENCE).digest
    (tmp_path / "pool.csv").write_text((tmp_path / "pool.csv").read_text("utf-8"), encoding)
    assert load_program(tmp_path).digest == digest


def workbook(row, calculation, value):
    book, file, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(HEADER.strip().split(","))
    book.active.append(row)
    book.save(file)
    with zipfile.ZipFile(file) as parts, zipfile.ZipFile(edited, "w") as archive:
        for name in parts.namelist():
            part = re.sub("<calcPr.*?>", f"<calcPr {calculation}/>", parts.read(name).decode())
            archive.writestr(name, re.sub("</f><v ?/>|</f><v></v>", f"</f>{value}", part))
    return edited.getvalue()


@pytest.mark.parametrize(
    ("calculation", "value"),
    [
        ('fullCalcOnLoad="1"', "<v>0</v>"),
        ('fullCalcOnLoad="true"', "<v>0</v>"),
        ('calcMode="manual" calcOnSave="0"', "<v>0</v>"),
        ("", "<v/>"),
        ("", ""),
    ],
)
def test_the_stale_value_of_a_formula_is_not_read(scoring, calculation, value):
    for row in (["t", 1, 1, 1, 1, "=1+0"], ["=1+0", 1, 1, 1, 1, 1]):
        book = workbook(row, calculation, value)
        assert "'=1+0'" in scoring(book, "--blank", "omitted", status=1).stderr


def test_the_calculated_value_of_a_formula_is_read(scoring):
    assert counts(scoring(workbook(["t", 1, 1, 1, 1, "=1+0"], "", "<v>1</v>"))) == [5]


def test_a_demo_does_not_pass_for_the_users_own_program(cli, tmp_path, monkeypatch, record):
    shutil.copytree(demo_tables() / "demo", tmp_path / "tables/demo")
    monkeypatch.chdir(tmp_path)
    cli("score", "-", stdin=json.dumps(record))  # A plain copy scores alike.
    with (tmp_path / "tables/demo/program.toml").open("a") as rules:
        rules.write('[scoring]\nmethod = "mle"\n')
    for folder in ("", "tables", "tables/demo"):
        monkeypatch.chdir(tmp_path / folder)
        for command in (["score", "-"], ["serve"]):
            assert "--tables: Is needed" in cli(*command, stdin=json.dumps(record), status=2).stderr


# XML results

TDS = """<TDSReport><Opportunity key="t" {}>{}</Opportunity></TDSReport>"""
TDS_ITEM = """<Item key="I{0}" position="{0}" score="0" {1}>{2}</Item>"""
QTI = """<assessmentResult><context sourcedId="t"/>{}</assessmentResult>"""
QTI_ITEM = """<itemResult identifier="{}">
<outcomeVariable identifier="SCORE"><value>{}</value></outcomeVariable>
<outcomeVariable identifier="MAXSCORE"><value>{}</value></outcomeVariable></itemResult>"""


@pytest.mark.parametrize(
    ("opportunity", "item", "inner", "said"),
    [
        *[(f'status="{state}"', "", "", state) for state in ("reset", "invalidated", "paused")],
        ('status="scored" administrationCondition="IN"', "", "", "invalid"),
        *[
            ("", f'scoreStatus="{state}"', "", state)
            for state in ("WAITINGFORMACHINESCORE", "NOTSCORED", "SCORINGERROR")
        ],
        ("", "", '<ScoreInfo maxScore="2"/>', "out of '2' here, but out of 1"),
    ],
)
def test_a_smarter_balanced_result_that_is_not_final_is_refused(
    scoring, opportunity, item, inner, said
):
    sound = TDS_ITEM.format(0, 'scoreStatus="SCORED"', '<ScoreInfo maxScore="1"/>')
    assert counts(scoring(TDS.format('status="scored"', sound), length=1)) == [0]
    document = TDS.format(opportunity, TDS_ITEM.format(0, item, inner))
    assert said in scoring(document, length=1, status=1).stderr


def test_the_consortiums_reset_test_is_refused(scoring):
    document = published("smarter_balanced/reset.xml").read_bytes()
    assert "the status 'reset'" in scoring(document, status=1).stderr


def test_part_of_the_marks_in_qti_is_not_a_right_answer(scoring):
    said = scoring(QTI.format(QTI_ITEM.format("I0", 1, 3)), length=1, status=1).stderr
    assert "out of '3' here, but out of 1 in pool.csv" in said


def test_a_page_of_instructions_in_qti_is_no_item(scoring):
    item = QTI_ITEM.format("I0", 1, 1)
    for page in ('<itemResult identifier="welcome"/>', QTI_ITEM.format("welcome", 0, 0)):
        assert counts(scoring(QTI.format(page + item), length=1)) == [1]
    unknown = QTI.format(QTI_ITEM.format("other", 0, 1) + item)
    assert "not in the pool" in scoring(unknown, length=1, status=1).stderr


# Absentees, ids and names


def test_an_empty_row_is_not_scored_as_all_omitted(scoring):
    rows = "here,1,,1,0,1\nabsent,,,,,\nsat,omitted,,,,\n"

    done = scoring(HEADER + rows, "--blank", "omitted", status=1)

    assert counts(done) == [3, None, 0]
    assert "row 3" in done.stderr and "if the candidate was absent" in done.stderr


def test_a_refusal_names_the_option_that_settles_it(scoring):
    assert "--blank omitted" in scoring(HEADER + "a,1,,1,0,1\n", status=1).stderr
    assert "--id-column" in scoring(f"Student {HEADER}a,1,1,1,0,1\n", status=2).stderr


def test_a_name_may_be_in_several_columns(scoring, cli, tmp_path):
    table = "Last Name,First Name," + HEADER + "One,Sample,a,1,1,1,0,1\nTwo,,b,1,1,1,0,1\n"
    parts = "--name-column", "first name", "--name-column", "Last Name"

    scoring(table, *parts, "-o", tmp_path / "scores.csv")
    where = "--tables", tmp_path / "t", "--program", "p", "-o", tmp_path / "reports"
    nameless = cli("report", tmp_path / "in", *where)

    names = [row["candidate_name"] for row in read_csv(tmp_path / "scores.csv")]
    assert names == ["Sample One", "Two"]
    assert "'Last Name' and 'First Name', give each with --name-column" in nameless.stderr
    assert "'Last Name'" in scoring(table, "--name-column", "Lst Name", status=2).stderr
