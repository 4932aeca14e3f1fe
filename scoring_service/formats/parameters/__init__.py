"""Item parameters from calibration programs, as rows of pool.csv."""

from pathlib import Path

from scoring_service.errors import Fault, InputError
from scoring_service.formats.parameters.imported import Choices, Imported
from scoring_service.formats.parameters.mirt import read_mirt
from scoring_service.formats.parameters.testdesign import read_testdesign
from scoring_service.formats.parameters.text_files import (
    read_bilog,
    read_flexmirt,
    read_parscale,
    read_winsteps,
)
from scoring_service.programs.items import cells_of, content
from scoring_service.tabular import open_table


def read_pool(path: Path, _: Choices) -> Imported:
    """A file that is already laid out as pool.csv."""
    table = open_table(path, ["item"])
    faults: list[Fault] = []
    pool = [
        {k: content(table, k, v) for k, v in cells_of(table, row).items()}
        for row in table.sound_rows(faults)
    ]
    if faults:
        raise InputError(*faults)
    return Imported(pool, None, "Ask whoever calibrated the items.")


READERS = {
    "bilog": read_bilog,
    "parscale": read_parscale,
    "flexmirt": read_flexmirt,
    "winsteps": read_winsteps,
    "mirt": read_mirt,
    "testdesign": read_testdesign,
    "pool": read_pool,
}


def import_parameters(path: Path, kind: str, choices: Choices) -> Imported:
    imported = READERS[kind](path, choices)
    if not imported.pool:
        raise InputError(Fault(str(path), f"Holds no item in the format {kind}. Check the format."))
    return imported
