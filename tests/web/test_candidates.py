"""Links, the candidate's page, and what must never be on it."""

import datetime
import io
import json
import shutil

import numpy as np
import pypdfium2
import pytest
import zxingcpp

from scoring_service import demo_tables, issuing
from scoring_service.trust.keyring import Keyring
from scoring_service.trust.links import LinkError, unseal
from tests.support.programs import draw_items, json_lines, record_of, write_program
from tests.support.serving import (
    ALPHABET,
    PUBLIC_URL,
    Client,
    bearer,
    pdf_text,
    serving,
)

TRICKY = "<b>=1+1"


def add_rules(tables, text):
    with (tables / "demo/program.toml").open("a") as file:
        file.write(text)


def test_from_a_post_to_the_page_the_downloads_and_the_qr_code(tmp_path, keys, record, page):
    record["candidate"]["name"] = TRICKY
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    with serving(tmp_path, "--keys", keys) as server:
        result = json.loads(server.request("/v1/scores", record, bearer(keys))[1])
        scaled, raw = str(result["reported"]["scaled"]), str(result["number_correct"])

        page.goto(result["links"]["page"])

        assert page.inner_text(".figure") == scaled
        assert page.inner_text(".details dd") == TRICKY
        assert page.inner_text("tr[aria-current]").split() == ["You", raw, scaled]
        assert str(page.locator(".marks .right").count()) == raw
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert scaled in page.locator(".chart").get_attribute("aria-label")
        for _ in range(3):
            page.keyboard.press("Tab")
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        assert download.value.path().read_text().splitlines()[int(raw) + 1].endswith(scaled)
        table, report = (
            page.request.get(server.url + page.get_by_text(name).get_attribute("href")).body()
            for name in ("Table (PDF)", "Report (PDF)")
        )
        assert TRICKY in pdf_text(table) and TRICKY in pdf_text(report)

        picture = pypdfium2.PdfDocument(report)[0].render(scale=200 / 72).to_pil()
        page.goto(zxingcpp.read_barcode(picture).text)

        assert page.inner_text("h1") == "This score is genuine"
        assert {TRICKY, scaled} <= set(page.locator("dd").all_inner_texts())
        page.goto(server.url)
        page.get_by_text("Score a sample test").click()
        assert "Sample Candidate" in page.inner_text(".details")
    assert not complaints


def test_a_link_outlives_its_program_and_its_key(cli, client, tables, keys, record):
    links = client.score(record)["links"]
    before = client.get(links["table"]).text

    (tables / "demo").rename(tables / "other")
    for command in ("rotate", "activate", "rotate"):
        cli("keys", command, "--keys", keys)
    later = Client(tables, keys)

    assert later.get(links["table"]).text == before
    assert "correctly" in later.get(links["page"]).text
    assert "Sample Testing Board" not in pdf_text(later.get(links["report"]).data)


def test_the_links_table_and_report_are_the_apis(client, record):
    links = client.score(record)["links"]
    rows = client.post("/v1/conversion-tables", record).json["rows"]

    table = np.loadtxt(io.StringIO(client.get(links["table"]).text), delimiter=",", skiprows=1)

    np.testing.assert_allclose(table, [list(row.values()) for row in rows], atol=5.0001e-4, rtol=0)
    assert client.get(links["report"]).data == client.post("/v1/reports", record).data


def test_changing_any_character_of_a_link_is_caught(client, keys, record):
    token, keyring = client.score(record)["links"]["page"].rpartition("/")[2], Keyring.read(keys)
    changed = [token[:-1] + other for other in ALPHABET + "=.é" if other != token[-1]]
    changed += [
        token[:at] + ALPHABET[ALPHABET.index(c) ^ 1] + token[at + 1 :] for at, c in enumerate(token)
    ]

    for one in [*changed, token[:-1], token + "A", token[:9] + "." + token[9:], ""]:
        with pytest.raises(LinkError):
            unseal(keyring, one)
    for path in (f"/r/{token[:-1]}", "/r/", f"/r/{token}/x"):
        response = client.get(path)
        assert response.status_code == 404 and "copy all of it" in response.text


@pytest.mark.parametrize(("rules", "days"), [("", 730), ("link_days = 3\n", 3)])
def test_a_link_expires_kindly(tables, keys, record, monkeypatch, rules, days):
    add_rules(tables, rules)
    client, issued = Client(tables, keys), issuing.today()
    links = client.score(record)["links"]

    for later, status in [(days, 200), (days + 1, 410)]:
        monkeypatch.setattr(
            issuing, "today", lambda later=later: issued + datetime.timedelta(later)
        )
        assert [client.get(link).status_code for link in links.values()] == [status] * 3
    assert "for a new link" in client.get(links["page"]).text


