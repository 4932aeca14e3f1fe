"""The service's face: its front page, its public keys and its health. None needs a token."""

import orjson
from flask import Response, current_app
from werkzeug.exceptions import NotFound

from scoring_service.records import check_record
from scoring_service.scoring import score_records
from scoring_service.web import wire
from scoring_service.web.candidates import to_candidate_page
from scoring_service.web.languages import page_in, wording_for
from scoring_service.web.responses import JSON, json_response
from scoring_service.web.routes import ANYONE, route
from scoring_service.web.service import service


@route("GET /.well-known/jwks.json", ANYONE, {JSON: None})
def public_keys() -> Response:
    """The public keys that check receipts."""
    return json_response(service().issuer.keyring.public_keys())


@route("GET /", ANYONE, None)
def front_page() -> Response:
    here = service()
    practices = [program for program in here.catalog.values() if program.is_practice]
    values = {"root": here.root, "sample": here.catalog.is_demo, "practices": practices}
    return page_in(wording_for(), "front.html", 200, **values)


@route("GET /sample", ANYONE, None)
def sample() -> Response:
    return _sample_of("demo")


@route("GET /sample/examination", ANYONE, None)
def sample_examination() -> Response:
    return _sample_of("admission")


def _sample_of(program_id: str) -> Response:
    here = service()
    if not here.catalog.is_demo:
        raise NotFound
    example = here.catalog.folder_of(program_id) / "examples/record.json"
    record = check_record(orjson.loads(example.read_bytes()), here.catalog)
    return to_candidate_page(score_records([record], tables=True)[0])


@route("GET /healthz", ANYONE, {JSON: "Health"})
def health() -> Response:
    """Whether the process is alive."""
    return json_response(wire.Health("ok"))


@route("GET /readyz", ANYONE, {JSON: "Health"}, otherwise={503: {JSON: "Health"}})
def readiness() -> Response:
    """Whether it can score, and has its tables and keys as they now are.

    With stale programs it goes on scoring under the earlier ones. With stale keys or withdrawals
    it could vouch for what no longer holds, so it is not ready.
    """
    stale = list(service().stale)
    status = 200 if set(stale) <= {"programs"} else 503
    return json_response(wire.Health("stale" if stale else "ready", stale), status)


@route("GET /metrics", ANYONE, {"text/plain": None})
def metrics() -> Response:
    """Counts and times of requests by route and status, for Prometheus."""
    text = current_app.extensions["observer"].metrics()
    return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")
