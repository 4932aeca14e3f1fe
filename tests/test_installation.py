"""The product as users install it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.serving import ROOT, needs, serving


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_scores_the_example_and_serves(tmp_path, way):
    source, home = tmp_path / "source", tmp_path / "venv"
    for name in ("scoring_service", "tables", "examples"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if way == "git":
        git = [needs("git"), "-C", source, "-c", "user.name=t", "-c", "user.email=t@example.org"]
        run(*git, "init"), run(*git, "add", "."), run(*git, "commit", "-m", "all")
        package = f"git+{source.as_uri()}"
    else:
        run(sys.executable, "-m", "build", "--no-isolation", source)  # By way of the sdist.
        (package,) = source.glob("dist/*.whl")
    venv.create(home)
    (site,) = home.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # The dependencies.
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(home / "bin/python", "-m", "pip", *install, package)
    shutil.rmtree(source)
    (about,) = site.glob("scoring_service-*.dist-info")
    assert "License-Expression: MIT AND Apache-2.0" in (about / "METADATA").read_text()
    assert (about / "licenses/scoring_service/reports/fonts/LICENSE.txt").exists()
    command, example = (
        home / "bin/scoring-service",
        site / "scoring_service/tables/demo/examples/record.json",
    )

    result = json.loads(run(command, "score", example, cwd=tmp_path))

    assert result["max_score"] == 30
    with serving(tmp_path, command=[command], cwd=tmp_path) as server:
        assert str(example) in server.log.read_text()
        assert server.request("/sample")[0] == 303


@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize(
    "system",
    [
        "x86_64-manylinux_2_28",
        "aarch64-manylinux_2_28",
        "aarch64-apple-darwin",
        "x86_64-pc-windows-msvc",
    ],
)
def test_every_dependency_has_a_wheel_on_every_supported_system(system, python):
    """Both the pinned versions and the package's own requirements, with its extra."""
    resolve = [sys.executable, "-m", "uv", "pip", "compile", "--only-binary", ":all:"]
    target = ["--python-platform", system, "--python-version", python]
    sources = ["pyproject.toml", "requirements.txt", "--all-extras"]
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0", "UV_PYTHON_DOWNLOADS": "never"}
    done = subprocess.run(
        [*resolve, *target, *sources], cwd=ROOT, env=settings, capture_output=True, text=True
    )
    if "Failed to fetch" in done.stderr:
        pytest.skip("the package index cannot be reached")
    assert done.returncode == 0, done.stderr
    assert ("gunicorn==" in done.stdout) == ("windows" not in system)


def test_without_the_server_every_other_module_loads(tmp_path):
    """As on Windows, where gunicorn and gevent are not installed."""
    script = """
import importlib, pkgutil, sys
sys.modules.update(gunicorn=None, gevent=None, fcntl=None)
import scoring_service
for module in pkgutil.walk_packages(scoring_service.__path__, "scoring_service."):
    if ".web" not in module.name:
        print(importlib.import_module(module.name).__name__)
"""
    assert "scoring_service.cli.serve" in run(sys.executable, "-c", script, cwd=ROOT).split()


def test_serve_says_that_it_does_not_run_on_windows(cli, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    assert "Does not run on Windows" in cli("serve", status=2).stderr