@pytest.mark.parametrize("models", [["3pl"], ["gpcm", "grm"]])
def test_a_link_for_150_items_is_under_2000_characters(tables, keys, models):
    rng = np.random.default_rng(0)
    pool = draw_items(rng, 150, models)
    rules = "[scale]\nround_to = 0.1\n[report]\nshow_answers = true"
    reference, scale = draw_items(rng, 90), rng.uniform(1, 12, 91).cumsum()
    write_program(tables / "long", pool, reference, scale=scale, rules=rules)
    name = "".join(map(chr, rng.integers(0x410, 0x450, 80)))
    fields = {"program": "long", "id": rng.bytes(18).hex(), "taken_on": "2026-11-03"}
    fields["candidate"] = {"id": rng.bytes(18).hex(), "name": name}

    result = Client(tables, keys).score(record_of(pool, rng.integers(0, 2, 150), **fields))

    assert max(map(len, result["links"].values())) < 2000


def test_nothing_for_the_candidate_names_an_item_or_is_kept(client, keys, record):
    links = client.score(record)["links"]
    responses = [client.get(url) for url in [*links.values(), links["page"] + "/table.pdf", "/r/x"]]

    texts = [pdf_text(r.data) if r.data.startswith(b"%PDF") else r.text for r in responses]
    texts.append(unseal(Keyring.read(keys), links["page"].rpartition("/")[2]).decode("latin-1"))
    assert not [
        one
        for one in record["responses"]
        for text in texts
        if f'"{one["item"]}"' in text or f" {one['item']} " in text
    ]
    for response in responses:
        assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert "noindex" in response.headers["X-Robots-Tag"]


def test_right_and_wrong_are_shown_only_where_the_program_permits(tables, keys, record):
    rules = tables / "demo/program.toml"
    rules.write_text(rules.read_text().replace("show_answers = true", ""))
    client = Client(tables, keys)

    link = client.score(record)["links"]["page"]

    assert "Your answers, in order" not in client.get(link).text
    assert b"marks" not in unseal(Keyring.read(keys), link.rpartition("/")[2])


def test_no_table_is_offered_where_it_would_mislead(tables, keys, record):
    add_rules(tables, '[scoring]\nmethod = "mle"\n')
    client = Client(tables, keys)

    links = client.score(record)["links"]

    text = client.get(links["page"]).text
    assert list(links) == ["page", "report"] and "would mislead" in text and "<table" not in text
    assert client.get(links["page"] + "/table.csv").status_code == 404


def test_a_programs_words_stay_text(tables, keys, record):
    add_rules(tables, 'challenge = "<script>{record_id}"\n[report.wording]\ndirection = "rtl"')
    client = Client(tables, keys)

    text = client.get(client.score(record | {"id": '"><i>'})["links"]["page"]).text

    assert "&lt;script&gt;<bdo dir=ltr>&#34;&gt;&lt;i&gt;</bdo>" in text and 'dir="rtl"' in text


def test_the_address_in_links_comes_from_configuration(cli, client, tables, keys, record):
    headers = {"Host": "other.example", "X-Forwarded-Host": "other.example"}

    result = client.post("/v1/scores", record, headers=headers).json

    assert result["links"]["page"].startswith(f"{PUBLIC_URL}/r/")
    options = ["--sign", "--keys", keys, "--public-url", PUBLIC_URL + "/"]
    assert json.loads(cli("score", "-", *options, stdin=json_lines([record])).stdout) == result
    nested = Client(tables, keys, f"{PUBLIC_URL}/scores")
    assert 'href="/scores/r/' in nested.get(result["links"]["page"]).text


def test_only_the_demo_offers_a_sample(client, keys):
    demo = Client(demo_tables(), keys)

    assert "/sample" in demo.get("/").text and demo.get("/sample").status_code == 303
    assert "/sample" not in client.get("/").text and client.get("/sample").status_code == 404


def test_what_earlier_releases_issued_still_opens(cli, tmp_path, monkeypatch):
    """The files in tests/stored are never made again: they stand for what users hold."""
    releases = sorted((demo_tables().parent / "tests/stored").glob("*.[0-9]"))
    assert releases
    for stored in releases:
        folder = shutil.copytree(stored, tmp_path / stored.name)
        client = Client(folder / "tables", folder / "test-keys.json")
        monkeypatch.setattr(issuing, "today", lambda: datetime.date(2027, 6, 1))
        results = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
        for result in results:
            text = client.get(result["links"]["page"]).text
            assert f'dir="ltr">{result["reported"]["scaled"]}<' in text and result["id"] in text
            assert result["id"] in pdf_text(client.get(result["links"]["report"]).data)
            said = "was withdrawn" if result is results[-1] else "is genuine"
            assert said in client.get(f"/verify?receipt={result['receipt']}").text
        assert client.get(results[0]["links"]["table"]).data == (folder / "table.csv").read_bytes()
        files = [folder / name for name in ("records.jsonl", "results.jsonl")]
        options = ["--tables", folder / "tables", "--jwks", folder / "jwks.json"]
        audits = cli("audit", *files, *options, status=1).stdout  # The last was withdrawn.
        assert [json.loads(line)["verdict"] for line in audits.splitlines()] == ["ok"] * len(
            results
        )
