"""A score's life after it is issued: each test has one standing result, or none."""

import datetime
import json
import random
import shutil
from pathlib import Path

import pytest

from scoring_service import InputError, load_program
from scoring_service.trust.keyring import Keyring
from scoring_service.trust.receipts import receipt_hash
from scoring_service.trust.withdrawals import read_withdrawals
from scoring_service.web.app import create_app
from scoring_service.web.service import Service
from tests.support.programs import json_lines, parse_lines, read_csv, write_csv
from tests.support.serving import PUBLIC_URL, Client, pdf_text

AS_JSON = {"Accept": "application/json"}


def verdict(client, result):
    query = {"receipt": result["receipt"]}
    return client.get("/verify", query_string=query, headers=AS_JSON).json["verdict"]


class Office:
    """A testing program's staff, who use the documented commands and nothing else."""

    def __init__(self, cli, tables, keys, monkeypatch):
        self.cli, self.tables, self.keys, self.monkeypatch = cli, tables, keys, monkeypatch
        self.folder, self.day = tables.parent, datetime.date(2026, 11, 3)
        self.common = ["--tables", tables, "--keys", keys]
        self.pass_days(0)

    def file(self, name, values):
        (self.folder / name).write_text(json_lines(values))
        return self.folder / name

    def sit(self, count, seed=1):
        simulating = ["--tables", self.tables, "--records", count, "--seed", seed]
        records = parse_lines(self.cli("simulate", "--program", "demo", *simulating).stdout)
        digest = load_program(self.tables / "demo").digest
        return [record | {"id": f"{seed}-{record['id']}", "digest": digest} for record in records]

    def score(self, records):
        signing = ["--sign", "--public-url", PUBLIC_URL, *self.common]
        return parse_lines(self.cli("score", self.file("in", records), *signing).stdout)

    def shift_difficulties(self, by):
        self.cli("tables", "keep", "--tables", self.tables, "--program", "demo")
        pool = read_csv(self.tables / "demo/pool.csv")
        for number, item in enumerate(pool):
            item["b"] = round(float(item["b"]) + by(number), 4)
        write_csv(self.tables / "demo/pool.csv", pool)

    def retitle(self):
        rules = self.tables / "demo/program.toml"
        rules.write_text(rules.read_text().replace('title = "', 'title = "New ', 1))

    def rotate_keys(self):
        self.cli("keys", "rotate", "--keys", self.keys)
        self.cli("keys", "activate", "--keys", self.keys)

    def pass_days(self, days):
        self.day += datetime.timedelta(days)
        self.monkeypatch.setattr("scoring_service.issuing.today", lambda: self.day)

    def withdraw(self, *ids):
        self.cli("withdraw", "--program", "demo", *ids, "--tables", self.tables)

    def rescore(self, records, results, *options, status=0):
        files = [self.file("in", records), "--results", self.file("issued", results)]
        (self.folder / "new").unlink(missing_ok=True)
        signing = ["--sign", "--new-results", self.folder / "new", *self.common]
        done = self.cli("rescore", *files, "--program", "demo", *signing, *options, status=status)
        return parse_lines((self.folder / "new").read_text()), done.stderr

    def link(self, records, results, status=0):
        files = [self.file("in", records), self.file("issued", results)]
        return parse_lines(self.cli("links", *files, *self.common, status=status).stdout)

    def reissue(self, records, results, *options, status=0):
        files = [self.file("in", records), self.file("issued", results)]
        return parse_lines(
            self.cli("reissue", *files, "-o", "-", *self.common, *options, status=status).stdout
        )

    def client(self):
        return Client(self.tables, self.keys)


@pytest.fixture
def office(cli, tables, keys, monkeypatch):
    return Office(cli, tables, keys, monkeypatch)


def scaled(results):
    return [result["reported"]["scaled"] for result in results]


