"""An examination's folder: its faults, its digest and its versions."""

import shutil

import pytest

from scoring_service import ProgramError, demo_tables, load_program
from scoring_service.programs import Catalog
from scoring_service.programs.examination_rules import SectionRules, TotalRules
from scoring_service.scoring.totals import TotalFlag
from tests.support.examinations import PROGRAMS, write_examination, write_section
from tests.support.serving import ROOT

WORDS = '{program = "words"}'


@pytest.mark.parametrize(
    ("sections", "rules", "key", "words"),
    [
        ('{program = "word"}', "", "sections[1].program", "Did you mean 'words'?"),
        ('{program = "../words"}', "", "sections[1].program", "There is no program"),
        (f"{WORDS}, {WORDS}", "", "sections[2].program", "'words' is also section 1"),
        (f'{WORDS}, {{program = "words", name = "b"}}', "", "sections[2].program", "twice"),
        ('{program = "entry"}', "", "sections[1].program", "'entry' is this examination"),
        ('{program = "outer"}', "", "sections[1].program", "'outer' is an examination"),
        ('{program = "practice"}', "", "sections[1].program", "practice test"),
        ('{program = "words", name = "total"}', "", "sections[1].name", "another name"),
        ("{weight = 1}", "", "sections[1]", "Names nothing"),
        ('{name = "essay", lowest = 0}', "", "sections[1].highest", "both ends"),
        ('{name = "essay", lowest = 6, highest = 0}', "", "sections[1].highest", "not above"),
        ('{program = "words", lowest = 0}', "", "sections[1].lowest", "scored elsewhere"),
        ('{program = "words", weight = 0}', "", "sections", "Every weight is 0"),
        ('{program = "words", weight = -1}', "", "sections[1].weight", "out of range"),
        ('{program = "words", weight = 0.33333333}', "", "sections[1].weight", "thirds"),
        ('{program = "words", wieght = 2}', "", "sections[1].wieght", "'weight'"),
        ('{program = "words", least = 400}', "", "levels", "Is missing"),
        ('{program = "words", least = 40}', None, "sections[1].least", "200 to 800"),
        (
            f'{WORDS}, {{name = "a", lowest = 0, highest = 6, if_missing = "left_out"}}',
            "",
            "sections[2].if_missing",
            "different scales",
        ),
        ("", "", "sections", "from 1 to 12"),
        (WORDS, "length = 30\n", "length", "not known"),
        (WORDS, None, "levels[2].from", "above the highest score, 800"),
        ('{program = "hidden"}', "", "report.show_score", "'hidden', whose program does not"),
    ],
)
def test_a_faulty_examination_is_refused_by_name(tmp_path, sections, rules, key, words):
    write_examination(tmp_path, '{program = "entry"}', "", "outer")
    write_section(
        tmp_path / "hidden", rules='levels = [{name = "Any"}]\nreport.show_score = false\n'
    )
    if "practice" in sections:
        shutil.copytree(demo_tables() / "practice", tmp_path / "practice")

    with pytest.raises(ProgramError) as raised:
        load_program(write_examination(tmp_path, sections, rules))

    assert any(f.where.endswith(f"key {key}") and words in f.message for f in raised.value.faults)


def test_a_table_must_cover_every_sum_and_a_pool_is_not_ignored(tmp_path):
    folder = write_examination(tmp_path, PROGRAMS)
    (folder / "scale.csv").write_text("raw,scaled\n600,0\n2000,2000\n")
    with pytest.raises(ProgramError, match="sum runs from 600 to 2400"):
        load_program(folder)

    (folder / "scale.csv").write_text("raw,scaled\n600,0\n1e308,2000\n")
    with pytest.raises(ProgramError, match=r"row 3, column raw: 1e\+308 is too large"):
        load_program(folder)

    shutil.copy(tmp_path / "words/pool.csv", folder)
    with pytest.raises(ProgramError, match=r"pool\.csv: Is not read in an examination"):
        load_program(folder)


def test_a_section_s_fault_is_told_once(cli, tmp_path):
    write_examination(tmp_path)
    (tmp_path / "words/scale.csv").write_text("raw,scaled\n0,x\n6,800\n")

    assert cli("tables", "check", "--tables", tmp_path, status=1).stderr.strip() == "1 fault."


def test_the_digest_covers_the_sections_and_no_presentation(tmp_path):
    folder = write_examination(tmp_path)
    first = load_program(folder).digest

    (folder / "norms.csv").write_text("scaled,percentile\n600,50\n")
    rules = (folder / "program.toml").read_text()
    (folder / "program.toml").write_text(
        rules.replace('"Essay"', '"Writing"') + '[report]\ncolor = "#000000"'
    )
    assert load_program(folder).digest == first

    write_section(tmp_path / "sums", step=5)
    assert load_program(folder).digest != first


@pytest.mark.parametrize("kept", ["entry", "words"])
def test_keeping_either_keeps_the_examination_with_its_sections(cli, tmp_path, kept):
    first = load_program(write_examination(tmp_path)).digest
    for _ in range(2):
        cli("tables", "keep", "--tables", tmp_path, "--program", kept)

    write_section(tmp_path / "words", step=5)
    write_section(tmp_path / "sums", step=5)
    (version,) = (tmp_path / "entry/versions").iterdir()

    assert next(iter(Catalog(tmp_path).versions("entry"))) == load_program(version).digest == first
    shutil.rmtree(tmp_path / "sums/versions")
    assert "version of 'sums' that is not at hand" in str(*Catalog(tmp_path).faults())


def test_versions_that_were_copied_by_hand_are_put_together(tmp_path):
    digests = []
    for name, step in [("words", 5), ("sums", 5), ("words", 2)]:
        digests.append(load_program(write_examination(tmp_path)).digest)
        kept = tmp_path / name / f"versions/before-{step}"
        shutil.copytree(tmp_path / name, kept, ignore=shutil.ignore_patterns("versions"))
        write_section(tmp_path / name, step=step)

    catalog = Catalog(tmp_path / "entry")

    assert [catalog.version("entry", digest).digest for digest in digests] == digests
    assert catalog.version("entry", "sha256:" + "0" * 64) is None and list(catalog) == ["entry"]


def test_commands_for_one_pool_name_the_sections(cli, tmp_path):
    write_examination(tmp_path)
    for command in [("tables", "calibrate"), ("study", "scoring", "-o", tmp_path.parent / "study")]:
        done = cli(*command, "--tables", tmp_path, "--program", "entry", status=2)
        assert "Name a section's program: words, sums." in done.stderr


def test_every_key_and_flag_is_described():
    manual = "".join(
        (ROOT / f"docs/{page}.md").read_text() for page in ("examinations", "programs")
    )
    names = [*SectionRules.__annotations__, *TotalRules.__annotations__]

    assert [
        name for name in [*names, *(f.name.lower() for f in TotalFlag)] if f"`{name}" not in manual
    ] == []
