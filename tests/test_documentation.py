"""The commands and examples in the documentation run as they stand."""

import os
import re
import subprocess
import sysconfig

import numpy as np
import openpyxl
import pytest

from scoring_service import load_program
from tests.programs import EXAMPLE_REFERENCE, draw_items, recipes, write_program
from tests.serving import ROOT, pdf_text


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)


def run_shell(script, folder):
    for name in ("examples", "tables"):
        (folder / name).symlink_to(ROOT / name)
    settings = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_ends_in_a_folder_of_reports(tmp_path):
    run_shell("".join(blocks("docs/tutorial.md", "sh")), tmp_path)

    header, first, *_ = openpyxl.load_workbook(tmp_path / "scores.xlsx").active.values
    row = dict(zip(header, first, strict=True))
    reports = sorted((tmp_path / "reports").glob("*.pdf"))
    assert (row["id"], row["Room"], len(reports)) == ("001", "South", 12)
    assert (
        row["reported_scaled"] == 100 + 5 * row["number_correct"]
    )  # The test is its own reference.
    assert f"Your score {row['reported_scaled']}" in pdf_text(reports[0].read_bytes())
    assert "earlier answers" not in pdf_text(reports[0].read_bytes())  # The form is fixed.


@pytest.mark.parametrize("name", recipes())
def test_every_recipe_loads(tmp_path, name):

    pool = [item | {"options": 4, "claim": 1} for item in draw_items(np.random.default_rng(0), 150)]
    reference = (
        None
        if "slope" in recipes()[name]
        else [item | {"options": 4} for item in EXAMPLE_REFERENCE]
    )
    write_program(tmp_path, pool, reference)
    (tmp_path / "program.toml").write_text(recipes()[name])

    assert f'"{load_program(tmp_path).title}"' in recipes()[name]
