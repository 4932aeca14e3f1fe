"""A table in columns holds what it holds in rows, however it is cut into blocks."""

import io
import random

import pytest

from scoring_service.errors import InputError
from scoring_service.formats.records.entries import Reading
from scoring_service.formats.records.files import read_entries
from scoring_service.programs import Catalog
from scoring_service.tabular import read_table
from tests.support.programs import EXAMPLE_POOL, EXAMPLE_REFERENCE, write_program

PLAIN = ["", "1", "0", "NA", " a ", "é", "王", "\u00a0b", '"q"', '"x,y"', '"say ""so"""']
ODD = [' "a,b"', '"two\nlines"', 'in"side', "a,b", '"', "\0"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("scoring_service.tabular.reading.ROWS_SAMPLED", 3)
    monkeypatch.setattr("scoring_service.tabular.blocks.CHARACTERS_AT_ONCE", 70)
    monkeypatch.setattr("scoring_service.tabular.blocks.FEWEST_ROWS", 5)
    monkeypatch.setattr("scoring_service.formats.records.grouping.ROWS_AT_ONCE", 20)
    monkeypatch.setattr("scoring_service.formats.records.grouping.SCATTERED_PIECE", 3)


def messy_table(rng):
    header, end = (
        rng.choice(["id,b,c", ",id,b", "id,,c", "id,b,"]),
        rng.choice(["\n", "\r\n", "\r"]),
    )

    def line():
        cells = (rng.choice(ODD if rng.random() < 0.01 else PLAIN) for _ in range(3))
        return rng.choice(["", ",,", "a"]) if rng.random() < 0.05 else ",".join(cells)

    return end.join([header, *(line() for _ in range(rng.randrange(60)))]) + rng.choice([end, ""])


def in_rows(text):
    return [tuple(row) for row in read_table(io.StringIO(text, newline=""), "t", ["id"]).rows]


def in_blocks(text):
    return [
        (number, [column[row] for column in block.columns], block.problems.get(number, ""))
        for block in read_table(io.StringIO(text, newline=""), "t", ["id"]).blocks()
        for row, number in enumerate(block.numbers.tolist())
    ]


def outcome(read, text):
    try:
        return read(text)
    except InputError as error:
        return str(error)


def test_arrow_reads_a_table_as_the_csv_module_does():
    for seed in range(600):
        text = messy_table(random.Random(seed))
        assert outcome(in_blocks, text) == outcome(in_rows, text), seed


@pytest.mark.parametrize("order", ["by record", "by item", "shuffled"])
def test_a_long_tables_rows_find_their_records_across_blocks(tmp_path, order):
    write_program(tmp_path / "p", EXAMPLE_POOL, EXAMPLE_REFERENCE)
    rng = random.Random(2)
    tests = {
        f"t{n}": [{"item": f"I{i}", "score": rng.randrange(2)} for i in rng.sample(range(5), 5)]
        for n in range(40)
    }
    rows = [
        (name, given["item"], given["score"], position, f"room {name}", rng.random())
        for name, responses in tests.items()
        for position, given in enumerate(responses)
    ]
    rows.sort(key=lambda row: {"by record": 0, "by item": row[1], "shuffled": row[5]}[order])
    text = "id,item,score,position,room,clock\n" + "".join(
        f"{','.join(map(str, r))}\n" for r in rows
    )

    entries = read_entries(io.BytesIO(text.encode()), "t", Reading(Catalog(tmp_path), "p"))

    assert [entry.parsed() for entry in entries] == [
        {"id": name, "responses": tests[name], "meta": {"room": f"room {name}"}}
        for name in dict.fromkeys(row[0] for row in rows)
    ]
