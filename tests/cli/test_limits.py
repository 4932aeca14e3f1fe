"""Past each limit on files, the command line refuses clearly, in bounded memory and time."""

import io
import json
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow.parquet
import pytest
import xlsxwriter

from scoring_service.formats.records.files import LONGEST_LINE
from scoring_service.formats.records.grouping import MOST_ROWS_OF_RECORD
from scoring_service.formats.records.xml_results import LARGEST_DOCUMENT
from scoring_service.item_models import expressions, templates
from scoring_service.programs.blueprint import MOST_CONSTRAINTS
from scoring_service.programs.items import LARGEST_POOL
from scoring_service.records import schema
from scoring_service.schemas import LARGEST_TOML
from scoring_service.tabular.reading import MOST_COLUMNS
from scoring_service.tabular.text import LARGEST_WHOLE
from tests.support.programs import EXAMPLE_REFERENCE, record_of, write_program
from tests.support.saved_files import POOL, SAVED

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")

MEMORY, CPU_SECONDS = 800_000_000, 30
SHEET = "xl/worksheets/sheet1.xml"
LAUGHS = "<!DOCTYPE a [<!ENTITY e0 'ha'>{}]>".format(
    "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(10))
)


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    write_program(tmp_path / "p", POOL, EXAMPLE_REFERENCE)
    (tmp_path / "in").write_text(record())

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    def run(name, content, command=("score", "in", "--tables", ".", "--program", "p")):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = subprocess.run(
            [sys.executable, "-m", "scoring_service", *command],
            cwd=tmp_path,
            preexec_fn=cap,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode in (1, 2) and "Traceback" not in done.stderr, done.stderr[-2000:]
        assert len(done.stderr) < 200_000
        return done.stderr

    return run


def record(**fields):
    return json.dumps(record_of(POOL, [1] * 5) | fields) + "\n"


def workbook(member, change, method=zipfile.ZIP_DEFLATED):
    sound = zipfile.ZipFile(io.BytesIO(SAVED["xlsx"]))
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name in sound.namelist():
            archive.writestr(name, change(sound.read(name)) if name == member else sound.read(name))
    return file.getvalue()


def test_each_record_past_a_limit_is_refused_by_itself(refusal):
    lines = [
        record(meta={"a": "@"}).replace('"@"', "[" * depth + "]" * depth)
        for depth in (schema.DEEPEST_META, 500_000)
    ] + [
        record(responses=[{"item": "I0", "score": 1}] * (schema.MOST_RESPONSES + 1)),
        record(id="x" * (schema.LONGEST_ID + 1)),
        record(candidate={"name": "x" * (schema.LONGEST_NAME + 1)}),
        record(responses=[{"item": "I0", "answer": "x" * (schema.LONGEST_ANSWER + 1)}]),
        record(),
    ]

    said = refusal("in", "".join(line.replace("t-1", f"t-{n}") for n, line in enumerate(lines)))

    for part in ["nested too deeply", "not valid JSON", "at most 5,000", "at most 128", "most 200"]:
        assert part in said
    assert "1 scored, 6 not" in said


FILES = {
    "line": ("in", lambda: record() + "x" * LONGEST_LINE, "line 2: Is over 4 MB long"),
    "cell": ("in", lambda: "id,I0\nt," + "1" * 200_000, "row 2: Cannot be read (field larger"),
    "digits": ("in", lambda: "id,I0\nt," + "1" * 130_000 + "x", "at most 1000 characters"),
    "columns": ("in", lambda: "id" + ",x" * MOST_COLUMNS, "Has over 20,000 columns"),
    "rows of a record": (
        "in",
        lambda: "id,item,score\n" + "t,I0,1\n" * (MOST_ROWS_OF_RECORD + 1),
        "Over 100,000 rows have this id",
    ),
    "zip expansion": (
        "in",
        lambda: workbook(SHEET, lambda part: part + b" " * 20_000_000),
        "Expands to far more",
    ),
    "zip method": ("in", lambda: workbook(SHEET, bytes, zipfile.ZIP_BZIP2), "with Deflate"),
    "entities in a workbook": (
        "in",
        lambda: workbook(SHEET, lambda _: LAUGHS + "<worksheet>&e10;</worksheet>"),
        "workbook",
    ),
    "entities": ("in", lambda: LAUGHS + "<a>&e10;</a>", "Declares entities"),
    "xml size": ("in", lambda: "<a>" + " " * LARGEST_DOCUMENT, "Is over 20 MB"),
    "xml elements": ("in", lambda: "<a>" * (LARGEST_DOCUMENT // 3), "Has over 500,000 tags"),
    "pool": (
        "p/pool.csv",
        lambda: "item,b\n" + "".join(f"I{n},0\n" for n in range(LARGEST_POOL + 1)),
        "Has over 100,000 items",
    ),
    "faults": ("p/pool.csv", lambda: "item,b\n" + "x\n" * 5_000_000, "Is not read from here on"),
    "constraints": (
        "p/constraints.csv",
        lambda: "constraint\n" + "".join(f"c{n}\n" for n in range(MOST_CONSTRAINTS + 1)),
        "Has over 1,000 rows",
    ),
    "toml size": ("p/program.toml", lambda: "#" * (LARGEST_TOML + 1), "Is over 500 kB"),
    "toml key": ("p/program.toml", lambda: "a" + ".a" * 100_000 + "=1", "over 100 parts"),
    "toml nesting": ("p/program.toml", lambda: "a = " + "[" * 100_000, "Is not valid TOML"),
}


@pytest.mark.parametrize("limit", FILES)
def test_a_file_past_a_limit_is_refused(refusal, limit):
    name, content, said = FILES[limit]

    assert said in refusal(name, content())


def test_damage_that_aborts_the_parquet_library_is_refused(refusal):
    """In Thrift's compact form, 0x26 0x08 puts a page at the offset 4, and 0x26 0x07 at -4."""
    negative = SAVED["parquet"].replace(b"\x26\x08", b"\x26\x07")

    assert "Is not a sound Parquet file" in refusal("in", negative)


def parquet_of(columns, **options):
    pyarrow.parquet.write_table(
        pyarrow.table(columns), file := io.BytesIO(), store_schema=False, **options
    )
    return file.getvalue()


def repeated(text, count):
    return pyarrow.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def test_parquet_that_swells_past_what_it_declares_is_refused(refusal):
    ids = {"id": np.arange(400_000), "I0": np.ones(400_000, int)}
    one_text_for_all = parquet_of(ids | {"note": repeated("x" * 100_000, 400_000)})
    assert "unpacks to over 1 GB" in refusal("in", one_text_for_all)

    # A page's header begins with its type and its size, which here becomes 2^31 - 1.
    sound = parquet_of({"id": ["x" * 20_000]}, use_dictionary=False, write_statistics=False)
    assert sound[4] == sound[6] == 0x15 and sound[9] < 128 <= sound[8]
    assert "unpacks to over 1 GB" in refusal("in", sound[:7] + b"\xfe\xff\xff\xff\x0f" + sound[10:])


def test_a_workbook_that_swells_past_what_it_declares_is_refused(refusal):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "I0", "note"])
        sheet.write_column(1, 2, ["x" * 32_000] * 5000)
    assert "Expands to far more" in refusal("in", file.getvalue())

    swollen = workbook(SHEET, lambda part: part + b" " * 20_000_000)
    declared = zipfile.ZipFile(io.BytesIO(swollen)).getinfo(SHEET).file_size.to_bytes(4, "little")
    assert "workbook" in refusal("in", swollen.replace(declared, (1000).to_bytes(4, "little")))


def test_a_huge_table_of_a_program_is_refused_unread(refusal, tmp_path):
    with (tmp_path / "p/pool.csv").open("wb") as file:
        file.truncate(LARGEST_WHOLE + 1)

    assert "Is over 200 MB" in refusal("p/pool.csv", None)


def model(**fields):
    fields = {"stem": "How many?", "key": "x", "distractors": ["x + 1"]} | fields
    lines = [f"{key} = {json.dumps(value)}" for key, value in fields.items()]
    return "\n".join([*lines, "variables = { x = [9] }"])


def test_an_item_models_parts_are_bounded(refusal):
    text = model(
        key="x" + "+1" * expressions.LONGEST,
        stem="{{ x }}" * (templates.MOST_SLOTS + 1),
        figure="<g>" * 2000 + "</g>" * 2000,
    )

    said = refusal("m.toml", text, ["items", "generate", "m.toml"])

    for part in ["over 400 characters", "over 500 expressions", "nested too deeply"]:
        assert part in said


def test_an_item_models_numbers_are_bounded(refusal):
    text = model(key="((x ^ 99) ^ 99) ^ 99")

    assert "No sound instance" in refusal("m.toml", text, ["items", "generate", "m.toml"])
