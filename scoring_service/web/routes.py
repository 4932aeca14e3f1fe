"""Declare a route once: its path, who may call it, and its part of the OpenAPI description."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from flask import Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from scoring_service.errors import quoted
from scoring_service.programs import Catalog
from scoring_service.trust.bearer import TokenError
from scoring_service.web.observing import CALLER, ROUTE
from scoring_service.web.service import service

View = Callable[..., Response]
Content = dict[str, Any]  # a schema, its name or None for each media type

_PROGRAMS = "scoring.programs"  # its key in the WSGI environment
SCORER, AUDITOR, ANYONE = ("scorer",), ("auditor",), ()


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    roles: tuple[str, ...]
    view: View
    gives: Content | None  # None keeps a route out of the description
    takes: Content | None = None
    query: Any = None  # a schema
    otherwise: dict[int, Content] = field(default_factory=dict)  # beyond problem documents


ROUTES: list[Route] = []


def route(
    call: str, roles: tuple[str, ...], gives: Content | None, **described: Any
) -> Callable[[View], View]:
    """`call` is as in "POST /v1/scores". The view's docstring describes it to callers."""
    method, path = call.split()

    def register(view: View) -> View:
        @wraps(view)
        def guarded(**arguments: str) -> Response:
            request.environ[ROUTE] = call
            if roles:
                _admit(roles)
            return view(**arguments)

        ROUTES.append(Route(method, path, roles, guarded, gives, **described))
        return view

    return register


def either(*schemas: str) -> dict[str, Any]:
    """For an answer that has one form for a single test, and another for an examination."""
    return {"anyOf": [{"$ref": f"#/components/schemas/{name}"} for name in schemas]}


def _admit(roles: tuple[str, ...]) -> None:
    scheme, _, token = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer":
        remedy = f"Send 'Authorization: Bearer TOKEN', from 'keys token --role {roles[0]}'."
        challenge = WWWAuthenticate("bearer", {"realm": "scoring-service"})
        raise Unauthorized(f"There is no bearer token. {remedy}", www_authenticate=challenge)
    try:
        caller = service().gate.caller(token.strip())
    except TokenError as error:
        challenge = WWWAuthenticate("bearer", {"error": "invalid_token"})
        raise Unauthorized(str(error), www_authenticate=challenge) from None
    request.environ[CALLER], request.environ[_PROGRAMS] = caller.name, caller.programs
    if caller.role not in roles:
        raise Forbidden(f"The token's role is {caller.role}. Use one for: {', '.join(roles)}.")


def callers_programs(*named: object) -> Catalog:
    """The programs that the caller's token covers. A request that names another is forbidden."""
    catalog, allowed = service().catalog, request.environ[_PROGRAMS]
    if allowed is None:
        return catalog
    for program_id in named:
        if isinstance(program_id, str | int) and str(program_id) not in allowed:
            raise Forbidden(f"The token does not cover the program {quoted(program_id)}.")
    return catalog.limited_to(allowed)
