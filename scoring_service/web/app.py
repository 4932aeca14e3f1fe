"""The Flask application."""

from functools import cache

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, InternalServerError

from scoring_service.errors import InputError
from scoring_service.web import api, logs, practice, public  # noqa: F401 - importing declares the routes
from scoring_service.web.observing import Observer
from scoring_service.web.openapi import describe
from scoring_service.web.responses import POLICY, http_problem, input_problem
from scoring_service.web.routes import ROUTES
from scoring_service.web.service import Service

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex, nofollow, noarchive",
}


def create_app(service: Service) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["service"] = service
    app.extensions["description"] = cache(lambda: describe(service.root))
    # A redirect would be built from the Host header, which nobody vouches for.
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    for route in ROUTES:
        app.add_url_rule(route.path, route.view.__name__, route.view, methods=[route.method])
    app.register_error_handler(InputError, input_problem)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(Exception, _failure)
    app.after_request(_secured)
    app.wsgi_app = app.extensions["observer"] = Observer(app.wsgi_app)  # type: ignore[method-assign]
    return app


def _refusal(error: HTTPException) -> Response:
    if error.code == 404 and request.path.startswith("/r/"):
        return public.damaged_link()
    return http_problem(error)


def _failure(error: Exception) -> Response:
    fields = {"request_id": request.environ[logs.REQUEST_ID]}
    logs.LOG.error("A request failed", exc_info=error, extra={"fields": fields})
    return http_problem(InternalServerError("The fault is the service's. It has been logged."))


def _secured(response: Response) -> Response:
    headers = response.headers
    present = set(headers.keys())
    headers.extend([pair for pair in HEADERS.items() if pair[0] not in present])
    return response
