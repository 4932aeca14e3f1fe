import csv
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.programs import EXAMPLE_POOL, EXAMPLE_REFERENCE, draw_items, read_csv, write_csv

METHODS = ["mean_mean", "mean_sigma", "haebara", "stocking_lord"]


def calibrations(folder, drift=0):
    """The same items on two scales, where old = 1.3 new - 0.4."""
    old = draw_items(np.random.default_rng(0), 16, ["2pl", "3pl", "gpcm", "grm"])
    new = [
        {
            k: (v + 0.4) / 1.3 if k.startswith("b") else v * 1.3 if k == "a" else v
            for k, v in item.items()
        }
        for item in old
    ]
    new[4]["b"] += drift
    write_csv(folder / "old.csv", old[2:]), write_csv(folder / "new.csv", new[::-1])
    return old, [
        "tables",
        "link",
        folder / "new.csv",
        folder / "old.csv",
        "--scaling-constant",
        1.7,
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("direction", [[], ["--one-direction"]])
def test_an_exact_transformation_is_recovered(cli, tmp_path, method, direction):
    old, command = calibrations(tmp_path)

    found = json.loads(
        cli(*command, "--method", method, *direction, "--linked", tmp_path / "out.csv").stdout
    )

    assert (found["slope"], found["intercept"]) == pytest.approx((1.3, -0.4), abs=1e-9)
    assert found["drifted"] == [] and len(found["common"]) == 14
    assert float(read_csv(tmp_path / "out.csv")[-1]["b"]) == pytest.approx(old[0]["b"])


@pytest.mark.parametrize("method", METHODS)
def test_a_drifted_item_is_pointed_out(cli, tmp_path, method):
    _, command = calibrations(tmp_path, drift=0.6)

    found = json.loads(cli(*command, "--method", method).stdout)

    assert found["drifted"] == ["I4"]
    clean = json.loads(cli(*calibrations(tmp_path)[1], "--method", method).stdout)
    assert found["without_drifted"] == pytest.approx(
        {k: clean[k] for k in found["without_drifted"]}, abs=1e-5
    )


def test_files_with_nothing_in_common_are_refused(cli, tmp_path):
    _, command = calibrations(tmp_path)
    write_csv(tmp_path / "old.csv", EXAMPLE_REFERENCE)

    assert "fewer than two" in cli(*command, "--method", "haebara", status=2).stderr


@pytest.mark.parametrize(
    ("method", "printed"),
    [
        ("true_score", [0, 1.9048, 3.6693, 5.0477, 6.2779, 8]),
        ("observed_score", [1.0265, 2.4767, 3.7393, 5.0121, 6.2511, 7.4927]),
    ],
)
def test_the_methods_worked_example_is_equated_both_ways(cli, tmp_path, method, printed):
    write_csv(tmp_path / "x.csv", EXAMPLE_POOL), write_csv(tmp_path / "y.csv", EXAMPLE_REFERENCE)
    write_csv(
        tmp_path / "q.csv",
        [{"theta": t, "weight": np.exp(-t * t / 2)} for t in np.linspace(-6, 6, 241)],
    )
    options = ["--method", method, "--scaling-constant", 1.7, "--quadrature", tmp_path / "q.csv"]

    text = cli("tables", "equate", tmp_path / "x.csv", tmp_path / "y.csv", *options).stdout

    assert_allclose(
        [float(row["equated"]) for row in csv.DictReader(text.splitlines())], printed, atol=5e-5
    )
