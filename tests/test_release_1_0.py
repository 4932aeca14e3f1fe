"""What release 1.0 chose and scored, this release chooses and scores. See stored/README.md."""

import hashlib
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from scoring_service import RecordError, conversion_table, score
from scoring_service.programs import Catalog
from tests.support.programs import parse_lines

STORED = Path(__file__).parent / "stored/1.0"
FIRST_SEED = 100
SIMULATED = [
    *("demo", "verbal", "models", "analytical", "bejar", "mathematics", "quantitative"),
    *("reading", "writing", "every-feature", "most-information"),
]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = shutil.copytree(STORED, tmp_path_factory.mktemp("stored") / "1.0")
    with tarfile.open(STORED / "spread.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def stored(release, name):
    return parse_lines((release / f"spread/{name}.jsonl").read_text())


def test_every_stored_test_replays_exactly(cli, release):
    replayed = cli(
        "replay", release / "spread/simulated.jsonl", "--tables", release / "tables", status=1
    )  # Maximum information ignores the blueprint, so most of its tests miss it.

    verdicts = Counter(replay["selection"]["verdict"] for replay in parse_lines(replayed.stdout))
    assert verdicts == {"exact": 2400}


@pytest.mark.parametrize("program", SIMULATED)
def test_the_same_seed_simulates_the_same_tests(cli, release, program):
    tests = [test for test in stored(release, "simulated") if test["program"] == program]
    options = ["--program", program, "--records", len(tests), "--sd", 1.3]
    options += ["--seed", FIRST_SEED + SIMULATED.index(program), "--tables", release / "tables"]

    again = parse_lines(cli("simulate", *options).stdout)

    assert len(tests) >= 200
    assert [test["responses"] for test in again] == [test["responses"] for test in tests]


@pytest.mark.parametrize(
    ("program", "sha256"),
    [
        ("every-feature", "bd4ab981035bb1268d989071299474ca8f79e4998abbe8265a3a1983e1625172"),
        ("analytical", "4598062c321f0151e185d170ca74e72142facb5edd0716a5e41af11b4eaa3a8c"),
    ],
)
def test_the_same_seed_calibrates_the_same_exposure(cli, release, tmp_path, program, sha256):
    """The hashes are of the files that release 1.0 wrote for this command."""
    options = ["--target", 0.3, "--simulees", 300, "--rounds", 9, "--seed", 4]
    options += ["--tables", release / "tables", "-o", tmp_path / "exposure.csv"]

    cli("tables", "calibrate", "--program", program, *options)

    assert hashlib.sha256((tmp_path / "exposure.csv").read_bytes()).hexdigest() == sha256


def test_the_results_of_every_method_and_rule_pass_their_audit(cli, release):
    files = [release / f"spread/{name}.jsonl" for name in ("records", "results")]
    options = ["--tables", release / "tables", "--jwks", release / "jwks.json"]

    audits = parse_lines(cli("audit", *files, *options).stdout)

    assert Counter(audit["verdict"] for audit in audits) == {"ok": 297}


def test_the_errors_where_the_reference_curve_is_level_keep_their_last_digits(release):
    """They rest on rounding in the curve's sums, which an audit of a perfect score would notice."""
    catalog = Catalog(release / "tables")
    pairs = zip(stored(release, "records"), stored(release, "results"), strict=True)
    at_the_top = [pair for pair in pairs if pair[1]["scores"]["mle"]["status"] == "at_upper_bound"]

    found = [
        score(catalog[test["program"]], test).scores["mle"].scaled_se for test, _ in at_the_top
    ]

    issued = [result["scores"]["mle"]["scaled_se"] for _, result in at_the_top]
    assert len(issued) > 10 and found == pytest.approx(issued, rel=1e-11)


def test_every_conversion_table_is_the_same(release):
    catalog = Catalog(release / "tables")

    def scaled(record):
        try:
            return [row.scaled for row in conversion_table(catalog[record["program"]], record).rows]
        except RecordError:
            return None

    tables = [{"id": test["id"], "scaled": scaled(test)} for test in stored(release, "records")]

    assert tables == stored(release, "conversions")
