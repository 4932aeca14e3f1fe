"""Real data with published answers. Each set's SOURCE.md gives its origin."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import slow
from tests.programs import json_lines, parse_lines, published, read_csv, record_of
from tests.serving import Client

EQUATED = "equated_number_correct"
FORMS = [
    "kolen_brennan/true_score_",
    "mixed_format_equating/",
    "mixed_format_equating/grm_",
    "mixed_format_equating/pcm_",
]


def items_of(path):
    return [
        {k: v if k in ("item", "model") else float(v) for k, v in row.items() if v} | {"D": 1.7}
        for row in read_csv(path)
    ]


def program_of(tables, pool, reference):
    """A program of the two files as they stand."""
    (folder := tables / "forms").mkdir()
    shutil.copy(pool, folder / "pool.csv")
    shutil.copy(reference, folder / "reference.csv")
    rules = f'title = "Forms"\nscaling_constant = 1.7\nlength = {len(read_csv(pool))}'
    (folder / "program.toml").write_text(rules)


@pytest.mark.parametrize("forms", FORMS)
def test_published_true_score_tables_through_http_and_the_command_line(cli, tables, keys, forms):
    expected = read_csv(published(f"{forms}expected.csv"))
    program_of(tables, published(f"{forms}form_x.csv"), published(f"{forms}form_y.csv"))
    items = items_of(tables / "forms/pool.csv")
    most = np.array(list(map(slow.max_score, items)))
    records = [
        record_of(items, np.clip(raw - (most.cumsum() - most), 0, most), program="forms")
        for raw in range(len(expected))
    ]
    client, lines = Client(tables, keys), json_lines(records)

    over_http = client.post("/v1/conversion-tables", records[9]).json
    by_command = parse_lines(cli("table", "-", "--tables", tables, stdin=lines).stdout)[9]
    results = parse_lines(client.post("/v1/scores/batch", lines).text)

    equated = [float(row["equated"]) for row in expected]
    for rows in (over_http["rows"], by_command["rows"], [r["scores"][EQUATED] for r in results]):
        assert_allclose([row["true_score"] for row in rows], equated, atol=1e-5, rtol=0)
    thetas = np.array([result["scores"][EQUATED]["theta"] for result in results], dtype=float)
    assert_allclose(thetas, [float(row["theta"] or "nan") for row in expected], atol=1e-5, rtol=0)


@pytest.mark.parametrize(("form", "other", "count"), [("x", "y", 1655), ("y", "x", 1638)])
def test_kolen_and_brennans_examinees_agree_with_the_slow_calculation(
    cli, tables, form, other, count
):
    files = [published(f"kolen_brennan/true_score_form_{name}.csv") for name in (form, other)]
    responses = published(f"kolen_brennan/responses_form_{form}.csv")
    program_of(tables, *files)
    items, reference = map(items_of, files)
    scores = np.loadtxt(responses, int, delimiter=",", skiprows=1, usecols=range(1, 37))

    results = parse_lines(cli("score", responses, "--program", "forms", "--tables", tables).stdout)

    theta = slow.mle_of_many(items, scores)
    expected = [theta, slow.information(items, theta) ** -0.5, slow.true_score(reference, theta)]
    found = [[r["scores"]["mle"][name] for r in results] for name in ("theta", "se", "true_score")]
    assert len(results) == count
    assert_allclose(found, expected, atol=1e-6, rtol=0)
    table = np.array([slow.equate(items, reference, raw) for raw in range(37)], dtype=float)
    found = [[r["scores"][EQUATED][name] for name in ("theta", "true_score")] for r in results]
    assert_allclose(np.array(found, dtype=float), table[scores.sum(axis=1)], atol=1e-6, rtol=0)
