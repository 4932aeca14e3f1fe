import copy

import pytest

from scoring_service import RecordError, score
from tests.support.programs import EXAMPLE_POOL, EXAMPLE_REFERENCE, make_program, record_of


def faults_of(program, record):
    with pytest.raises(RecordError) as caught:
        score(program, record)
    return [str(fault) for fault in caught.value.faults]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"id": None}, "/id: Is missing"),
        ({"id": " "}, "/id: Is blank"),
        ({"id": "x" * 129}, "/id: Has 129 characters"),
        ({"program": "dem"}, "/program: Is 'dem', but 'demo'"),
        ({"taken": "x"}, "/taken: 'taken' is not known here. Did you mean 'taken_on'?"),
        ({"a/b": 1}, "/a~1b: "),
        ({"taken_on": "3/11/26"}, "/taken_on: '3/11/26' is not a date"),
        (
            {"candidate": {"nam": "x"}},
            "/candidate/nam: 'nam' is not known here. Did you mean 'name'?",
        ),
        ({"candidate": "x"}, "/candidate: Must hold named fields"),
        ({"responses": {}}, "/responses: Must be a list"),
        ({"responses": []}, "/responses: Has 0 items"),
        ({"responses": [{"item": "V001", "score": 1}]}, "/responses: Has 1 items"),
        ({"meta": {"x": float("nan")}}, "/meta: nan has no JSON form"),
    ],
)
def test_a_faulty_field_is_named(demo, record, change, said):
    (fault,) = faults_of(demo, record | change)

    assert fault.startswith(said)


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (7, ": Must be an object"),
        ({"score": 1}, "/item: Must be the item's id"),
        ({"item": ["V001"], "score": 1}, "/item: Must be the item's id"),
        (
            {"item": "v001", "score": 1},
            "/item: Item 'v001' is not in the pool of 'demo'. Did you mean 'V001'?",
        ),
        ({"item": "V001"}, "/score: Item 'V001' has no score or answer"),
        ({"item": "V001", "answer": " "}, "/score: Item 'V001' has no score or answer"),
        *[
            ({"item": "V001", "score": u}, "/score: Item 'V001' has the score")
            for u in (2, -1, 0.5, "1", True)
        ],
        ({"item": "V001", "scor": 1}, "/scor: 'scor' is not known here. Did you mean 'score'?"),
        ({"item": "V001", "score": 1, "time": 3}, "/time: "),
        ({"item": "V001", "status": "omited"}, "/status: 'omited' is not a status. Did you"),
        ({"item": "V001", "status": "omitted", "score": 1}, "/score: Item 'V001' has the status"),
        ({"item": "V001", "answer": "*", "score": 1}, "/score: Item 'V001' has a score that"),
    ],
)
def test_a_faulty_response_is_named(demo, record, response, said):
    record["responses"][4] = response

    (fault,) = faults_of(demo, record)

    assert fault.startswith(f"/responses/4{said}")


def test_all_of_a_records_faults_come_together(demo, record):
    record["responses"][1]["score"] = 9
    record["responses"][5] = record["responses"][0]

    places = [fault.split(":")[0] for fault in faults_of(demo, record | {"x": 1})]

    assert places == ["/x", "/responses/1/score", "/responses/5/item"]


def test_answers_are_keyed_and_several_keys_are_accepted(tmp_path):
    pool = [
        item | {"key": key}
        for item, key in zip(EXAMPLE_POOL, ["A", "B;C", "A", "4", ""], strict=True)
    ]
    program = make_program(tmp_path, pool, EXAMPLE_REFERENCE)
    record = record_of(pool, [1, 1, 0, 1, 0])
    answered = copy.deepcopy(record)
    answered["responses"][:4] = [
        {"item": f"I{n}", "answer": a} for n, a in enumerate([" a", "C", "B", 4])
    ]

    assert score(program, answered) == score(program, record)
    answered["responses"][4] = {"item": "I4", "answer": "A"}
    assert "has no key" in faults_of(program, answered)[0]


def test_scoring_leaves_the_record_alone_and_returns_its_meta(demo, record):
    record["meta"] = {"site": ["north", 1.5, None]}
    record["responses"][0] |= {"score": 1.0, "status": "answered"}
    before = copy.deepcopy(record)

    assert score(demo, record).as_dict()["meta"] == before["meta"]
    assert repr(record) == repr(before)
