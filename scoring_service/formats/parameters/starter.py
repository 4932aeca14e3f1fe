"""A working program folder around imported parameters."""

import json
from pathlib import Path

from scoring_service.errors import Fault, InputError
from scoring_service.files import new_folder
from scoring_service.formats.parameters.imported import Imported, as_csv
from scoring_service.programs import load_program

RULES = """\
title = {title}

# {advice}
scaling_constant = {constant:g}

# The items in a finished test, or [least, most]. A record of another length is refused.
length = {length}

# reference.csv is the test that every score is equated to. It starts as the whole pool,
# and the score is then the expected score on it. To report on a scale of your own, add
# scale.csv with the columns raw and scaled, or set slope and intercept below.

[scoring]
# method = "equated_number_correct"  # or mle, wle, map, eap, eap_sum, equated_formula
# also = ["eap"]                     # further methods to return beside it
# omitted = "wrong"                  # or ignored
# unfinished = "wrong_on_easiest"    # to score tests that were cut short

[scale]
# round_to = 1
# slope = 100
# intercept = 500
# lowest = 200
# highest = 800

# [[levels]]
# name = "Pass"
# from = 450

[report]
# organization = "Your organization"
# logo = "logo.png"
# color = "#1f4e79"
"""


def write_starter(
    folder: Path, imported: Imported, title: str, constant: float | None, length: int | None
) -> None:
    """Raises InputError, and leaves no folder, unless the program loads."""
    constant = constant or imported.constant
    if not constant:
        raise InputError(
            Fault(
                "--scaling-constant", f"Is needed, since the file does not say. {imported.advice}"
            )
        )
    scored = [
        row
        for row in imported.pool
        if str(row.get("status", "")).casefold() not in ("pretest", "voided")
    ]
    length = (
        length
        or imported.length
        or sum(str(row.get("status")).casefold() != "pretest" for row in imported.pool)
    )
    with new_folder(folder) as partial:
        for name, rows in (
            {"pool.csv": imported.pool, "reference.csv": scored} | imported.files
        ).items():
            (partial / name).write_bytes(as_csv(rows))
        rules = RULES.format(
            title=json.dumps(title, ensure_ascii=False),
            advice=imported.advice,
            constant=constant,
            length=length,
        )
        (partial / "program.toml").write_text(rules, "utf-8")
        try:
            load_program(partial)
        except InputError as error:
            faults = [
                Fault(one.where.removeprefix(f"{partial}/"), one.message) for one in error.faults
            ]
            remedy = "Run 'tables import', correct its pool.csv, and give that with --format pool."
            raise InputError(
                *[one for one in faults if "reference.csv" not in one.where], Fault("", remedy)
            ) from None
