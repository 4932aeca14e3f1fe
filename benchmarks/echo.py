"""A bare Flask route that echoes JSON, under the service's gunicorn settings: `echo.py PORT`."""

import sys

from flask import Flask, Response, jsonify, request
from gunicorn.app.base import BaseApplication

from scoring_service.web.server import SETTINGS

app = Flask(__name__)


@app.route("/<path:path>", methods=["GET", "POST"])
def echo(path: str) -> Response:
    return jsonify(request.get_json(silent=True))


class Server(BaseApplication):
    def load_config(self) -> None:
        for name, value in (SETTINGS | {"bind": f"127.0.0.1:{sys.argv[1]}"}).items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return app


Server().run()
