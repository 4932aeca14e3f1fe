"""Practice tests in the browser. The address holds the state, so the service keeps none."""

import re
import secrets
from urllib.parse import quote

from flask import Response, request
from werkzeug.exceptions import NotFound

from scoring_service.cat.practice import SKIPPED, Sitting, sitting_of
from scoring_service.cat.replay import instances_seen
from scoring_service.errors import RecordError
from scoring_service.programs import Program
from scoring_service.records import check_record
from scoring_service.reports.pages import render
from scoring_service.scoring import score_records
from scoring_service.web.public import to_candidate_page
from scoring_service.web.responses import json_response, page_response
from scoring_service.web.routes import ANYONE, route
from scoring_service.web.service import service


@route("GET /practice/<program_id>", ANYONE, None)
def practice(program_id: str) -> Response:
    """The introduction, the next question or, after the last, the candidate's page."""
    program, here = _program(program_id), service().root + request.path
    look, title = program.presentation, program.title
    if not (sitting := _sitting(program)):
        seed = secrets.randbelow(10**9)
        return page_response(
            render(
                "practice.html",
                look,
                title=title,
                here=here,
                seed=seed,
                length=program.length,
                item=None,
            )
        )
    record, answers = sitting.record, _answers()
    if sitting.upcoming.done:
        finished = check_record(record.fields, {program.id: program})
        return to_candidate_page(
            score_records([finished], tables=True)[0], f"seed={record.seed}&answers={answers}"
        )
    values = {
        "title": title,
        "here": here,
        "seed": record.seed,
        "length": program.length,
        "answers": answers,
    }
    return page_response(
        render("practice.html", look, item=sitting.upcoming, skipped=SKIPPED, **values)
    )


@route("GET /practice/<program_id>/review", ANYONE, None)
def practice_review(program_id: str) -> Response:
    sitting = _finished(program := _program(program_id))
    tests = [(program.title, instances_seen(sitting.record))]
    return page_response(
        render(
            "seen.html",
            program.presentation,
            kind=program.presentation.say("practice"),
            tests=tests,
            back=f"{service().root}/practice/{quote(program_id)}?seed={sitting.record.seed}&answers={_answers()}",
        )
    )


@route("GET /practice/<program_id>/record.json", ANYONE, None)
def practice_record(program_id: str) -> Response:
    return json_response(_finished(_program(program_id)).record.fields)


def _program(program_id: str) -> Program:
    program = service().catalog.get(program_id)
    if not (program and program.is_practice):
        raise NotFound("There is no practice test of this name.")
    return program


def _answers() -> str:
    """Those before, and the one just chosen. Skipping outranks a choice."""
    return request.args.get("answers", "") + (
        request.args.get("skip") or request.args.get("answer", "")
    )


def _sitting(program: Program) -> Sitting | None:
    """None where the address holds no test, or a damaged one."""
    seed, answers = request.args.get("seed", ""), _answers()
    if re.fullmatch("[0-9]{1,18}", seed) and re.fullmatch(f"[A-J{SKIPPED}]*", answers):
        try:
            return sitting_of(program, int(seed), answers)
        except RecordError:
            pass
    return None


def _finished(program: Program) -> Sitting:
    if (sitting := _sitting(program)) and sitting.upcoming.done:
        return sitting
    raise NotFound("This address holds no finished test.")
