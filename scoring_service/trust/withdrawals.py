"""withdrawn.csv, beside the programs: the receipts of scores that no longer stand."""

import re
from pathlib import Path

from scoring_service.errors import Fault, InputError, quoted
from scoring_service.tabular import open_table

FILE_NAME = "withdrawn.csv"
STATUSES = ("withdrawn", "replaced")
_ALIKE = re.compile(r"withdraw(n|als?)(\.(csv|tsv|txt|xlsx?))+", re.IGNORECASE)

Withdrawals = dict[str, str]  # a status for each receipt's hash


def read_withdrawals(tables: Path) -> Withdrawals:
    """The list in a tables folder, whatever the letter case of its name."""
    is_one_program = (tables / "program.toml").exists()  # Its list is then in the folder above.
    withdrawals = _listed_in(tables.resolve().parent) if is_one_program else {}
    return withdrawals | _listed_in(tables)


def _listed_in(tables: Path) -> Withdrawals:
    withdrawals: Withdrawals = {}
    alike = sorted(path for path in tables.iterdir() if _ALIKE.fullmatch(path.name))
    named = [path for path in alike if path.name.casefold() == FILE_NAME]
    if alike and not named:  # Its scores would otherwise stand without a word.
        said = f"Is not read under this name. Save it as {FILE_NAME}, or move it away."
        raise InputError(Fault(str(alike[0]), said))
    for path in named:
        withdrawals |= read_withdrawal_file(path)
    return withdrawals


def read_withdrawal_file(path: Path) -> Withdrawals:
    table = open_table(path, ["receipt_hash"])
    withdrawals = {}
    faults: list[Fault] = []
    for row in table.sound_rows(faults):
        cells = dict(zip(table.columns, map(str.casefold, row.cells), strict=True))
        digest, status = cells["receipt_hash"], cells.get("status") or "withdrawn"
        if not re.fullmatch("[0-9a-f]{64}", digest):
            said = f"{quoted(digest)} is not a SHA-256 in hex. 'verify' prints a receipt's hash."
            faults.append(Fault(table.place(row, "receipt_hash"), said))
        elif status not in STATUSES:
            said = f"{quoted(status)} is not a status. Use withdrawn or replaced."
            faults.append(Fault(table.place(row, "status"), said))
        withdrawals[digest] = status
    if faults:
        raise InputError(*faults)
    return withdrawals
