"""The examples in the reference pages run as they stand, and give what the pages say."""

import csv
import json
import re
import shutil

import pytest

import scoring_service
from scoring_service import load_program
from scoring_service.irt.estimates import Status
from scoring_service.programs import rules
from scoring_service.records.flags import Flag
from scoring_service.reports.wording import wording_of
from tests.support.manual import blocks, run_shell
from tests.support.serving import ROOT, pdf_text


@pytest.fixture(autouse=True)
def in_a_folder_with_its_own_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCORING_KEYS", str(tmp_path / "keyring.json"))


def page(name):
    return (ROOT / "docs" / name).read_text()


def serverless(name):
    return "".join(block for block in blocks(f"docs/{name}", "sh") if "curl" not in block)


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_changed_program_keeps_its_first_version(tmp_path):
    printed = run_shell(serverless("programs.md"), tmp_path)

    first, changed = load_program("tables/demo"), load_program("my-tables/demo")
    assert changed.digest != first.digest
    assert f"mle; {changed.digest}" in printed
    assert f"{first.digest[7:15]}: ok; {first.digest}" in printed


def test_the_wording_example_changes_phrases_and_not_the_digest(tmp_path):
    toml = shutil.copytree(ROOT / "tables/demo", tmp_path / "demo") / "program.toml"
    decision, spanish, wording = blocks("docs/reports.md", "toml")
    head = toml.read_text().partition("[report]")[0]

    toml.write_text(head + decision)
    assert load_program("demo").presentation.show_score is False
    toml.write_text(head + spanish)
    assert wording_of(load_program("demo").presentation, "es").level("Proficient") == "Competente"
    toml.write_text(head + wording)

    program = load_program("demo")
    assert (
        wording_of(program.presentation).say("count_questions", raw=2, most=3)
        == "You got 2 of 3 right."
    )
    assert program.digest == load_program(ROOT / "tables/demo").digest


def test_the_demo_is_reported_in_arabic(tmp_path):
    printed = run_shell(serverless("reports.md"), tmp_path)

    assert "your_score = " in printed and "lacks" not in printed.partition("# Spanish")[0]
    assert b"/Lang (ar)" in (tmp_path / "arabic.pdf").read_bytes()


def test_every_key_flag_and_status_is_described():
    sections = [rules.ProgramRules, rules.ScoringRules, rules.PriorRules, rules.ScaleRules]
    sections += [rules.Level, rules.SubscoreRules, rules.ReportRules]
    keys = [
        field.data_key or name
        for section in sections
        for name, field in rules.schema_of(section)().fields.items()
    ]
    programs, integrating = page("programs.md") + page("reports.md"), page("integrating.md")

    names = [*keys, *rules.METHODS, *(flag.name.lower() for flag in Flag)]
    assert [name for name in names if not re.search(rf"[`\[.]{name}[`\]]", programs)] == []
    assert [one for one in Status if f"`{one.name.lower()}`" not in integrating] == []


def test_every_key_of_the_engine_is_described():
    keys = rules.schema_of(rules.CatRules)().fields

    assert [key for key in keys if f"`{key}`" not in page("adaptive.md")] == []


def test_the_licensure_demo_is_simulated_replayed_and_reported(tmp_path):
    run_shell(serverless("licensure.md"), tmp_path)

    assert "Your result" in pdf_text((tmp_path / "result.pdf").read_bytes())


def test_the_shadow_demo_replays_and_its_conflict_is_named(tmp_path):
    printed = run_shell(serverless("shadow-tests.md"), tmp_path)

    (conflict,) = blocks("docs/shadow-tests.md", "text")
    assert conflict.strip() in printed and len(json_lines(tmp_path / "replays.jsonl")) == 10


def test_the_multistage_demo_gives_every_table_that_its_page_describes(cli, tmp_path):
    for command in serverless("multistage.md").splitlines():
        cli(*command.split()[1:])

    for name in ("paths.csv", "routing.csv"):
        header, *_ = csv.reader((tmp_path / name).read_text().splitlines())
        assert all(f"`{column}`" in page("multistage.md") for column in header)
    for name in re.findall(r"(?m)^\| `(\S+\.csv)`", page("multistage.md")):
        assert (tmp_path / "study" / name).exists()


def test_files_are_scored(tmp_path):
    run_shell(serverless("files.md"), tmp_path)

    header, *rows = csv.reader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    (result,) = json_lines(tmp_path / "strings.jsonl")
    described = page("files.md")
    assert len(rows) == 20
    assert all(f"`{name}`" in described for name in header if not name.startswith(rules.METHODS))
    assert (result["number_correct"], result["max_score"]) == (10, 20)


def test_the_python_examples_print_what_their_comments_say(tmp_path, capsys):
    run_shell(f"scoring-service keys init\n{serverless('integrating.md')}", tmp_path)

    for block in blocks("docs/integrating.md", "python") + blocks("docs/library.md", "python"):
        exec(block, {})
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", block)


def test_every_public_name_is_in_the_library_s_reference():
    assert [name for name in scoring_service.__all__ if f"`{name}" not in page("library.md")] == []


def test_the_audit_confirms_every_result(tmp_path):
    verified = json.loads(run_shell(serverless("auditing.md"), tmp_path))

    audits, replays = (json_lines(tmp_path / name) for name in ("audits.jsonl", "replays.jsonl"))
    assert [(one["verdict"], one["standing"]) for one in audits] == [("ok", "stands")] * 20
    assert {one["selection"]["verdict"] for one in replays} == {"exact"}
    assert (verified["verdict"], verified["receipt_hash"]) == ("genuine", audits[0]["receipt_hash"])


def test_the_help_desk_works_the_sum_on_the_sample_report(tmp_path):
    run_shell("scoring-service report tables/demo/examples/record.json -o report.pdf", tmp_path)

    (written,) = re.findall(r"\d\S+ \+ \(.* = [\d.]+\d", page("help-desk.md"))
    assert written in pdf_text((tmp_path / "report.pdf").read_bytes())
