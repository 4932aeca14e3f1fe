import csv
import math

import pytest

from scoring_service import load_program
from scoring_service.cat.calibration import try_out
from tests.programs import published, read_csv

SAMPLES = {
    "bilog_3pl.PAR": ("bilog", "GLOBAL command"),
    "flexmirt_2pl-prm.txt": ("flexmirt", "scaling_constant = 1."),
    "flexmirt_3pl-prm.txt": ("flexmirt", "scaling_constant = 1."),
    "flexmirt_mixed-prm.txt": ("flexmirt", "scaling_constant = 1."),
    "parscale_mixed.PAR": ("parscale", "CALIB command"),
    "winsteps_ifile.txt": ("winsteps", "scaling_constant = 1."),
    "mirt_coef.csv": ("mirt", "scaling_constant = 1."),
}
PARSCALE = """Title
Second title
TEST        2    3    {code}    0    1
    1    2
GROUP 01
FIRST       20001   1.50000   0.10000 -10.25000   0.10000   0.20000   0.01000
   0.00000   0.00000
   0.00000   0.00000
SECOND      30002   0.80000   0.10000   0.50000   0.10000   0.00000   0.00000
SECOND      30003   0.90000   0.10000   1.00000   0.10000   0.00000   0.00000
{offsets}
   0.01000   0.01000   0.00000
"""
GRADED, PARTIAL = "   0.75000  -0.75000   0.00000", "   0.00000   0.75000  -0.75000"
BLOCKS = ["0001,3pl,1.5,-10.25,0.2", "0002,{0},0.8,-0.25,1.25", "0003,{0},0.9,0.25,1.75"]


