"""The commands and examples in the documentation run as they stand."""

import re

import numpy as np
import openpyxl
import pytest

from scoring_service import load_program
from tests.support.manual import blocks, run_shell
from tests.support.multistage import STAGES, write_panel
from tests.support.programs import EXAMPLE_REFERENCE, draw_items, read_csv, recipes, write_program
from tests.support.serving import ROOT, pdf_text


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

    pool = [
        item | {"options": 4, "claim": 1, "grade": 3}
        for item in draw_items(np.random.default_rng(0), 150)
    ]
    if "pretest_items" in recipes()[name]:
        pool = [{"item": f"I{n}", "b": 0, "status": "pretest" * (n < 20)} for n in range(170)]
    reference = (
        None
        if "slope" in recipes()[name]
        else [item | {"options": 4} for item in EXAMPLE_REFERENCE]
    )
    write_program(tmp_path, pool, reference)
    if "multistage" in name:
        write_panel(tmp_path, {module: pool[9 * n : 9 * n + 9] for n, module in enumerate(STAGES)})
    (tmp_path / "program.toml").write_text(recipes()[name])

    assert f'"{load_program(tmp_path).title}"' in recipes()[name]


def test_the_readmes_examples_run(tmp_path, capsys):
    run_shell("".join(blocks("README.md", "sh")), tmp_path)
    exec(*blocks("README.md", "python"), {})

    count, scaled, _ = capsys.readouterr().out.split()
    row = read_csv(tmp_path / "table.csv")[int(count)]
    assert row["scaled"] == scaled and len(list((tmp_path / "reports").glob("*.pdf"))) == 20


def test_the_keys_rotate_as_the_operators_page_says(tmp_path):
    listed = run_shell("".join(blocks("docs/operating.md", "sh")), tmp_path)

    assert listed.count("receipt") == 2


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall("(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
                assert anchor in anchors, (page.name, name, anchor)