@pytest.mark.parametrize("seed", range(4))
def test_through_any_events_a_test_has_one_standing_score_that_never_falls(office, seed):
    rng = random.Random(seed)
    records, held, ever_issued, withdrawn = {}, {}, [], set()
    keeps_higher = seed != 0

    def hold(results):
        ever_issued.extend(results)
        held.update({result["id"]: result for result in results})

    def sit():
        new = office.sit(3, rng.randrange(10**6))
        records.update({record["id"]: record for record in new})
        if rng.random() < 0.3:  # The program changes before the records come in.
            edit()
        hold(office.score(new))

    def score_again():
        again = [record | {"meta": {"try": rng.random()}} for record in records.values()]
        results = office.score(rng.choice([again, list(records.values())]))
        assert {r["id"] for r in results if r.get("standing") == "withdrawn"} == withdrawn
        ever_issued.extend(results)

    def edit():
        office.shift_difficulties(lambda _: rng.gauss(0, 0.6))

    def rescore():
        edit()
        options = ["--keep-higher"] * keeps_higher
        hold(office.rescore(records.values(), held.values(), *options)[0])

    def withdraw():
        withdrawn.add(record_id := rng.choice(sorted(records)))
        office.withdraw(record_id)

    def expire_and_link():
        office.pass_days(800)
        if live := sorted(records.keys() - withdrawn):
            linked = office.link([records[name] for name in live], held.values())
            assert [r["receipt"] for r in linked] == [held[name]["receipt"] for name in live]
            assert office.client().get(linked[0]["links"]["page"]).status_code == 200
            hold(linked)

    def correct_a_name():
        for name in sorted(records.keys() - withdrawn)[:1]:
            records[name] = records[name] | {"candidate": {"name": f"Sample {rng.random()}"}}
            hold(office.reissue([records[name]], held.values()))

    events = [
        correct_a_name,
        sit,
        score_again,
        score_again,
        edit,
        rescore,
        rescore,
        rescore,
        withdraw,
    ]
    events += [expire_and_link, office.rotate_keys, office.retitle]
    scores_before = {}
    for event in [sit, *rng.sample(events, len(events)), *rng.choices(events, k=5)]:
        event()
        client, standing = office.client(), {name: set() for name in records}
        for result in {result["receipt"]: result for result in ever_issued}.values():
            if verdict(client, result) == "stands":
                standing[result["id"]].add(result["reported"]["scaled"])
        for name, scores in standing.items():
            assert scores == (set() if name in withdrawn else set(scaled([held[name]])))
            if scores and keeps_higher:
                assert max(scores) >= scores_before.get(name, 0)
                scores_before[name] = max(scores)
    for name in records:
        assert client.audit(records[name], held[name])["verdict"] == "ok"


def test_a_withdrawn_test_says_so_however_it_is_scored(office, cli, record, tmp_path):
    (first,) = office.score([record])
    office.withdraw(record["id"])
    office.rotate_keys(), office.retitle()
    unsigned = ["--tables", office.tables, "-o"]

    again = office.client().score(record | {"meta": {"x": 1}})
    cli("score", "-", *unsigned, tmp_path / "out.csv", stdin=json.dumps(record))
    cli("report", "-", *unsigned, tmp_path / "out.pdf", stdin=json.dumps(record))

    assert again["standing"] == read_csv(tmp_path / "out.csv")[0]["standing"] == "withdrawn"
    assert [verdict(office.client(), result) for result in (first, again)] == ["withdrawn"] * 2
    assert "was withdrawn" in pdf_text((tmp_path / "out.pdf").read_bytes())


def test_an_expired_link_of_a_withdrawn_score_does_not_reassure(office, record):
    (result,) = office.score([record])
    office.pass_days(800)
    assert "not affected" in office.client().get(result["links"]["page"]).text
    office.withdraw(record["id"])
    page = office.client().get(result["links"]["page"]).text
    assert "was withdrawn" in page and "not affected" not in page