def imported(cli, path, kind, *options):
    return list(
        csv.DictReader(
            cli("tables", "import", path, "--format", kind, *options).stdout.splitlines()
        )
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_import_to_their_expected_values(cli, tmp_path, name):
    path, (kind, advice) = published(f"calibration_files/{name}"), SAMPLES[name]

    said = cli("tables", "import", path, "--format", kind, "-o", tmp_path / "pool.csv").stderr

    assert advice in said
    for row, expected in zip(
        read_csv(tmp_path / "pool.csv"), read_csv(path.with_suffix(".expected.csv")), strict=True
    ):
        assert (row["item"], row["model"].replace("1pl", "3pl")) == (
            expected.pop("item"),
            expected.pop("model"),
        )
        assert [row[k] and float(row[k]) for k in expected] == [
            v and pytest.approx(float(v), rel=1e-9) for v in expected.values()
        ]
    cli(
        "tables",
        "init",
        path,
        "--format",
        kind,
        "--scaling-constant",
        1.7 if kind == "bilog" else 1,
        "-o",
        tmp_path / "p",
    )


@pytest.mark.parametrize(
    ("name", "length"), [("fatigue_95", 12), ("reading_303", 30), ("science_1000", 30)]
)
def test_testdesigns_files_become_a_working_adaptive_program(cli, tmp_path, name, length):
    pool, items, constraints = (
        published(f"cat_pools/{stem}_{name}.csv")
        for stem in ("itempool", "itemattrib", "constraints")
    )
    options = ["--item-attributes", items, "--constraints", constraints]
    options += ["--stimulus-attributes", pool.with_name(f"stimattrib_{name}.csv")] * (
        "reading" in name
    )

    cli("tables", "init", pool, "--format", "testdesign", *options, "-o", tmp_path / "p")

    program = load_program(tmp_path / "p")
    for item, row in zip(program.items, read_csv(pool), strict=True):
        values = [item.curve.a, *item.curve.b, *[item.curve.c] * (row["MODEL"] == "3PL")]
        assert values == pytest.approx(
            [float(v) for k, v in row.items() if k.startswith("PAR") and v not in ("", "NA")]
        )
    assert (
        program.length == (length, length)
        and try_out(program, 1, 0, 200).conformance.violated.mean() < 0.02
    )


@pytest.mark.parametrize(
    ("kind", "text", "options", "rows"),
    [
        (
            "bilog",
            "\n\n   1   1\n   1\nITEM ONEMATH    "
            + "".join(f"{v:10.5f}" for v in [1, 0, 2, 0, -100.5, 0, 0, 0, 0.25, 0]),
            [],
            ["ITEM ONE,3pl,2,-100.5,0.25,MATH"],
        ),
        (
            "parscale",
            PARSCALE.format(code=3, offsets=GRADED),
            [],
            [row.format("grm") for row in BLOCKS],
        ),
        (
            "parscale",
            PARSCALE.format(code=7, offsets=PARTIAL),
            ["--polytomous", "gpcm"],
            [row.format("gpcm") for row in BLOCKS],
        ),
        (
            "flexmirt",
            f"1\tq\t1\t1\t1\t2\t{math.log(0.25)}\t1\t2\n0\tG\t1\t1\t0\t0\t1",
            [],
            ["q,3pl,2,-0.5,0.2"],
        ),
        ("flexmirt", "1\tq\t1\t1\t2\t3\t1\t-3\t2", [], ["q,grm,2,-0.5,1.5"]),
        # Intercepts 0, 0.5 + 2 and 1 from a line of 0.5 and a half wave of 2.
        ("flexmirt", "1\tq\t1\t1\t3\t3\t0\t1\t0\t2\t0\t0.5\t2", [], ["q,gpcm,2,-1.25,0.75"]),
        (
            "winsteps",
            "; title\n;ENTRY MEASURE ST COUNT SCORE NAME\n 1 -.5 1 9 4 Add, then halve\n; 2 .00 -3 0 0 Gone",
            [],
            ["Add, then halve,1pl,1,-0.5,0", "Gone,1pl,voided"],
        ),
        (
            "winsteps",
            '"ENTRY","MEASURE","STATUS","COUNT","SCORE","NAME"\n1,1.25,1,9,4,"A"',
            [],
            ["A,1pl,1,1.25,0"],
        ),
        (
            "winsteps",
            'ENTRY,MEASURE,STATUS,COUNT,SCORE,NAME\n1,1.25,1,9,4,"Add, then halve"',
            [],
            ["Add, then halve,1pl,1,1.25,0"],
        ),
        ("winsteps", "ENTRY;MEASURE;ST;COUNT;SCORE;NAME\n1;-1,25;1;9;4;A", [], ["A,1pl,1,-1.25,0"]),
        ("mirt", '"","a1","d","g","u"\n"q",2,1,0.2,0.9', [], ["q,4pl,2,-0.5,0.2,0.9"]),
        (
            "mirt",
            '"";"items.a";"items.b";"items.g";"items.u";"F1"\n"q";2;-0,5;0;1;1',
            [],
            ["q,3pl,2,-0.5,0"],
        ),
        (
            "mirt",
            ",a1,d1,d2,ak0,ak1,ak2,d0\ng,2,1,-3,NA,NA,NA,NA\np,2,1,-1,0,1,2,0",
            [],
            ["g,grm,2,-0.5,1.5", "p,gpcm,2,-0.5,1"],
        ),
        ("mirt", ",a,b1,b2\nq,2,1,0", ["--polytomous", "gpcm"], ["q,gpcm,2,1,0"]),
        (
            "testdesign",
            "ID,MODEL,PAR1,PAR2,PAR3\nq,PC,1,2,\nr,2PL,2,3,",
            [],
            ["q,gpcm,1,1,2", "r,2pl,2,3"],
        ),
    ],
)
def test_each_form_of_parameter_is_converted(cli, tmp_path, kind, text, options, rows):
    (tmp_path / "file").write_text(text)

    found = imported(cli, tmp_path / "file", kind, *options)

    assert [",".join(v.removesuffix(".0") for v in row.values() if v) for row in found] == rows


@pytest.mark.parametrize(
    ("kind", "text", "said"),
    [
        ("mirt", ",a,b1,b2\nq,2,0,1", "--polytomous"),
        ("mirt", ",a1,a2,d\nq,2,1,1", "multidimensional"),
        ("parscale", PARSCALE.format(code=7, offsets=PARTIAL), "line 11: Say whether"),
        ("flexmirt", "1\tq\t1\t2\t2\t2\t1\t1\t1", "several dimensions"),
        ("flexmirt", "1\tq\t1\t1\t3\t99999999999\t0\t1\t0", "line 1: Is not as flexMIRT"),
        ("flexmirt", "item,a,b", "line 1: Is not as flexMIRT"),
        ("winsteps", ";ENTRY MEASURE COUNT SCORE NAME\n1 .5 9 20 A", "is polytomous"),
        ("bilog", "", "Holds no item"),
        ("pool", "item,a,b\nq,1,0", "--scaling-constant: Is needed"),
        ("mirt", ",a1,d\nq,-2,1", "pool.csv, row 2, column a"),
    ],
)
def test_nothing_is_guessed_and_no_folder_is_left(cli, tmp_path, kind, text, said):
    (tmp_path / "file").write_text(text)

    assert (
        said
        in cli(
            "tables", "init", tmp_path / "file", "--format", kind, "-o", tmp_path / "p", status=2
        ).stderr
    )
    assert len(list(tmp_path.iterdir())) == 1
