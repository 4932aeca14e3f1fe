"""The service for tests: in this process, or for real on loopback."""

import http.client
import io
import json
import os
import shutil
import signal
import socket
import string
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pypdf
import pytest

from scoring_service.trust.bearer import make_token
from scoring_service.trust.keyring import Keyring
from scoring_service.web.app import create_app
from scoring_service.web.service import Service

ROOT = Path(__file__).resolve().parents[2]
PUBLIC_URL = "https://scores.example.org"
COMMAND = [sys.executable, "-m", "scoring_service"]


def bearer(keys, role="scorer", seconds=600):
    return {"Authorization": f"Bearer {make_token(Keyring.read(keys), role, seconds)}"}


class Client:
    def __init__(self, tables, keys, public_url=PUBLIC_URL):
        self.keys = keys
        self.http = create_app(Service.load(tables, Keyring.read(keys), public_url)).test_client()

    def post(self, path, body=None, role="scorer", accept="*/*", **options):
        headers = bearer(self.keys, role) | {"Accept": accept} | options.pop("headers", {})
        sent = {"data": body} if isinstance(body, str | bytes) else {"json": body}
        return self.http.post(path, headers=headers, buffered=True, **sent, **options)

    def get(self, url, **options):
        return self.http.get(url.removeprefix(PUBLIC_URL), buffered=True, **options)

    def score(self, record):
        response = self.post("/v1/scores", record)
        assert response.status_code == 200, response.text
        return response.json

    def audit(self, record, result):
        response = self.post("/v1/audits", {"record": record, "result": result}, "auditor")
        assert response.status_code == 200, response.text
        return response.json


def pdf_text(data):
    pages = pypdf.PdfReader(io.BytesIO(data)).pages
    return " ".join(" ".join(page.extract_text() for page in pages).split())


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, http.client.HTTPException):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError(condition)


@dataclass
class Running:
    process: subprocess.Popen
    port: int
    log: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def request(self, path, body=None, headers=None):
        """The status and the body."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request("POST" if body else "GET", path, data, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()


@contextmanager
def started(command, port, log, ready="/readyz", **options):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )
    running = Running(process, port, log)
    try:
        wait_until(lambda: process.poll() is not None or running.request(ready))
        assert process.poll() is None, log.read_text()
        yield running
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def serving(folder, *options, command=COMMAND, port=None, workers=1, **more):
    port = port or free_port()
    arguments = ["serve", "--bind", f"127.0.0.1:{port}", "--workers", workers, *options]
    return started([*command, *arguments], port, folder / f"serve-{port}.log", **more)


def behind_nginx(folder, *ports, name_server=None):
    """nginx with the shipped configuration, changed only in its addresses and paths.

    Without the port of a `name_server`, the replicas are given by their addresses.
    """
    port, site = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    for name, upstream in zip(["replica-1:8000", "replica-2:8000"], ports, strict=True):
        named = name.replace("8000", f"{upstream} resolve")
        site = site.replace(f"{name} resolve", named if name_server else f"127.0.0.1:{upstream}")
    site = site.replace("127.0.0.11", f"127.0.0.1:{name_server or free_port()}")
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}")
    site = site.replace("/var/log/nginx", str(folder))
    spools = [
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    ]
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr info;"
        f"{'user root root;' * (os.geteuid() == 0)} events {{}} http {{ {' '.join(spools)}\n{site} }}"
    )
    command = [needs("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    return started(command, port, folder / "nginx.log", ready="/metrics")


@contextmanager
def browser_page(**options):
    """A page in Chromium: by default the size of a phone, and without JavaScript."""
    from playwright.sync_api import sync_playwright

    chromium = needs("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        usual = {"viewport": {"width": 360, "height": 740}, "java_script_enabled": False}
        yield browser.new_page(**usual | options)
        browser.close()


ALPHABET = string.ascii_letters + string.digits + "-_"