@pytest.mark.parametrize(
    "record_id", ["007", "=1+1", "-a", " padded ", "12345678901234567", "王,\n"]
)
def test_any_id_can_be_withdrawn(office, record, record_id):
    office.cli("withdraw", "--program", "demo", "--tables", office.tables, "--", record_id)
    office.withdraw("another")  # The list is written again.
    results = office.score([record | {"id": name} for name in (record_id, "7")])
    assert [result.get("standing") for result in results] == ["withdrawn", None]


def test_withdrawing_keeps_the_rows_and_columns_that_were_there(office, record):
    first, second = office.score([record, record | {"id": "second"}])
    listed = f"Receipt Hash;Reason\n{receipt_hash(first['receipt'])};Prüfung\n"
    (office.tables / "withdrawn.csv").write_text(listed, "cp1252")
    office.withdraw("second")
    assert [verdict(office.client(), result) for result in (first, second)] == ["withdrawn"] * 2
    assert read_csv(office.tables / "withdrawn.csv")[0]["Reason"] == "Prüfung"


@pytest.mark.parametrize("listed", ["id\nsample-1", "program,id\ndemo,sample-1"])
def test_a_list_inside_a_programs_folder_counts(office, record, listed):
    (office.tables / "demo/withdrawn.csv").write_text(listed)
    assert office.score([record])[0]["standing"] == "withdrawn"


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (",t,,,", "names no test"),
        ("demo,t,replaced,,", "names no result"),
        ("demo,t,cancelled,,", "not a status"),
        ("demo,t,replaced,abc,", "not a SHA-256"),
        ("demo,1.23457E+16,,,", "what a spreadsheet leaves"),
        (f"demo,t,replaced,{'a' * 64},1\ndemo,t,replaced,{'b' * 64},1", "Number the rows"),
    ],
)
def test_a_faulty_row_of_the_list_is_named(tmp_path, rows, said):
    (tmp_path / "withdrawn.csv").write_text(f"program,id,status,standing,correction\n{rows}")
    with pytest.raises(InputError, match=f"row 2.*{said}"):
        read_withdrawals(tmp_path)


def test_a_long_list_means_the_same_in_any_order(tmp_path):
    rows = [
        f"p,t{n},replaced,{k:x>64},{k}".replace("x", str(k)) for n in range(2000) for k in (1, 2)
    ]
    rows += [f"p,t{n},withdrawn,," for n in range(0, 2000, 7)]
    random.Random(1).shuffle(rows)
    (tmp_path / "withdrawn.csv").write_text(
        "program,id,status,standing,correction\n" + "\n".join(rows)
    )
    listed = read_withdrawals(tmp_path)
    for n in range(2000):
        found = [listed.standing("p", f"t{n}", [digit * 64]) for digit in "123"]
        assert found == (["replaced", "stands", "replaced"] if n % 7 else ["withdrawn"] * 3)
    assert listed.standing("q", "t0", ["1" * 64]) == "stands"


def test_a_faulty_program_does_not_hold_back_a_withdrawal(office, record):
    (result,) = office.score([record])
    service, client = Service.load(office.tables, Keyring.read(office.keys)), office.client()
    office.withdraw(record["id"])
    (office.tables / "half-made").mkdir()

    client.http = create_app(service.reloaded(office.keys)[0]).test_client()

    assert verdict(client, result) == "withdrawn"
    assert client.get("/readyz").json == {"status": "stale", "stale": ["programs"]}


def test_with_a_faulty_list_no_score_is_said_to_stand(office, record):
    (result,) = office.score([record])
    service, client = Service.load(office.tables, Keyring.read(office.keys)), office.client()
    (office.tables / "withdrawn.csv").write_text("program,id,status\ndemo,sample-1,withdrawm")

    client.http = create_app(service.reloaded(office.keys)[0]).test_client()

    assert (verdict(client, result), client.get("/readyz").status_code) == ("genuine", 503)
    assert "may no longer stand" in client.get(f"/verify?receipt={result['receipt']}").text
    assert "cannot be checked just now" in client.get(result["links"]["page"]).text
    assert client.audit(record, result)["standing"] is None


