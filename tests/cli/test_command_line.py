import json
import os
import pty
import subprocess

import pytest

from scoring_service import score
from tests.support.programs import copies, json_lines, parse_lines, read_csv
from tests.support.serving import COMMAND, pdf_text


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps,
        lambda record: json.dumps(record, indent=2),
        lambda record: json.dumps([record]),
        lambda record: json.dumps([record], indent=0),
        lambda record: f"[\n{json.dumps(record)}\n]",
        lambda record: f"\ufeff\r\n{json.dumps(record)}\r\n\r\n",
    ],
)
def test_json_in_any_layout(cli, demo, record, saved):
    results = parse_lines(cli("score", "-", stdin=saved(record)).stdout)

    assert results == [score(demo, record).as_dict()]


def test_a_faulty_record_fails_alone(cli, record):
    done = cli("score", "-", stdin='{"id": \n' + json_lines([record, {"id": "x"}]), status=1)

    assert ["error" in line for line in parse_lines(done.stdout)] == [True, False, True]
    assert "line 3, /responses: Is missing" in done.stderr and "1 scored, 2 not" in done.stderr


def test_nothing_to_do_is_status_2_and_leaves_the_output_as_it_was(cli, tmp_path, record):
    (output := tmp_path / "out.jsonl").write_text(json_lines([record]))

    assert "no records" in cli("score", "-", "-o", output, stdin="\n", status=2).stderr
    assert "Did you mean 'demo'" in cli("score", output, "--program", "dem", status=2).stderr
    assert "also the input" in cli("score", output, "-o", output, status=2).stderr
    assert "cannot write .doc" in cli("score", output, "-o", "x.doc", status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [json_lines([record])]


def test_results_as_csv_keep_text_as_text(cli, tmp_path, demo, record):
    record |= {"id": "=1+1", "candidate": {"name": "@x"}, "meta": {"-room": "+7", "flags": 0}}

    cli("score", "-", "-o", tmp_path / "out.csv", stdin=json_lines([{"id": "b"}, record]), status=1)

    failed, row = read_csv(tmp_path / "out.csv")
    assert (row["id"], row["candidate_name"], row["'-room"]) == ("'=1+1", "'@x", "'+7")
    assert float(row["mle_theta"]) == score(demo, record).scores["mle"].theta
    assert row["meta_flags"] == "0" and "Is missing" in failed["error"]


def test_tables_as_csv_and_pdf(cli, tmp_path, record):
    two = json_lines([record, record | {"id": "other"}])

    for name, lines in [("one.csv", json_lines([record])), ("two.csv", two), ("two.pdf", two)]:
        cli("table", "-", "-o", tmp_path / name, stdin=lines)

    assert list(read_csv(tmp_path / "one.csv")[0]) == ["raw", "true_score", "scaled"]
    assert [row["id"] for row in read_csv(tmp_path / "two.csv")][30:32] == [record["id"], "other"]
    assert "Page 2 of 2" in pdf_text((tmp_path / "two.pdf").read_bytes())


def test_ids_never_decide_where_reports_go_or_overwrite_each_other(cli, tmp_path, record):
    ids = ["../../escape", "/tmp/x", "a", "A", "a.", "王"]
    lines = json_lines([*(record | {"id": one} for one in ids), {"id": "bad"}])

    cli("report", "-", "-o", tmp_path / "out", stdin=lines, status=1)

    index = (tmp_path / "out/index.csv").read_text("utf-8-sig").splitlines()[1:]
    for one, row in zip(ids, index, strict=False):
        assert f"record {one} " in pdf_text((tmp_path / "out" / row.split(",")[3]).read_bytes())
    assert len(list(tmp_path.rglob("*"))) == 8 and "Is missing" in index[-1]
    assert (
        "not an empty folder"
        in cli("report", "-", "-o", tmp_path / "out", stdin=lines, status=2).stderr
    )
    assert (
        "several records"
        in cli("report", "-", "-o", tmp_path / "a.pdf", stdin=lines, status=2).stderr
    )


def test_long_work_shows_progress_on_a_terminal(tmp_path, record):
    (tmp_path / "in.jsonl").write_text(json_lines(copies(record, 5000)))
    ours, theirs = pty.openpty()
    command = [*COMMAND, "score", tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl"]

    subprocess.run(command, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})

    assert b"5,000 done" in os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)


def test_help_does_not_wait_for_numpy():
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"]

    assert b"numpy" not in subprocess.run(command, capture_output=True, check=True).stderr


def test_keys_init_never_overwrites_and_token_prints_only_the_token(cli, keys):
    before = keys.read_bytes()

    cli("keys", "init", "--keys", keys, status=2)
    done = cli("keys", "token", "--role", "auditor", "--keys", keys)

    assert keys.read_bytes() == before
    assert done.output.count(".") == 2 and len(done.output.split()) == 1
    keys.write_bytes(before[:-40])
    assert "not a whole keyring" in cli("keys", "public", "--keys", keys, status=2).stderr


def test_the_manual_s_files_are_copied_once_and_count_as_the_demos(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    cli("examples")

    assert (tmp_path / "examples/algebra/synthetic-prm.txt").is_file()
    assert (
        parse_lines(cli("score", "tables/demo/examples/record.json").stdout)[0]["number_correct"]
        == 20
    )
    assert "Is here already" in cli("examples", status=2).stderr
