"""An examination's earlier versions. Each is a version of its own files and one of each section.

`tables keep` lists the sections' digests in sections.csv, beside the files that it copies. Where a
folder was copied by hand there is no such list, and the combinations are tried instead.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from scoring_service.errors import Fault, InputError, ProgramError, quoted
from scoring_service.programs.examination import Examination
from scoring_service.programs.examination_reading import ExaminationFiles
from scoring_service.programs.program import Program
from scoring_service.tabular import csv_text, open_table

LIST_NAME = "sections.csv"
MOST_COMBINATIONS = 5000

Sections = dict[str, Program]  # by name
Combinations = dict[str, tuple[ExaminationFiles, Sections]]  # by the digest that they make
VersionsOf = Callable[[str], Mapping[str, Program]]  # a program's, by digest, the current one last


def list_of_sections(examination: Examination) -> str:
    rows = ([name, program.digest] for name, program in examination.programs.items())
    return csv_text([["section", "digest"], *rows])


def listed_sections(files: ExaminationFiles, versions_of: VersionsOf) -> Sections | None:
    """Those of a kept version, if it has a list. Raises ProgramError."""
    path: Path = files.folder / LIST_NAME
    if not path.exists():
        return None
    try:
        table = open_table(path, ["section", "digest"])
    except InputError as error:
        raise ProgramError(*error.faults) from None
    rows = (dict(zip(table.columns, row.cells, strict=False)) for row in table.rows)
    digests = {row.get("section", "").removeprefix("'"): row.get("digest", "") for row in rows}
    sections = {}
    for name, program_id in files.program_ids.items():
        if not (version := versions_of(program_id).get(digests.get(name, ""))):
            problem = f"Needs a version of {quoted(program_id)} that is not at hand."
            raise ProgramError(Fault(str(path), f"{problem} Put it in {program_id}/versions/."))
        sections[name] = version
    return sections


def combinations(all_files: Sequence[ExaminationFiles], versions_of: VersionsOf) -> Combinations:
    """By digest, the first so many ways to put a version together, beginning with the latest."""

    def each() -> Iterator[tuple[ExaminationFiles, Sections]]:
        for files in reversed(all_files):
            names, program_ids = files.program_ids.keys(), files.program_ids.values()
            latest_first = [list(versions_of(name).values())[::-1] for name in program_ids]
            for programs in itertools.product(*latest_first):
                yield files, dict(zip(names, programs, strict=True))

    return {
        files.digest_with({name: one.digest for name, one in sections.items()}): (files, sections)
        for files, sections in itertools.islice(each(), MOST_COMBINATIONS)
    }
