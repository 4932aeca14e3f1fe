"""What a candidate's link opens: their page, and its downloads."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from urllib.parse import quote, urlencode

from flask import Response, request

from scoring_service.issuing import has_expired
from scoring_service.programs.presentation import WITHOUT_PROGRAM
from scoring_service.reports.description import Report
from scoring_service.reports.facts import Facts
from scoring_service.reports.pdf import report_pdf, tables_pdf
from scoring_service.reports.table_csv import table_csv
from scoring_service.scoring import AnyOutcome
from scoring_service.trust.links import LinkError
from scoring_service.web.languages import chosen_language, language_for, page_in, wording_for
from scoring_service.web.responses import CSV, HTML, PDF, file_response, redirect_to
from scoring_service.web.routes import ANYONE, View, route
from scoring_service.web.service import service
from scoring_service.web.wire import LanguageQuery

PAGE = {HTML: None}
BAD_LINK = {404: PAGE, 410: PAGE}
DOWNLOADS = ("/report.pdf", "/table.csv", "/table.pdf")


def open_as_mailed(link: str) -> tuple[Facts, str] | None:
    """The facts and the path of a link, in spite of punctuation, spaces and words that mail added."""
    written, _, download = (
        link.partition("/r/")[2].replace("&", "?").partition("?")[0].partition("/")
    )
    pieces = re.findall(r"[\w-]+", written, re.ASCII)
    for token in ("".join(pieces), "".join(pieces[:1])):
        with suppress(LinkError):
            path = f"/r/{token}/{re.sub('[^a-z.]', '', download)}".rstrip("./")
            return service().issuer.open(token), path
    return None


def damaged_link() -> Response:
    """Lead on to the link that was meant, if that is plain. Otherwise say what to do."""
    presentation = WITHOUT_PROGRAM
    if opened := open_as_mailed(request.path):
        facts, path = opened
        if path.count("/") == 2 or path.endswith(DOWNLOADS):
            return redirect_to(service().root + path + _language_query())
        presentation = service().presentation_of(facts.program_id)
    wording = wording_for(presentation)
    paragraphs = map(wording.say, ["damaged", "damaged_copy", "damaged_ask"])
    return page_in(
        wording, "message.html", 404, heading=wording.say("damaged_heading"), paragraphs=paragraphs
    )


def to_candidate_page(outcome: AnyOutcome, practice_state: str | None = None) -> Response:
    here = service()
    here.issuer.issue(outcome, practice_state)
    assert outcome.result.links
    path = outcome.result.links["page"].removeprefix(here.issuer.public_url)
    return redirect_to(here.root + path + _language_query())


def _language_query() -> str:
    return f"?lang={chosen_language()}" if chosen_language() else ""


def _opening(view: Callable[[Report], Response]) -> View:
    """Give the view the link's report, or answer for it with a page that says what to do."""

    @wraps(view)
    def opened(token: str) -> Response:
        here = service()
        try:
            facts = here.issuer.open(token)
        except LinkError:
            return damaged_link()
        presentation = here.presentation_of(facts.program_id)
        report = here.issuer.report(facts, presentation, language_for(presentation, facts.language))
        if not has_expired(facts):
            return view(report)
        day = report.wording.day(str(facts.expires_on))
        text = report.say("expired_on" if report.standing else "expired", date=day)
        return _message(report, 410, "expired_heading", text, report.standing and report.notice)

    return opened


def _message(
    report: Report, status: int, heading: str, text: str, notice: str | None = None
) -> Response:
    values = {"heading": report.say(heading), "paragraphs": [text], "notice": notice}
    return page_in(report.wording, "message.html", status, kind=report.kind, **values)


@route("GET /r/<token>", ANYONE, PAGE, query=LanguageQuery, otherwise=BAD_LINK)
@_opening
def candidate_page(report: Report) -> Response:
    """The candidate's page."""
    root = service().root
    files = {"download_report": "report.pdf"}
    if report.with_tables:
        files |= {"download_table_pdf": "table.pdf", "download_table_csv": "table.csv"}
    page = root + request.path.rstrip("/")
    links = {phrase: f"{page}/{name}{_language_query()}" for phrase, name in files.items()}
    links |= _practice_links(report)
    return page_in(report.wording, "candidate.html", report=report, root=root, links=links)


def _practice_links(report: Report) -> dict[str, str]:
    """By the phrase of each. A review needs the version that gave the test."""
    facts, catalog = report.facts, service().catalog
    if not (
        facts.practice and facts.program_id in catalog and catalog[facts.program_id].is_practice
    ):
        return {}
    start, links = f"{service().root}/practice/{quote(facts.program_id)}", {}
    if facts.practice_state and facts.digest in catalog.versions(facts.program_id):
        more = urlencode({"digest": facts.digest, "lang": report.wording.language})
        links["practice_review"] = f"{start}/review?{facts.practice_state}&{more}"
        links["practice_record"] = f"{start}/record.json?{facts.practice_state}&{more}"
    return links | {"practice_again": f"{start}?lang={report.wording.language}"}


@route("GET /r/<token>/report.pdf", ANYONE, {PDF: None}, query=LanguageQuery, otherwise=BAD_LINK)
@_opening
def candidate_report(report: Report) -> Response:
    """The candidate's report."""
    return file_response(report_pdf(report), PDF, "report.pdf")


@route("GET /r/<token>/table.csv", ANYONE, {CSV: None}, query=LanguageQuery, otherwise=BAD_LINK)
@_opening
def candidate_table_csv(report: Report) -> Response:
    """The candidate's conversion table, as CSV."""
    if not report.with_tables:
        return _message(report, 404, "no_table_heading", report.table_text)
    return file_response(table_csv(report), CSV, "table.csv")


@route("GET /r/<token>/table.pdf", ANYONE, {PDF: None}, query=LanguageQuery, otherwise=BAD_LINK)
@_opening
def candidate_table_pdf(report: Report) -> Response:
    """The candidate's conversion table, as a PDF."""
    if not report.with_tables:
        return _message(report, 404, "no_table_heading", report.table_text)
    return file_response(tables_pdf([report]), PDF, "table.pdf")
