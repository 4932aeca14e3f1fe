"""The time spent on each item, in records and in every layout of table."""

import io
import json

import pytest

from scoring_service import RecordError, score
from scoring_service.formats.records.entries import Reading
from scoring_service.formats.records.files import read_entries
from scoring_service.programs import Catalog
from scoring_service.records import check_record
from scoring_service.trust.receipts import canonical
from tests.support.programs import EXAMPLE_POOL, EXAMPLE_REFERENCE, write_program

TIMED = [
    {"item": "I0", "score": 1, "seconds": 12.5},
    {"item": "I1", "score": 0, "seconds": 40},
    {"item": "I2", "score": 1},
]
LAYOUTS = {
    "json": json.dumps({"id": "t", "responses": TIMED}).replace("40", "40.0"),
    "wide": "id,rt_I1,I0,I1,I2,RT_i0,rt_I2\nt,40,1,0,1,12.5,NA\n",
    "wide with decimal commas": "id;I0;I1;I2;I0 seconds;I1_rt\nt;1;0;1;12,5;40,0\n",
    "strings": "id,answers,seconds_I0,seconds_I1\nt,101,12.5,4e1\n",
    "long": "id,item,score,position,Seconds\nt,I2,1,3,.\nt,I0,1,1,12.50\nt,I1,0,2,40\n",
}


@pytest.fixture
def catalog(tmp_path):
    return Catalog(write_program(tmp_path / "p", EXAMPLE_POOL[:3], EXAMPLE_REFERENCE))


def read(catalog, text, **choices):
    (entry,) = read_entries(io.BytesIO(text.encode()), "file", Reading(catalog, "p", **choices))
    return check_record(entry.parsed(), catalog, "p")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_times_and_the_same_commitment(catalog, layout):
    expected = {"id": "t", "program": "p", "responses": TIMED}

    content = canonical(read(catalog, LAYOUTS[layout]))

    assert json.loads(content) == expected and b"40.0" not in content


def test_a_time_never_changes_a_score(demo, record):
    timed = record | {"responses": [one | {"seconds": 0.5} for one in record["responses"]]}

    assert score(demo, timed) == score(demo, record)


@pytest.mark.parametrize("seconds", [-1, "12", True, float("nan"), 1e12, [1]])
def test_what_is_no_time_is_refused_by_its_place(demo, record, seconds):
    record["responses"][2]["seconds"] = seconds

    with pytest.raises(RecordError, match=r"/responses/2/seconds: .* is not a time"):
        score(demo, record)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("id,I0,I1,I2,rt_I1\nt,1,0,1,1:05\n", "row 2, column rt_I1"),
        ("id,item,score,rt\nt,I0,1,3\nt,I1,0,-9\nt,I2,1,4\n", "row 3, column rt"),
    ],
)
def test_a_cell_that_is_no_time_is_refused_unless_its_column_is_carried(catalog, text, place):
    with pytest.raises(RecordError, match=f"{place}: .* is not a time"):
        read(catalog, text)

    assert read(catalog, text, carry=(place.split()[-1],)).scores == [1, 0, 1]


def test_the_times_of_another_programs_items_are_not_the_users_own(tmp_path):
    for name, pool in [("p", EXAMPLE_POOL[:1]), ("q", EXAMPLE_POOL[1:2])]:
        write_program(tmp_path / name, pool, EXAMPLE_REFERENCE)
    text = b"id,program,I0,I1,rt_I0,rt_I1,Room\ns,p,1,,5,,A\nt,q,,0,,7,B\n"

    entries = read_entries(io.BytesIO(text), "file", Reading(Catalog(tmp_path)))

    assert [(entry.data["responses"], entry.data["meta"]) for entry in entries] == [
        ([{"item": "I0", "score": 1, "seconds": 5}], {"Room": "A"}),
        ([{"item": "I1", "score": 0, "seconds": 7}], {"Room": "B"}),
    ]
