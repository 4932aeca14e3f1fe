"""An examination beside its sections scored apart. The goal is at most 1.2 times their cost."""

import csv
import io
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from benchmarks.commands import command
from benchmarks.timing import best, row
from scoring_service import demo_tables, load_program, score, score_arrays
from scoring_service.batch.adaptive import Simulating

GOAL = 1 / 1.2


def examinations(folder: Path, seed: int, count: int = 30_000) -> None:
    whole = load_program(demo_tables() / "admission")
    records = list(
        map(orjson.loads, Simulating(whole, seed, correlation=0.7)(range(count))[0].splitlines())
    )
    apart = [
        {"program": name, "id": record["id"], "meta": record["meta"]} | test
        for record in records
        for name, test in record["sections"].items()
    ]
    programs, about = whole.programs, f"{count:,} of 93 items in 3 sections"

    seconds = best(
        lambda: score(whole, records[0]),
        lambda: [score(programs[test["program"]], test) for test in apart[:3]],
        rounds=7,
    )
    row("`score`, an examination; its sections apart", "1 record", *seconds, GOAL)

    items, scores = {}, {}
    for name, program in programs.items():
        given = [record["sections"][name]["responses"] for record in records]
        items[name] = np.array(
            [[program.item_index[one["item"]] for one in test] for test in given]
        )
        scores[name] = np.array([[one["score"] for one in test] for test in given])
    seconds = best(
        lambda: score_arrays(whole, items, scores),
        lambda: [score_arrays(programs[name], items[name], scores[name]) for name in programs],
        rounds=5,
    )
    row("`score_arrays`, the same", about, *(spent / count for spent in seconds), GOAL)

    for kind, output, write in [
        ("JSON Lines", "out.jsonl", _lines),
        ("long CSV", "out.csv", _long),
    ]:
        (folder / "whole").write_bytes(write(records))
        (folder / "apart").write_bytes(write(apart))
        sides = (
            partial(command, "score", folder / name, "-o", folder / output)
            for name in ("whole", "apart")
        )
        row(f"`score`, {kind}, the same", about, *best(*sides, rounds=2), GOAL)


def _lines(records: list[dict]) -> bytes:
    return b"\n".join(map(orjson.dumps, records))


def _long(records: list[dict]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    has_sections = "sections" in records[0]
    writer.writerow(["program", "id", "item", "score", *["section"] * has_sections])
    for record in records:
        for name, test in record.get("sections", {"": record}).items():
            writer.writerows(
                [record["program"], record["id"], one["item"], one["score"], *[name] * has_sections]
                for one in test["responses"]
            )
    return text.getvalue().encode()