def test_a_new_link_shows_the_score_as_it_was_issued(office, record):
    (result,) = office.score([record])
    office.shift_difficulties(lambda _: 1), office.retitle(), office.rotate_keys()
    office.pass_days(800)
    client = office.client()

    linked = client.post("/v1/links", {"record": record, "result": result}).json

    assert linked == result | {"links": linked["links"]} and linked["links"] != result["links"]
    page = client.get(linked["links"]["page"]).text
    assert ">590<" in page and "Issued 3 November 2026" in page and "New " not in page
    assert client.audit(record, linked)["checks"]["links"] == "ok"


def test_no_new_link_is_given_for_what_was_not_issued_or_does_not_stand(office, record):
    (result,) = office.score([record])
    unsigned = {name: value for name, value in result.items() if name not in ("receipt", "salt")}
    for pair in [
        {"record": record | {"candidate": {"name": "Other"}}, "result": result},
        {"record": record, "result": result | {"number_correct": 30}},
        {"record": record, "result": unsigned},
    ]:
        assert office.client().post("/v1/links", pair).status_code == 422
    office.withdraw(record["id"])
    assert "was withdrawn" in office.link([record], [result], status=1)[0]["error"]["detail"]


def test_a_second_correction_compares_with_what_the_first_left_standing(office):
    records = office.sit(3)
    issued = office.score(records)
    office.shift_difficulties(lambda _: -0.5)
    first, _ = office.rescore(records, issued, "--keep-higher")
    office.shift_difficulties(lambda _: 0.2)  # Above the first correction, below what was issued.

    second, said = office.rescore(records, first, "--keep-higher")

    assert scaled(second) == scaled(issued) and "of which 3 kept a higher score" in said
    assert [result["flags"] for result in second] == [["kept_higher"]] * 3
    without_digest = [{k: v for k, v in record.items() if k != "digest"} for record in records]
    assert {result["standing"] for result in office.score(without_digest)} == {"replaced"}


def test_rescoring_refuses_altered_records_and_results_that_were_replaced(office):
    records = office.sit(2)
    issued = office.score(records)
    office.shift_difficulties(lambda _: 0.5)
    altered = json.loads(json.dumps(records))
    altered[0]["responses"][-1]["score"] ^= 1

    partly, said = office.rescore(altered, issued, status=1)
    assert ["error" in result for result in partly] == [True, False] and "differs in record" in said
    _, said = office.rescore(records[1:], issued, status=1)
    assert "no result that stands" in said
    mended, _ = office.rescore(records, issued + partly)
    assert [verdict(office.client(), result) for result in mended] == ["stands"] * 2


@pytest.mark.parametrize("option", ["--sign", "--keep-higher"])
def test_rescoring_neither_signs_nor_keeps_without_the_issued_results(office, record, option):
    command = ["rescore", "-", "--program", "demo", "--old", "x", option, *office.common]
    assert "with --results" in office.cli(*command, stdin=json.dumps(record), status=2).stderr


def test_a_corrected_name_keeps_the_score_that_stands(office, record):
    issued = office.score([record])
    office.shift_difficulties(lambda _: -0.5)
    kept, _ = office.rescore([record], issued, "--keep-higher")
    renamed = record | {"candidate": {"name": "Sample Candidate One"}}

    (second,) = office.reissue([renamed], kept)

    assert (scaled([second]), second["flags"]) == (scaled(issued), ["kept_higher"])
    assert [verdict(office.client(), r) for r in (*kept, second)] == ["replaced", "stands"]
    assert office.client().audit(renamed, second)["verdict"] == "ok"


