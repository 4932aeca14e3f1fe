"""Responses as people really save them, and results as they want them."""

import io
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow.parquet
import pytest

from scoring_service import InputError, load_program, score
from scoring_service.formats.records.entries import Reading
from scoring_service.formats.records.xml_results import xml_entry
from scoring_service.tabular import binary_table
from scoring_service.trust.withdrawals import read_withdrawals
from tests.support.programs import (
    EXAMPLE_POOL,
    EXAMPLE_REFERENCE,
    json_lines,
    make_program,
    parse_lines,
    published,
    read_csv,
    record_of,
    write_program,
)
from tests.support.saved_files import (
    ANSWERED,
    HEADER,
    LONG,
    POOL,
    QTI,
    SAVED,
    SCORED,
    SHEET,
    WIDE,
    as_xlsx,
)


@pytest.fixture
def scoring(cli, tmp_path):
    program = make_program(tmp_path / "tables/p", POOL, EXAMPLE_REFERENCE, length=[4, 5])

    def run(content, *options, status=0):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        return cli(
            "score",
            tmp_path / "in",
            "--tables",
            tmp_path / "tables",
            "--program",
            "p",
            "--blank",
            "not-given",
            *options,
            status=status,
        )

    run.expected = score(
        program, record_of([POOL[n] for n in (0, 1, 3, 4)], [1, 0, 1, 1], id="007")
    ).as_dict()
    return run


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(scoring, tmp_path, saved):
    scoring(SAVED[saved], "-o", tmp_path / "out.csv")

    (row,) = read_csv(tmp_path / "out.csv")
    assert [row[name] for name in ("id", "candidate_name", "taken_on", "room")] == [
        "007",
        "José",
        "2026-11-23",
        "north",
    ]
    assert float(row["mle_theta"]) == scoring.expected["scores"]["mle"]["theta"]


@pytest.mark.parametrize(
    ("content", "said", "remedy"),
    [
        (
            WIDE.replace(",0,", ",.,"),
            "row 2, column I1: '.' can mean omitted or not given",
            ["--dot", "omitted"],
        ),
        (WIDE.replace(",,", ",.,"), "row 2, column I2: '.' can mean", ["--dot", "not-given"]),
        (
            WIDE.replace("2026-11-23", "03/11/2026"),
            "column taken_on: '03/11/2026' can have the day",
            ["--date-order", "dmy"],
        ),
        (WIDE.replace("room", "I9"), "column I9: Is no item", ["--carry", "i9"]),
        (WIDE.replace("id,", "Student,"), "no header row", ["--id-column", "student"]),
        (as_xlsx(SHEET, SHEET), "with --sheet", ["--sheet", "sheet1"]),
        ("id,answers\n007,AC.DA\n", "column answers: '.' can mean", ["--dot", "not-given"]),
    ],
    ids=range(7),
)
def test_what_is_ambiguous_is_named_and_an_option_settles_it(scoring, content, said, remedy):
    assert said in scoring(content, status=1 if "can" in said else 2).stderr

    assert parse_lines(scoring(content, *remedy).stdout)[0]["scores"] == scoring.expected["scores"]


