"""Checking and scoring in columns, as the readers of tables do."""

import multiprocessing
import os
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

from scoring_service import RecordError, load_program, score, score_arrays
from scoring_service.records.forms import check_forms
from scoring_service.records.responses import Code, ResponseError, check_response
from scoring_service.scoring import Coded, results_of, score_columns
from tests.support import slow
from tests.support.programs import (
    EXAMPLE_POOL,
    EXAMPLE_REFERENCE,
    json_lines,
    make_program,
    parse_lines,
    read_csv,
    record_of,
    write_csv,
)

POOL = [
    *(item | {"key": "B", "area": "ab"[n % 2]} for n, item in enumerate(EXAMPLE_POOL)),
    {"item": "P", "status": "pretest"},
]
RULES = '[subscores]\ncolumn = "area"\ncut = 4\n[[levels]]\nname = "Pass"\nfrom = 5'


@pytest.fixture
def program(tmp_path):
    return make_program(tmp_path, POOL, EXAMPLE_REFERENCE, length=[3, 4], rules=RULES)


def test_one_response_is_keyed_or_refused_by_its_field(program):
    responses = [{"answer": "b"}, {"answer": "C"}, {"status": "omitted"}]

    found = [check_response(program, {"item": "I2"} | response) for response in responses]

    assert found == [(2, 1), (2, 0), (2, Code.OMITTED)]
    with pytest.raises(ResponseError) as caught:
        check_response(program, {"item": "I2", "score": 2})
    assert caught.value.field == "score" and caught.value.message.endswith("from 0 to 1.")


def test_forms_are_faulty_in_columns_exactly_where_their_records_are(program):
    rng = np.random.default_rng(0)
    items = np.where(rng.random((3000, 7)) < 0.5, -1, rng.integers(0, 6, (3000, 7)))
    codes = rng.choice([1, Code.VOIDED, Code.PRETEST], items.shape, p=[0.4, 0.5, 0.1])
    codes[items == 5] = Code.PRETEST

    is_faulty = check_forms(program, items, codes)

    seen = set()
    for row, (places, marks) in enumerate(zip(items, codes, strict=True)):
        given, marks = places[places >= 0].tolist(), marks[places >= 0].tolist()
        counted = [mark for mark in marks if mark != Code.PRETEST]
        flaws = len(set(given)) < len(given), not 3 <= len(counted) <= 4, 1 not in counted
        assert is_faulty[row] == any(flaws)
        seen.add(flaws)
        statuses = [mark if mark > 0 else Code(mark).name.lower() for mark in marks]
        try:
            score(program, record_of([POOL[item] for item in given], statuses))
        except RecordError:
            assert is_faulty[row]
        else:
            assert not is_faulty[row]
    assert len(seen) == 8


def test_columns_become_the_results_of_their_records(program):
    items = np.array([[-1, 0, 1, -1, 3, 5], [4, 2, -1, 1, 0, -1]])
    codes = np.array([[9, 1, Code.OMITTED, -5, 1, Code.PRETEST], [Code.VOIDED, 0, 0, 1, 1, 0]])
    items.setflags(write=False)  # as Arrow's are

    columns = score_columns(program, items, codes, band=True, fit=True)

    records = [
        record_of([POOL[n] for n in (0, 1, 3, 5)], [1, "omitted", 1, "pretest"], id="a"),
        record_of([POOL[n] for n in (4, 2, 1, 0)], ["voided", 0, 1, 1], id="b"),
    ]
    assert results_of(program, "ab", columns) == [score(program, record) for record in records]
    theta = slow.mle([POOL[n] for n in (0, 1, 3)], [1, 0, 1])
    assert columns["mle_theta"][0] == pytest.approx(theta, abs=1e-9)
    assert columns["flags"].decoded().tolist() == ["", "operational_item_set_aside"]
    assert all(text.codes.min() >= 0 for text in columns.values() if isinstance(text, Coded))


def test_results_lack_only_what_was_not_asked_for(program):
    columns = score_columns(program, np.array([[0, 1, 2]]), np.array([[1, 1, 0]]), methods=["mle"])

    (result,) = results_of(program, ["a"], columns)

    assert (result.reported.band, result.person_fit.lz, result.number_correct) == (None, None, 2)