def test_a_corrected_response_changes_the_score_only_by_leave(office, record):
    issued = office.score([record])
    record["responses"][-1]["score"] ^= 1
    assert "add --may-change" in office.reissue([record], issued, status=1)[0]["error"]["detail"]
    assert scaled(office.reissue([record], issued, "--may-change")) != scaled(issued)


def test_a_receipt_whose_key_was_revoked_is_issued_again(office, record):
    issued = office.score([record])
    office.cli(
        "keys", "revoke", Keyring.read(office.keys).active("receipt").kid, "--keys", office.keys
    )
    assert verdict(office.client(), *office.reissue([record], issued)) == "stands"


def test_rescoring_twice_loses_no_result(office, record):
    issued = office.score([record])
    office.shift_difficulties(lambda _: 0.5)
    new, _ = office.rescore([record], issued)
    again = [
        "--results",
        office.folder / "issued",
        "--sign",
        "--new-results",
        office.folder / "new",
    ]
    office.cli(
        "rescore", office.folder / "in", "--program", "demo", *again, *office.common, status=2
    )
    assert parse_lines((office.folder / "new").read_text()) == new


def test_reports_can_be_made_of_the_results_that_stand(office, record):
    issued = office.score([record])
    office.shift_difficulties(lambda _: -0.5)
    office.rescore([record], issued, "--keep-higher")
    files = [
        office.folder / "in",
        "--results",
        office.folder / "new",
        "-o",
        office.folder / "out.pdf",
    ]
    office.cli("report", *files, "--public-url", PUBLIC_URL, *office.common)
    text = pdf_text((office.folder / "out.pdf").read_bytes())
    assert "590" in text and "earlier score was kept" in text and "was replaced" not in text


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("id\nt")])
def test_a_reload_forgets_no_withdrawal(office, record, lose):
    office.withdraw(record["id"])
    service, client = Service.load(office.tables, Keyring.read(office.keys)), office.client()
    lose(office.tables / "withdrawn.csv")
    client.http = create_app(service.reloaded(office.keys)[0]).test_client()
    assert (client.score(record)["standing"], client.get("/readyz").status_code) == (
        "withdrawn",
        503,
    )


def test_an_audit_without_the_list_does_not_revive_a_withdrawn_result(office, record):
    office.withdraw(record["id"])
    results = office.file("results", office.score([record]))
    (office.tables / "withdrawn.csv").unlink()
    done = office.cli("audit", office.folder / "in", results, *office.common, status=1)
    assert json.loads(done.stdout)["standing"] is None and "no withdrawn.csv" in done.stderr


def take_test(client, record, count):
    for _ in range(count):
        upcoming = client.post("/v1/next-item", record).json
        record |= {"digest": upcoming["digest"]} if "digest" in upcoming else {}
        record["responses"].append({"item": upcoming["item"], "score": upcoming["position"] % 2})


def test_a_test_finishes_under_the_version_that_it_began_with(office):
    record = {"program": "demo", "id": "t", "seed": 5, "responses": []}
    take_test(office.client(), record, 12)
    office.shift_difficulties(lambda number: number % 3 - 1)
    take_test(client := office.client(), record, 18)

    result = client.score(record)
    audit = client.audit(record, result)
    rows = [{"id": "t", "digest": record["digest"]} | response for response in record["responses"]]
    write_csv(office.folder / "long.csv", rows)
    done = office.cli("score", office.folder / "long.csv", "--program", "demo", *office.common[:2])

    assert (
        result["program"]["digest"]
        == record["digest"]
        != load_program(office.tables / "demo").digest
    )
    assert (audit["verdict"], audit["checks"]["selection"]) == ("ok", "ok")
    assert parse_lines(done.stdout)[0]["scores"] == result["scores"]
    shutil.rmtree(office.tables / "demo/versions")
    assert office.client().post("/v1/scores", record).json["errors"][0]["pointer"] == "/digest"
