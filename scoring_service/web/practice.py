"""Practice tests in the browser. The service keeps nothing: the address holds the answers so far.

The address includes the program's digest: an answer is a letter, and would be marked against a
question that was never shown if the test went on under another version.

After Back, an address holds fewer answers than were given. So a cookie holds them all, and a
question that it has an answer to is shown as answered, and cannot be answered again.
"""

import re
import secrets
from urllib.parse import quote, urlencode

from flask import Response, request
from werkzeug.exceptions import NotFound

from scoring_service.cat.practice import SKIPPED, Sitting, sitting_of
from scoring_service.cat.replay import instances_seen
from scoring_service.errors import RecordError
from scoring_service.programs import Program
from scoring_service.records import check_test
from scoring_service.reports.pages import render
from scoring_service.reports.wording import wording_of
from scoring_service.scoring import score_records
from scoring_service.web.candidates import to_candidate_page
from scoring_service.web.languages import chosen_language, page_in, wording_for
from scoring_service.web.responses import json_response, page_response, redirect_to
from scoring_service.web.routes import ANYONE, route
from scoring_service.web.service import service

COOKIE = "practice"
MOST_REMEMBERED = 20  # tests of one program, in one browser
_SEED, _ANSWERS = "[0-9]{1,18}", f"[A-J{SKIPPED}]*"


@route("GET /practice/<program_id>", ANYONE, None)
def practice(program_id: str) -> Response:
    """The introduction, a question or, after the last, the candidate's page."""
    current = _program(program_id)
    if not (program := _version(current)):
        return _changed(current)
    asked = request.args.get("answers", "")
    latest = request.args.get("skip") or request.args.get("answer", "")  # Skipping outranks a tick.
    if not (sitting := _sitting(program, asked + latest)):
        return _introduction(current)

    seed = int(request.args["seed"])
    remembered = _remembered().get(seed, "")
    given = asked + latest if (asked + latest).startswith(remembered) else remembered
    # An answer that was taken leads on. One that came too late leads to the answer that stands.
    shown = given if given == asked + latest else given[: len(asked)]
    if latest or shown != asked:
        response = redirect_to(_address(program, seed, shown))
    elif sitting.upcoming.done:
        finished = check_test(sitting.record.fields, program)
        outcome = score_records([finished], tables=True)[0]
        response = to_candidate_page(outcome, f"seed={seed}&answers={given}")
    else:
        response = _question(sitting, seed, given)
    if given != remembered:
        _remember(response, program, seed, given)
    return response


@route("GET /practice/<program_id>/review", ANYONE, None)
def practice_review(program_id: str) -> Response:
    record = _finished(program_id).record
    program, wording = record.program, wording_for(record.program.presentation)
    return page_in(
        wording,
        "seen.html",
        title=wording.title(program.title),
        questions=instances_seen(record),
        written_in=wording_of(program.presentation),
        back=_address(program, int(request.args["seed"]), request.args.get("answers", "")),
        again=_address(program),
    )


@route("GET /practice/<program_id>/record.json", ANYONE, None)
def practice_record(program_id: str) -> Response:
    return json_response(_finished(program_id).record.fields)


def _introduction(program: Program) -> Response:
    wording = wording_for(program.presentation)
    return page_in(
        wording,
        "practice_start.html",
        title=wording.title(program.title),
        most=program.length[1],
        start=_path(program),
        state=_state(program, secrets.randbelow(10**9), ""),
    )


def _question(sitting: Sitting, seed: int, given: str) -> Response:
    """`given` is every answer so far, which may go beyond this question."""
    program, n_before = sitting.record.program, len(sitting.record.items)
    wording, onward = wording_for(program.presentation), None
    if chosen := given[n_before : n_before + 1]:
        furthest = _sitting(program, given)
        is_over = not furthest or furthest.upcoming.done
        phrase = "practice_result" if is_over else "practice_continue"
        onward = wording.say(phrase, number=len(given) + 1), _address(program, seed, given)
    page = render(
        "practice.html",
        wording,
        title=wording.title(program.title),
        written_in=wording_of(program.presentation),
        item=sitting.upcoming,
        length=program.length,
        ignores_skipped=program.scoring.omitted == "ignored",
        skipped=SKIPPED,
        chosen=chosen,
        onward=onward,
        start=_path(program),
        again=_address(program),
        state=_state(program, seed, given[:n_before]),
    )
    return page_response(page)


def _changed(program: Program) -> Response:
    wording = wording_for(program.presentation)
    return page_in(
        wording,
        "message.html",
        410,
        kind=wording.say("practice"),
        heading=wording.say("practice_changed_heading"),
        paragraphs=[wording.say("practice_changed")],
        onward=(wording.say("practice_again"), _address(program)),
    )


def _path(program: Program) -> str:
    return f"{service().root}/practice/{quote(program.id)}"


def _state(program: Program, seed: int | None, answers: str) -> dict[str, object]:
    state = {} if seed is None else {"seed": seed, "digest": program.digest, "answers": answers}
    return state | ({"lang": chosen_language()} if chosen_language() else {})


def _address(program: Program, seed: int | None = None, answers: str = "") -> str:
    """Without a seed, that of the introduction."""
    return f"{_path(program)}?{urlencode(_state(program, seed, answers))}".rstrip("?")


def _remembered() -> dict[int, str]:
    """The answers given in this browser, by each test's seed, the latest test last."""
    tests = re.findall(f"({_SEED}):({_ANSWERS})", request.cookies.get(COOKIE, ""))
    return {int(seed): answers for seed, answers in tests}


def _remember(response: Response, program: Program, seed: int, answers: str) -> None:
    others = [test for test in _remembered().items() if test[0] != seed]
    tests = [*others, (seed, answers)][-MOST_REMEMBERED:]
    value = ".".join(f"{seed}:{answers}" for seed, answers in tests)
    response.set_cookie(COOKIE, value, path=_path(program), httponly=True, samesite="Lax")


def _program(program_id: str) -> Program:
    program = service().catalog.get(program_id)
    if not (isinstance(program, Program) and program.is_practice):
        raise NotFound("There is no practice test of this name.")
    return program


def _version(current: Program) -> Program | None:
    """The version that the test began under. None if that is no longer kept."""
    digest = request.args.get("digest", current.digest)
    version = service().catalog.test_versions(current.id).get(digest)
    return version if version and version.is_practice else None


def _sitting(program: Program, answers: str) -> Sitting | None:
    """None where the address holds no test, or a damaged one."""
    seed = request.args.get("seed", "")
    if re.fullmatch(_SEED, seed) and re.fullmatch(_ANSWERS, answers):
        try:
            return sitting_of(program, int(seed), answers)
        except RecordError:
            pass
    return None


def _finished(program_id: str) -> Sitting:
    program = _version(_program(program_id))
    sitting = program and _sitting(program, request.args.get("answers", ""))
    if sitting and sitting.upcoming.done:
        return sitting
    raise NotFound("This address holds no finished test.")
