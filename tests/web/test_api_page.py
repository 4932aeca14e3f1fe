"""/docs in a browser, on a service with tables of its own, behind nginx."""

import json

import openpyxl
import pytest

from tests.support.programs import EXAMPLE_POOL, EXAMPLE_REFERENCE, parse_lines, write_program
from tests.support.reporting import axe_violations
from tests.support.serving import Client, bearer, behind_nginx, browser_page, pdf_text, serving

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@pytest.fixture
def own_tables(tmp_path):
    write_program(tmp_path / "tables/own", EXAMPLE_POOL, EXAMPLE_REFERENCE)
    return tmp_path / "tables"


def authorize(page, keys, role):
    page.locator(".auth-wrapper .authorize").click()
    if page.get_by_text("Logout").count():
        page.get_by_text("Logout").click()
    page.locator(".auth-container input").fill(bearer(keys, role)["Authorization"].split()[1])
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".auth-btn-wrapper .btn-done").click()


def run_example(page, operation, body_type, media_type):
    """The status, and what is shown or the path of what is downloaded."""
    if body_type:
        operation.locator(".body-param-content-type select").select_option(body_type)
    operation.locator(".response-control-media-type select").first.select_option(media_type)
    if operation.locator(".btn-clear").count():
        operation.locator(".btn-clear").click()
    operation.locator(".execute").click()
    answer = operation.locator(".live-responses-table .response")
    status = answer.locator(".response-col_status").inner_text()
    if not answer.get_by_text("Download file").count():
        return status, answer.locator("pre").first.inner_text()
    with page.expect_download() as download:
        answer.get_by_text("Download file").click()
    return status, download.value.path()


def test_every_example_runs_as_it_stands_and_its_download_opens(tmp_path, own_tables, keys):
    answers = {}
    with (
        serving(tmp_path, "--keys", keys, "--tables", own_tables) as server,
        behind_nginx(tmp_path, server.port, server.port) as proxy,
        browser_page(java_script_enabled=True, viewport={"width": 1000, "height": 800}) as page,
    ):
        page.goto(proxy.url + "/docs/")
        role = None
        for path, methods in json.loads(proxy.request("/openapi.json")[1])["paths"].items():
            for method, described in methods.items():
                if path == "/metrics" or (method, path) == ("post", "/verify"):
                    continue  # nginx hides the first, and the second takes a file.
                if described["security"] and role != described["tags"][0].split()[0]:
                    authorize(page, keys, role := described["tags"][0].split()[0])
                operation = page.locator(f".opblock[id$='-{described['operationId']}']")
                operation.locator(".opblock-summary-control").click()
                operation.get_by_text("Try it out").click()
                for body_type in described.get("requestBody", {}).get("content", [None]):
                    for media_type in described["responses"]["200"]["content"]:
                        found = run_example(page, operation, body_type, media_type)
                        answers[path, body_type, media_type] = found
                if path == "/v1/scores/batch":
                    assert axe_violations(page) == {}
                operation.locator(".opblock-summary-control").click()

        assert len(answers) > 20
        assert {key: status for key, (status, _) in answers.items() if status != "200"} == {}
        shown = {
            (path, media_type): answer for (path, _, media_type), (_, answer) in answers.items()
        }
        pdfs = [answer for (_, media_type), answer in shown.items() if media_type.endswith("pdf")]
        assert len(pdfs) == 6 and all("sample-1" in pdf_text(pdf.read_bytes()) for pdf in pdfs)
        with shown["/v1/audits", XLSX].open("rb") as workbook:
            assert openpyxl.load_workbook(workbook).sheetnames
        assert shown["/r/{token}/table.csv", "text/csv"].read_text().startswith("raw,true_score")

        page.set_viewport_size({"width": 320, "height": 600})
        page.locator(".opblock-summary-control").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        page.locator(".auth-wrapper .authorize").click()
        assert axe_violations(page) == {}

    assert json.loads(shown["/v1/audits", "application/json"])["verdict"] == "ok"
    assert json.loads(shown["/v1/next-item", "application/json"])["position"] == 4
    assert json.loads(shown["/verify", "application/json"])["verdict"] == "example"
    for body_type in ("application/x-ndjson", "text/csv"):
        batch = parse_lines(
            answers["/v1/scores/batch", body_type, "application/x-ndjson"][1].strip()
        )
        assert [result["id"] for result in batch if "reported" in result] == [
            "sample-1",
            "sample-2",
        ]


def test_the_description_gives_away_nothing_of_the_services_own_programs(own_tables, keys):
    client = Client(own_tables, keys)

    description = client.get("/openapi.json").text

    assert '"own"' not in description and '"I0"' not in description
    programs = client.get("/v1/programs", headers=bearer(keys)).json["programs"]
    assert [program["id"] for program in programs] == ["own"]
