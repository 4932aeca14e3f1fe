"""What release 2.0 issued and chose, this release opens and chooses. See stored/README.md."""

import datetime
import json
import lzma
from collections import Counter
from pathlib import Path

from scoring_service import issuing
from tests.support.programs import parse_lines
from tests.support.reporting import page_text
from tests.support.serving import Client

STORED = Path(__file__).parent / "stored/2.0"


def test_every_stored_test_of_the_new_designs_replays_exactly(cli):
    simulated = lzma.decompress((STORED / "simulated.jsonl.xz").read_bytes())

    replays = parse_lines(cli("replay", "-", "--tables", STORED / "tables", stdin=simulated).stdout)

    verdicts = Counter((one["program"]["id"], one["selection"]["verdict"]) for one in replays)
    counts = {"licensure": 100, "multistage": 100, "shadow": 30, "entry": 20}
    assert verdicts == {(program, "exact"): count for program, count in counts.items()}


def test_what_was_handed_out_opens_whole(monkeypatch):
    monkeypatch.setattr(issuing, "today", lambda: datetime.date(2027, 6, 1))
    client, held = (
        Client(STORED / "tables", STORED / "test-keys.json"),
        json.loads((STORED / "held.json").read_text()),
    )
    decision, replaced = held["decision"], held["replaced"]

    examination = page_text(
        client.get(parse_lines((STORED / "results.jsonl").read_text())[0]["links"]["page"])
    )

    assert [phrase for phrase in held["on_first_page"] if phrase not in examination] == []
    assert "is genuine" in client.get(held["qr_code"]).text
    assert decision["result"]["reported"]["level"] in page_text(
        client.get(decision["result"]["links"]["page"])
    )
    audits = [client.audit(one["record"], one["result"]) for one in (decision, replaced)]
    assert [(audit["verdict"], audit["standing"]) for audit in audits] == [
        ("ok", "stands"),
        ("ok", "replaced"),
    ]
    listed = client.get("/v1/programs", headers={"Authorization": f"Bearer {held['token']}"}).json
    assert [program["id"] for program in listed["programs"]] == ["entry"]
