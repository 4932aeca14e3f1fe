"""Keep a program's present version, so that what it issued can be audited after a change."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from scoring_service.errors import ProgramError
from scoring_service.files import new_folder
from scoring_service.programs.loading import TABLE_FILES, load_program
from scoring_service.programs.panel_reading import PANEL_FILES


def keep_version(folder: Path) -> Path:
    """The folder in versions/ that holds the program as it is now. It is made if there is none."""
    program = load_program(folder, is_kept=True)
    for kept in sorted(folder.glob("versions/[!.]*/program.toml")):
        with suppress(ProgramError):  # `tables check` reports a version that is faulty.
            if load_program(kept.parent, is_kept=True).digest == program.digest:
                return kept.parent
    short_digest = program.digest.removeprefix("sha256:")[:8]
    kept = folder / "versions" / f"{datetime.now(UTC).date()}-{short_digest}"
    files = [folder / name for name in ("program.toml", *TABLE_FILES, *PANEL_FILES)]
    files += [*folder.glob("models/*"), *program.presentation.files]
    with new_folder(kept) as copy:
        for path in filter(Path.is_file, files):
            (copy / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy / path.relative_to(folder))
    return kept