@pytest.mark.parametrize(
    ("content", "said", "status"),
    [
        *[
            (WIDE.replace(",0,", f",{word},"), "has a letter as its key", 1)
            for word in ["correct", "no", "Y", "✓", "O"]
        ],
        (WIDE.replace(",0,", ",#REF!,"), "formula or error", 1),
        (WIDE.replace("I4", "I 4"), "Did you mean 'I4'", 2),
        (WIDE.replace("I4", "last"), "column last: Is no item", 2),
        (WIDE.replace(",1,1\n", ",1\n"), "row 2: Has 8 cells", 1),
        (WIDE.replace(",0,", ",2,"), "Item 'I1' has the score 2", 1),
        (WIDE.replace("2026-11-23", "November"), "not a whole date", 1),
        (LONG.replace("I1,0", "I1,"), "Has 3 items", 1),
        (LONG.replace("score", "scroe"), "none called 'score'", 2),
        (LONG + "007,Other,,,I2,1", "row 6, column name: Differs from row 2", 1),
        ("id,answers\n007,AC\n", "2 characters for a form of 5", 1),
        (SAVED["xlsx"][:-99], "damaged or cut short", 2),
        (SAVED["parquet"][:-9], "not a sound Parquet", 2),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx", 2),
        ("<a>", "not well-formed", 1),
        ('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "Declares entities", 1),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_faulty_file_is_never_misread(scoring, content, said, status):
    assert said in scoring(content, status=status).stderr


@pytest.mark.parametrize("end", ["", '"late'], ids=["never closed", "closed by another"])
def test_a_stray_quotation_mark_never_swallows_records(scoring, end):
    text = f'id,I0,I1,I3,I4,remark\na,1,0,1,1,"late\nb,1,1,1,1,\nc,0,0,1,1,{end}\n'

    assert "row 2: Has a cell that takes in the rows below" in scoring(text, status=2).stderr


@pytest.mark.parametrize(
    ("options", "day"), [([], "2026-11-03"), (["--date-order", "mdy"], "2026-03-11")]
)
def test_dots_put_the_day_first_unless_the_user_says_otherwise(scoring, tmp_path, options, day):
    scoring(WIDE.replace("2026-11-23", "03.11.2026"), "-o", tmp_path / "out.csv", *options)

    assert read_csv(tmp_path / "out.csv")[0]["taken_on"] == day


@pytest.mark.parametrize("cell", ["031126", "031126 10:00", "46349"])
def test_a_bare_number_is_not_guessed_to_be_a_date(scoring, cell):
    assert "Write it as 2026-11-03" in scoring(WIDE.replace("2026-11-23", cell), status=1).stderr


def test_a_programs_tables_may_have_remarks_and_grouped_thousands(tmp_path):
    write_program(tmp_path, POOL, EXAMPLE_REFERENCE)
    (tmp_path / "scale.csv").write_text("raw;scaled\n0;200,5\n8;1\u00a0600\n", "utf-8")
    (tmp_path / "constraints.csv").write_text("constraint,where,max,Comments\nhard,b>0,2,agreed\n")

    program = load_program(tmp_path)

    assert program.scale.scaled.tolist() == [200.5, 1600]
    assert program.blueprint.constraints[0].high == 2


@pytest.mark.parametrize("last", ["Total,1.5", "Mean,0.75"])
def test_a_summary_row_is_no_item(tmp_path, last):
    write_program(tmp_path, POOL, [{"item": "r", "b": 0}], length=2)
    (tmp_path / "pool.csv").write_text("item,b\np,0.5\nq,1\nmean,-2\n")
    assert len(load_program(tmp_path).items) == 3

    (tmp_path / "pool.csv").write_text(f"item,b\np,0.5\nq,1\n{last}\n")
    with pytest.raises(InputError, match=r"row 4: .* sums up the rows above"):
        load_program(tmp_path)


@pytest.mark.parametrize("name", ["Withdrawn.xlsx", "withdrawn.csv.txt", "withdrawals.csv"])
def test_a_misnamed_list_of_withdrawals_is_not_passed_over(tmp_path, name):
    (tmp_path / name).write_text("receipt_hash\n")

    with pytest.raises(InputError, match=r"Save it as withdrawn\.csv"):
        read_withdrawals(tmp_path)


def test_numeric_keys_make_numbers_ambiguous(cli, tmp_path):
    make_program(tmp_path / "p", [item | {"key": 1} for item in EXAMPLE_POOL], EXAMPLE_REFERENCE)
    command, text = (
        ["score", "-", "--tables", tmp_path, "--program", "p"],
        "id,I0,I1,I2,I3,I4\nt,1,2,3,1.0,4",
    )

    assert "--cells answers" in cli(*command, stdin=text, status=1).stderr
    assert (
        parse_lines(cli(*command, "--cells", "answers", stdin=text).stdout)[0]["number_correct"]
        == 2
    )


def test_a_long_table_may_be_in_any_order(scoring):
    rows = [
        f"{name},I{n},{u},{9 - n}"
        for n, u in [(0, 1), (1, 0), (3, 1), (4, 1)]
        for name in ("b", "007")
    ]

    first, second = parse_lines(scoring("\n".join(["id,item,score,position", *rows])).stdout)

    assert first["id"] == "b" and second == scoring.expected


def test_answer_strings_follow_their_booklet(scoring, tmp_path):
    (tmp_path / "forms.csv").write_text("booklet,position,item\nX,2,I3\nX,1,I4\nX,3,I1\nX,4,I0\n")

    (result,) = parse_lines(
        scoring("id,booklet,answers\n007,x,ADCA", "--forms", tmp_path / "forms.csv").stdout
    )

    assert result["scores"] == scoring.expected["scores"]


def test_qti_results_alone_zipped_and_in_a_folder(cli, scoring, tmp_path):
    attempts = (
        SCORED.format(0, "2026-10-25T02:05:00+01:00", 1.0)
        + SCORED.format(0, "2026-10-25T02:55:00+02:00", 0)  # Earlier, as the clocks went back.
        + SCORED.format(3, "", 1)
    )
    document = QTI.format(
        attempts + ANSWERED.format(1, "") + ANSWERED.format(4, "<value>A</value>")
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        (
            archive.writestr("results/one.xml", document),
            archive.writestr("imsmanifest.xml", "<manifest/>"),
        )
    zipfile.ZipFile(file).extractall(tmp_path / "folder")

    in_folder = cli("score", tmp_path / "folder", "--tables", tmp_path / "tables", "--program", "p")

    for done in (scoring(document), scoring(file.getvalue()), in_folder):
        assert parse_lines(done.stdout) == [scoring.expected]


def test_a_qti_item_that_is_not_yet_scored_is_not_wrong(scoring):
    others = "".join(SCORED.format(n, "", u) for n, u in [(0, 1), (1, 0), (3, 1)])
    pending = ANSWERED.format(4, "<value>A</value>").replace(
        '"I4">',
        '"I4" sessionStatus="pendingResponseProcessing">'
        '<outcomeVariable identifier="SCORE"><value>0</value></outcomeVariable>',
    )
    document = QTI.format(others + pending)

    assert parse_lines(scoring(document).stdout) == [scoring.expected]
    unmarked = document.replace("ResponseProcessing", "ExternalScoring")
    assert "'I4' still awaits its marker" in scoring(unmarked, status=1).stderr


def test_real_xml_results_are_read_to_their_expected_values():
    expected = read_csv(published("qti_results/expected.csv"))
    for name in dict.fromkeys(row["file"] for row in expected):
        responses = xml_entry(
            io.BytesIO(published(f"qti_results/{name}").read_bytes()), name, Reading({})
        ).parsed()["responses"]

        found = [
            (one["item"], one.get("score", None if "answer" in one else 0)) for one in responses
        ]
        assert found == [
            (row["item"], float(row["score"]) if row["score"] else None)
            for row in expected
            if row["file"] == name
        ]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_results_keep_their_types_and_text_stays_text(scoring, tmp_path, suffix):
    meta = {"a": "=1+1", "b": "{=1+1}", "c": "http://example.org", "zero": 0}
    large = {"large": 2**63 + 5}
    lines = json_lines([{"id": "bad"}, record_of(POOL, [0] * 5, id="007", meta=meta | large)])

    scoring(lines, "-o", out := tmp_path / f"out.{suffix}", status=1)

    if suffix == "xlsx":
        sheet = openpyxl.load_workbook(out).active
        columns = {name: values for name, *values in zip(*sheet.values, strict=True)}
        assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    else:
        table = pyarrow.parquet.read_table(out)
        columns = {name: table[name].to_pylist() for name in table.column_names}
    assert {name: columns[name][1] for name in meta} == meta and "Is missing" in columns["error"][0]
    assert columns["large"][1] == str(2**63 + 5)
    assert (columns["id"], columns["number_correct"]) == (["bad", "007"], [None, 0])


def test_a_formula_that_was_never_calculated_is_no_blank(scoring):
    book = as_xlsx([HEADER, [7, "José", None, "north", 1, 0, "=1+0", 1, 1]])

    assert "'=1+0'" in scoring(book, status=1).stderr


@pytest.mark.parametrize(
    "options",
    [
        {"data_page_version": "2.0", "write_page_checksum": True, "compression": "zstd"},
        {"use_dictionary": False, "column_encoding": {"id": "DELTA_BYTE_ARRAY"}},
        {"use_dictionary": False, "column_encoding": {"id": "DELTA_LENGTH_BYTE_ARRAY"}},
        {"dictionary_pagesize_limit": 20, "data_page_size": 20, "write_batch_size": 2},
        {"row_group_size": 3, "write_page_index": True},
    ],
)
def test_parquet_is_read_however_it_is_encoded(options):
    columns = {
        "id": [f"t-{n}" for n in range(7)] + [None],
        "tags": [["a", "b"], [], None, ["c"]] * 2,
        "mark": pyarrow.array([Decimal("1.5")] * 8),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), **options)

    rows = [row.cells for row in binary_table(file, "f", ["id"]).rows]

    tags = ["['a', 'b']", "[]", "", "['c']"] * 2
    assert rows == [[name or "", tag, "1.5"] for name, tag in zip(columns["id"], tags, strict=True)]
