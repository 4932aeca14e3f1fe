"""The quick commands in the psychometricians' pages run as they stand."""

import json
import re

from tests.support.manual import blocks, run_shell
from tests.support.programs import parse_lines, read_csv
from tests.support.serving import ROOT, pdf_text

SLOW = ("scoring-service study", "tables calibrate")  # test_studies and test_engine run these.


def follow(page, folder):
    quick = [one for one in blocks(page, "sh") if not any(slow in one for slow in SLOW)]
    run_shell("".join(quick), folder)


def test_simulated_tests_replay_exactly(tmp_path):
    follow("docs/adaptive.md", tmp_path)

    replays = parse_lines((tmp_path / "replays.jsonl").read_text())
    assert [one["selection"]["verdict"] for one in replays] == ["exact"] * 200
    assert "simulee-1" in pdf_text((tmp_path / "replay.pdf").read_bytes())


def test_the_first_request_for_an_item_is_answered(client):
    (request,) = blocks("docs/adaptive.md", "json")

    answer = client.post("/v1/next-item", json.loads(request) | {"program": "demo"}).json

    assert (answer["done"], answer["position"]) == (False, 1)


def test_the_example_model_is_sound_and_attenuation_flattens_it(tmp_path):
    (model,) = blocks("docs/item-models.md", "toml")
    (tmp_path / "pencils.toml").write_text(model)

    follow("docs/item-models.md", tmp_path)

    checked = json.loads((tmp_path / "check.json").read_text())
    assert checked["verdict"] == "ok" and checked["key_is_checked"]
    instances = parse_lines((tmp_path / "instances.jsonl").read_text())
    assert len(instances) == 3
    for one in instances:
        boxes, each, loose = map(int, re.findall(r"\d+", one["stem"]))
        assert int(one["options"]["ABCD".index(one["key"])]) == boxes * each + loose
    (row,) = read_csv(tmp_path / "attenuated.csv")
    assert float(row["a"]) < float(row["parent_a"]) == 1


def test_a_scores_life_ends_with_one_standing_result_for_each_test(tmp_path):
    follow("docs/after-issue.md", tmp_path)

    changes = read_csv(tmp_path / "changes.csv")
    moves = [float(row["change"]) for row in changes]
    assert min(moves) == 0 < max(moves)
    assert any(float(row["new_scaled"]) < float(row["scaled"]) for row in changes)
    *corrected, renamed, withdrawn = read_csv(tmp_path / "my-tables/withdrawn.csv")
    assert [row["id"] for row in corrected] == [row["id"] for row in changes]
    assert (renamed["status"], withdrawn["status"]) == ("replaced", "withdrawn")


def test_the_architecture_names_modules_that_exist():
    named = re.findall(r"`(\w+/\w+\.py)`", (ROOT / "docs/architecture.md").read_text())

    assert named and all((ROOT / "scoring_service" / name).exists() for name in named)
