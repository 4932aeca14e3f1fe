"""The product as users install it, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.serving import ROOT, needs, serving


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_scores_the_example_and_serves(tmp_path, way):
    source, home = tmp_path / "source", tmp_path / "venv"
    for name in ("scoring_service", "tables"):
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
    command, example = (
        home / "bin/scoring-service",
        site / "scoring_service/tables/demo/examples/record.json",
    )

    result = json.loads(run(command, "score", example, cwd=tmp_path))

    assert result["max_score"] == 30
    with serving(tmp_path, command=[command], cwd=tmp_path) as server:
        assert str(example) in server.log.read_text()
        assert server.request("/sample")[0] == 303
