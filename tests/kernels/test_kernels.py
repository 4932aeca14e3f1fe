"""How kernels are compiled, and kept between runs."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from scoring_service import demo_tables
from scoring_service.kernels import cache, kernel
from tests.support.serving import ROOT

# A small kernel, whose formula and constants come from other files: P of a 2PL item at its b.
CHANCE = """
import numpy as np
from scoring_service.irt.pool import Item, Model, Pool
from scoring_service.irt.tables import Curve, by_item
print(by_item(Pool([Item(Model.LOGISTIC, 1.0, (0.0,))]), Curve.CHANCE, np.zeros(1)).item())
"""
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs Unix's owners and modes")


def python(script, *arguments, cwd=ROOT, **settings):
    changed = os.environ | {"PYTHONPATH": cwd} | settings
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, *map(str, arguments)],
        cwd=cwd,
        env={name: str(value) for name, value in changed.items() if value is not None},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def install(tmp_path):
    unused = shutil.ignore_patterns("__pycache__", "fonts")
    shutil.copytree(ROOT / "scoring_service", tmp_path / "install/scoring_service", ignore=unused)
    return tmp_path / "install"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The cache that the user names, and the temporary folder to fall back on."""
    (tmp_path / "temporary").mkdir(0o700)
    monkeypatch.setenv("SCORING_CACHE", str(tmp_path / "named"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    return tmp_path / "named", tmp_path / "temporary"


def test_a_changed_kernel_never_runs_from_a_stale_cache(install, tmp_path):
    def run_after_changing(name, old="", new=""):
        path = install / "scoring_service" / name
        before, text = path.stat(), path.read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        done = python(CHANCE, cwd=install, SCORING_CACHE=tmp_path / "cache")
        return float(done.stdout), done.stderr.count("compiling")

    assert run_after_changing("errors.py") == (0.5, 1)
    assert run_after_changing("cli/__init__.py", "import gc", "import gc  # changed") == (0.5, 0)
    assert run_after_changing("irt/elementary.py", "share = 1 /", "share = 3 /") == (1.5, 1)
    assert run_after_changing("irt/elementary.py", "share = 3 /", "share = 1 /") == (0.5, 0)


def test_nothing_is_kept_once_the_source_has_changed_under_a_process(install, tmp_path):
    upgrade = (
        "import scoring_service.kernels\nopen('scoring_service/irt/curves.py', 'a').write('#')"
    )

    python(upgrade + CHANCE, cwd=install, SCORING_CACHE=tmp_path / "cache")

    assert list(tmp_path.glob("cache/*/*")) == []


@on_posix
def test_racing_first_runs_need_no_home_and_write_nothing_in_the_install(install, tmp_path):
    (tmp_path / "temporary").mkdir(0o700)
    homeless = {"HOME": os.devnull, "XDG_CACHE_HOME": None, "SCORING_CACHE": None}
    files = sorted(install.rglob("*"))

    def run(_):
        return python(CHANCE, cwd=install, TMPDIR=tmp_path / "temporary", **homeless)

    with ThreadPoolExecutor() as threads:
        first = list(threads.map(run, range(2)))
    later = run(None)

    assert [done.stdout for done in (*first, later)] == ["0.5\n"] * 3 and later.stderr == ""
    assert len(list(tmp_path.glob("temporary/scoring-service-*/*/*"))) == 1
    assert sorted(install.rglob("*")) == files


@on_posix
def test_with_nowhere_private_to_write_it_still_runs_and_says_why(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o777)

    done = python(CHANCE, SCORING_CACHE=tmp_path / "shared", TMPDIR=tmp_path / "shared")

    assert done.stdout == "0.5\n" and "So will every run, until SCORING_CACHE" in done.stderr
    assert [path for path in tmp_path.rglob("shared/**/*") if path.is_file()] == []


@on_posix
@pytest.mark.parametrize("levels_up", [0, 1, 2, 3])
@pytest.mark.parametrize("change", ["group", "others", "owner"])
def test_nothing_is_read_from_where_another_user_can_write(folders, levels_up, change):
    kept = cache.Cache("a compiler")
    kept.write("entry", b"code")
    (entry,) = folders[0].glob("*/entry")
    assert kept.read("entry") == b"code"

    path = [entry, *entry.parents][levels_up]
    if change != "owner":
        path.chmod(path.stat().st_mode | (0o020 if change == "group" else 0o002))
    elif os.geteuid() == 0:
        os.chown(path, 12345, -1)
    else:
        pytest.skip("only root can give a file away")

    assert kept.read("entry") is None


@on_posix
def test_a_cache_that_cannot_be_written_is_read_and_a_temporary_one_takes_the_rest(
    folders, monkeypatch
):
    """As in the image, whose cache is made by root when it is built."""
    named, temporary = folders
    kept = cache.Cache("a compiler")
    kept.write("built in", b"first")
    monkeypatch.setattr("os.access", lambda path, _: named not in path.parents)

    kept.write("added", b"second")

    assert (kept.read("built in"), kept.read("added")) == (b"first", b"second")
    assert [path.name for path in temporary.glob("*/*/*")] == ["added"]


def test_a_damaged_entry_and_another_compilers_are_not_read(folders):
    kept = cache.Cache("a compiler")
    kept.write("entry", b"code")
    assert cache.Cache("another compiler").read("entry") is None

    (entry,) = folders[0].glob("*/entry")
    entry.write_bytes(entry.read_bytes()[:-1])

    assert kept.read("entry") is None


def test_only_the_newest_folders_are_kept(folders):
    (folders[0] / "the user's own").mkdir(0o700, parents=True)
    folders[0].chmod(0o700)
    releases = [cache.Cache(f"release {number}") for number in range(cache.MOST_FOLDERS + 2)]
    for number, release in enumerate(releases):
        release.write("entry", b"code")
        os.utime(release.writable_folder(), (number, number))

    assert [bool(release.read("entry")) for release in releases] == [False] * 2 + [True] * 10
    assert (folders[0] / "the user's own").exists()


def test_a_kernel_and_what_it_uses_must_be_where_a_change_is_noticed():
    with pytest.raises(ValueError, match="test_kernels to SOURCES"):
        kernel(lambda: 0)
    sources = [path.read_text() for path in ROOT.glob("scoring_service/**/*.py")]

    imported = {
        line.split()[1]
        for source in sources
        if "kernel\ndef " in source
        for line in source.splitlines()
        if line.startswith("from scoring_service")
    }

    assert {module for module in imported if not cache.covers(module)} == {"scoring_service.errors"}


def test_what_scores_nothing_does_not_load_numba(tmp_path, tables, keys):
    (tables / "demo/constraints.csv").unlink()  # `tables check` would simulate a blueprint.
    script = """
import importlib, pkgutil, sys
from click.testing import CliRunner
import scoring_service
from scoring_service.cli import commands
for module in pkgutil.walk_packages(scoring_service.__path__, "scoring_service."):
    if not module.name.endswith(("__main__", "kernels.compiler")):
        importlib.import_module(module.name)
tables, keys, stored = sys.argv[1:]
scoring_service.load_program(f"{tables}/demo")
receipt = open(f"{stored}/results.jsonl").readline()
for command in [
    ["--help"],
    ["keys", "token", "--keys", keys, "--role", "scorer", "--name", "a"],
    ["verify", receipt, "--jwks", f"{stored}/jwks.json"],
    ["tables", "check", "--tables", tables],
    ["tables", "keep", "--tables", tables, "--program", "demo"],
    ["tables", "import", f"{tables}/demo/pool.csv", "--format", "pool"],
]:
    done = CliRunner().invoke(commands, command)
    assert done.exit_code == 0, done.output
print("numba" in sys.modules)
"""
    assert python(script, tables, keys, ROOT / "tests/stored/1.0").stdout == "False\n"


def test_scoring_does_not_load_scipys_modules():
    """Numba imports SciPy's bare package, to see its version."""
    script = """
import sys
from scoring_service.cli import commands
commands(["score", sys.argv[1]], standalone_mode=False)
print([name for name in ("linalg", "optimize", "special", "stats") if f"scipy.{name}" in sys.modules])
"""
    done = python(script, demo_tables() / "demo/examples/record.json")

    assert done.stdout.splitlines()[-1] == "[]"


def test_once_a_program_is_prepared_no_record_of_any_program_waits_for_a_kernel(tmp_path):
    """So every kernel that Python calls is compiled for one set of types alone."""
    script = """
import gc, json, sys, tarfile
from pathlib import Path
from scoring_service.cat.next_item import next_item
from scoring_service.cat.replay import replay
from scoring_service.cat.simulation import try_out
from scoring_service.kernels import Kernel
from scoring_service.programs import Catalog
from scoring_service.records import check_record
from scoring_service.scoring import prepare, score_records

def compiled():
    kernels = [found for found in gc.get_objects() if type(found) is Kernel]
    return [len(found._for_python.signatures) for found in kernels]

folder = Path(sys.argv[1])
tarfile.open("tests/stored/1.0/spread.tar.xz").extractall(folder, filter="data")
catalog = Catalog(folder / "tables")
prepare(catalog["equated"])
before = compiled()
tests = map(json.loads, (folder / "spread/records.jsonl").read_text().splitlines())
records = [check_record(test, catalog) for test in tests if test["program"] in catalog]
score_records(records, tables=True), replay(records)
for record in records:
    score_records([record]), record.seed and next_item(record)
for program in catalog.values():
    try_out(program, 1, 0, 2).conformance.rates()
print(compiled() == before, max(before))
"""
    assert python(script, tmp_path).stdout == "True 1\n"
