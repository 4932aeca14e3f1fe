import base64
import datetime
import hashlib
import json

import pytest
from jwcrypto import jwk, jws

from scoring_service.trust.keyring import Keyring
from scoring_service.trust.receipts import PublicKeys
from scoring_service.trust.withdrawals import Withdrawals
from tests.support.programs import json_lines
from tests.support.serving import ALPHABET, Client, bearer, pdf_text


def verdict(client, receipt):
    headers = {"Accept": "application/json"}
    return client.get("/verify", query_string={"receipt": receipt}, headers=headers).json["verdict"]


def test_another_jose_library_checks_a_receipt_with_the_public_keys(client, demo, record):
    result, token = client.score(record), jws.JWS()
    keys = jwk.JWKSet.from_json(client.get("/.well-known/jwks.json").text)

    token.deserialize(result["receipt"], keys)

    claims = json.loads(token.payload)
    assert token.jose_header["alg"] == "EdDSA" and not any(key.has_private for key in keys)
    assert claims.pop("issued_on") >= "2026"
    content = json.dumps(record, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    commitment = hashlib.sha256((result["salt"] + content).encode()).digest()
    assert claims == {
        "id": record["id"],
        "candidate": record["candidate"],
        "taken_on": record["taken_on"],
        "program": {"id": "demo", "title": demo.title, "digest": demo.digest},
        "reported": {key: result["reported"][key] for key in ("method", "scaled", "level")},
        "revision": 1,
        "commitment": base64.urlsafe_b64encode(commitment).decode().rstrip("="),
    }


def test_the_salt_cannot_be_worked_out_from_the_record(client, tables, tmp_path, record):
    Keyring.new().write(tmp_path / "other.json")
    others = [
        Client(tables, tmp_path / "other.json").score(record),
        client.score(record | {"id": "2"}),
    ]

    assert len({result["salt"] for result in [client.score(record), *others]}) == 3


def test_changing_any_character_of_a_receipt_is_caught(client, keys, record):
    receipt, public = (
        client.score(record)["receipt"],
        PublicKeys.of(Keyring.read(keys).public_keys()),
    )
    changed = [receipt[:-1] + other for other in ALPHABET if other != receipt[-1]]
    for at, char in enumerate(receipt):
        changed.append(receipt[:at] + ALPHABET[ALPHABET.find(char) ^ 1] + receipt[at + 1 :])

    for one in [*changed, receipt + "==", receipt + ".", receipt.rpartition(".")[0] + ".", ""]:
        assert public.verification(one, Withdrawals()).signed is None
    response = client.get(f"/verify?receipt={changed[0]}")
    assert response.status_code == 400 and "Sample Candidate" not in response.text


def test_no_token_passes_as_another_kind(client, keys, record):
    result, token = client.score(record), bearer(keys)["Authorization"].split()[1]
    link, receipt = result["links"]["page"].rpartition("/")[2], result["receipt"]

    for other in (link, receipt):
        assert (
            client.get("/v1/programs", headers={"Authorization": f"Bearer {other}"}).status_code
            == 401
        )
    assert [client.get(f"/r/{other}").status_code for other in (token, receipt)] == [404, 404]
    assert [verdict(client, other) for other in (token, link)] == ["damaged", "damaged"]


def test_rotation_never_leaves_a_replica_unable_to_read_anothers_tokens(
    cli, client, tables, keys, record
):
    old, old_bearer = client.score(record), bearer(keys)

    cli("keys", "rotate", "--keys", keys)
    informed = Client(tables, keys)
    assert informed.score(record) == old
    cli("keys", "activate", "--keys", keys)
    switched = Client(tables, keys)
    new = switched.score(record)

    assert new["receipt"] != old["receipt"] and verdict(client, new["receipt"]) == "unknown_key"
    for replica in (informed, switched):
        for result, headers in [(old, old_bearer), (new, bearer(keys))]:
            assert verdict(replica, result["receipt"]) == "stands"
            assert replica.get(result["links"]["page"]).status_code == 200
            assert replica.get("/v1/programs", headers=headers).status_code == 200
    assert keys.stat().st_mode & 0o777 == 0o600


def test_revoking_a_key_voids_what_it_made_and_another_takes_over(
    cli, client, tables, keys, record
):
    old, old_bearer = client.score(record), bearer(keys)

    for line in cli("keys", "list", "--keys", keys).stdout.splitlines():
        cli("keys", "revoke", line.split()[0], "--keys", keys)
    later = Client(tables, keys)

    assert verdict(later, old["receipt"]) == "revoked_key"
    assert later.get(old["links"]["page"]).status_code == 404
    assert later.get("/v1/programs", headers=old_bearer).status_code == 401
    assert verdict(later, later.score(record)["receipt"]) == "stands"
    assert len(later.get("/.well-known/jwks.json").json["keys"]) == 1


@pytest.mark.parametrize("status", ["withdrawn", "replaced"])
def test_a_score_that_no_longer_stands_says_so_everywhere(client, tables, keys, record, status):
    result = client.score(record)
    digest = hashlib.sha256(result["receipt"].encode()).hexdigest()
    (tables / "withdrawn.csv").write_text(f"Receipt hash;Status\n{digest.upper()};{status.title()}")

    later = Client(tables, keys)

    assert f"was {status}" in later.get(result["links"]["page"]).text
    assert f"was {status}" in pdf_text(later.get(result["links"]["report"]).data)
    assert f"This score was {status}" in later.get(f"/verify?receipt={result['receipt']}").text
    assert later.audit(record, result)["standing"] == status
    assert verdict(later, later.score(record | {"id": "other"})["receipt"]) == "stands"


def test_scoring_again_on_a_later_day_does_not_revive_a_score(
    cli, client, tables, keys, record, monkeypatch
):
    audit = client.audit(record, client.score(record))
    (tables / "withdrawn.csv").write_text(f"receipt_hash\n{audit['receipt_hash']}")
    monkeypatch.setattr("scoring_service.issuing.today", lambda: datetime.date(2099, 1, 1))
    later, pdf = Client(tables / "demo", keys), tables.parent / "report.pdf"
    signing = ["--sign", "--keys", keys, "--public-url", "https://x.example", "--tables", tables]

    cli("report", "-", "-o", pdf, *signing, stdin=json.dumps(record))

    assert verdict(later, later.score(record)["receipt"]) == "withdrawn"
    assert "was withdrawn" in pdf_text(later.post("/v1/reports", record).data)
    assert "was withdrawn" in pdf_text(pdf.read_bytes())


def test_verify_works_offline(cli, client, keys, tmp_path, record):
    result, jwks = client.score(record), tmp_path / "jwks.json"
    jwks.write_text(cli("keys", "public", "--keys", keys).stdout)
    (tmp_path / "result.json").write_text(json_lines([result]))
    receipt = result["receipt"]

    for given in (
        receipt,
        f"https://x/verify?receipt={receipt[:70]}\n{receipt[70:]}",
        tmp_path / "result.json",
    ):
        checked = json.loads(cli("verify", given, "--jwks", jwks).stdout)
        assert checked["signed"]["reported"]["scaled"] == result["reported"]["scaled"]
    assert "altered" in cli("verify", receipt[:-3], "--jwks", jwks, status=1).stderr
    assert "public keys" in cli("verify", receipt, "--jwks", keys, status=2).stderr
    (tmp_path / "w.csv").write_text(f"receipt_hash\n{checked['receipt_hash']}")
    cli("verify", receipt, "--jwks", jwks, "--withdrawn", tmp_path / "w.csv", status=1)


@pytest.mark.parametrize("receipt", ["cut", "a.b.c", "e30.W10.e30"])
def test_rescoring_names_a_damaged_receipt(cli, client, tables, tmp_path, record, receipt):
    (issued := tmp_path / "issued").write_text(
        json_lines([client.score(record) | {"receipt": receipt}])
    )
    cli("tables", "keep", "--tables", tables, "--program", "demo")
    rules = tables / "demo/program.toml"
    rules.write_text(rules.read_text().replace("round_to = 10", "round_to = 1"))
    options = ["--tables", tables, "--program", "demo", "--keys", client.keys]
    options += ["--results", issued, "--replaced", tmp_path / "replaced.csv"]

    done = cli("rescore", "-", *options, stdin=json.dumps(record), status=1)

    assert "receipt is incomplete or was altered" in done.stderr