@pytest.mark.parametrize(("item", "code"), [(6, 0), (10**9, 0), (0, 2)])
def test_an_unchecked_item_or_score_is_not_read_from_beyond_the_pool(program, item, code):
    with pytest.raises(IndexError):
        score_columns(program, np.array([[item, 1, 2]]), np.array([[code, 1, 1]]))


def many_tests(count=12_000):
    rng = np.random.default_rng(1)
    return rng.random((count, 300)).argsort(axis=1)[:, :30], rng.integers(0, 2, (count, 30))


def test_threads_give_the_same_columns_and_name_the_first_faulty_rows(demo):
    items, scores = many_tests()

    shared = score_arrays(demo, items, scores, band=True, fit=True, threads=3)

    np.testing.assert_equal(shared, score_arrays(demo, items, scores, band=True, fit=True))
    scores[[7000, 11_000], 3] = 2
    with pytest.raises(RecordError, match=r"^row 7000: "):
        score_arrays(demo, items, scores, threads=3)


def scaled_on_threads(folder):
    return score_arrays(load_program(folder), *many_tests(), threads=2)["reported_scaled"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # pytest's own threads
def test_threads_work_again_in_a_forked_process(demo):
    here = scaled_on_threads(demo.folder)

    with multiprocessing.get_context("fork").Pool(1) as workers:
        there = workers.apply_async(scaled_on_threads, [demo.folder]).get(60)

    assert there.tolist() == here.tolist()


@pytest.mark.parametrize("is_sent", [False, True])
def test_nothing_in_a_program_can_be_changed(demo, is_sent):
    program = pickle.loads(pickle.dumps(demo, protocol=4)) if is_sent else demo
    arrays = [program.scale.scaled, program.scale.raw, program.exposure.k, program.is_model]
    arrays += [program.pool.parameters["a"], program.pool.max_score, program.reference.curve.pieces]
    arrays += [program.blueprint.constraints[0].members, program.blueprint.stimuli.of_item]

    for array in arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(FrozenInstanceError):
        program.scoring.prior.mean = 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("seed", range(3))
def test_a_table_scores_in_columns_as_its_records_do_one_by_one(cli, tmp_path, seed, suffix):
    tables, rng = tmp_path / "tables", np.random.default_rng(seed)
    program = make_program(tables / "p", POOL, EXAMPLE_REFERENCE, length=[3, 4], rules=RULES)
    (tables / "withdrawn.csv").write_text(f"program,id\n{program.id},t3\n{program.id},t5\n")
    records, rows = [], []
    for number in range(150):
        shared = {"id": f"t{number}", "ended": "time" if number % 7 == 0 else ""}
        own = {"site": f"S{number % 4}"}
        given = rng.choice(len(POOL), rng.choice([2, 3, 4, 4]), replace=number % 10 == 0)
        responses = [{"item": POOL[n]["item"], "answer": "ABC"[rng.integers(3)]} for n in given]
        rows += [shared | response | own for response in responses]
        fields = {name: value for name, value in shared.items() if value}
        records.append(fields | {"responses": responses, "meta": own})
    write_csv(tmp_path / "long.csv", rows)
    (tmp_path / "records.jsonl").write_text(json_lines(records))

    def scored(name):
        out = tmp_path / f"out.{suffix}"
        cli(
            "score",
            tmp_path / name,
            "--tables",
            tables,
            "--program",
            program.id,
            "-o",
            out,
            status=1,
        )
        results = read_csv(out) if suffix == "csv" else parse_lines(out.read_text())
        return [result["id"] if result.get("error") else result for result in results]

    in_columns = scored("long.csv")

    assert in_columns == scored("records.jsonl")
    sound = [result for result in in_columns if isinstance(result, dict)]
    assert 50 < len(sound) < 130 and any(result.get("ended") for result in sound)


def test_a_remembered_response_does_not_excuse_one_that_only_equals_it(program):
    record = record_of(POOL[:3], [1, 0, 1])
    record["responses"][0] |= {"status": "answered"}
    score(program, record)
    record["responses"][0] |= {"score": True}

    with pytest.raises(RecordError, match="/responses/0/score"):
        score(program, record)
