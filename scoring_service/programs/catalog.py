"""A tables folder: one subfolder for each program."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from scoring_service.errors import Fault, ProgramError, quoted, suggestion
from scoring_service.programs import examination_versions
from scoring_service.programs.examination import AnyProgram, Examination
from scoring_service.programs.examination_reading import (
    ExaminationFiles,
    assemble,
    is_examination,
    read_examination,
)
from scoring_service.programs.loading import name_of, read_program
from scoring_service.programs.models import fingerprints
from scoring_service.programs.program import Program, score_range

EXAMPLE = "docs-example"  # the demo program, as every service has it for its API's examples


def demo_tables() -> Path:
    """The demo programs: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "tables" if (package / "tables").is_dir() else package.parent / "tables"


def _subfolders(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*"))
    return [path for path in found if path.is_dir() and not path.name.startswith((".", "__"))]


def _shared(practice: Program, secure: Program) -> list[Fault]:
    """A practice pool is public, and so would be whatever it shared."""
    remedy = f"is also in the secure program at {secure.folder}. Remove it from one, or rename it."
    ids = {item.id.casefold() for item in (*secure.items, *secure.reference_items)}
    copies = fingerprints(secure.models.values())
    return [
        Fault(f"{practice.folder / 'pool.csv'}, row {item.row}", f"Item {quoted(item.id)} {remedy}")
        for item in practice.items
        if item.id.casefold() in ids
    ] + [
        Fault(model.place, f"This model is also {copies[mark].place}, which is secure. Remove one.")
        for mark, model in fingerprints(practice.models.values()).items()
        if mark in copies
    ]


def load_program(folder: str | os.PathLike[str]) -> AnyProgram:
    """The program in a folder, or in one of its versions/, named after the program's folder.

    An examination's sections are the programs beside it. Raises ProgramError, which lists every
    fault by file, row and column.
    """
    folder = Path(folder)
    if not is_examination(folder):
        return read_program(folder)
    if folder.absolute().parent.name == "versions":
        home = folder.absolute().parents[1]
        return Catalog(home).kept(name_of(home.resolve()), folder)
    return next(iter(Catalog(folder).values()))


class Catalog(Mapping[str, AnyProgram]):
    """Programs by id. Each is read when it is first wanted, and then kept."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not folder.is_dir():
            raise ProgramError(Fault(str(folder), "Is not a folder. Name your tables folder."))
        if (folder / "program.toml").exists():
            self._folders = {folder.resolve().name: folder}
            # It alone is offered, but an examination's sections are beside it.
            beside = _subfolders(folder.resolve().parent) if is_examination(folder) else []
        else:
            beside = _subfolders(folder)
            self._folders = {path.name: path for path in beside}
        if not self._folders:
            message = "Holds no program. Make a folder in it with program.toml and pool.csv."
            raise ProgramError(Fault(str(folder), message))
        self._all_folders = {path.name: path for path in beside} | self._folders
        self._unlisted: set[str] = set()
        self._programs: dict[str, AnyProgram] = {}
        self._versions: dict[str, dict[str, AnyProgram]] = {}
        self._combinations: dict[str, examination_versions.Combinations] = {}
        self._combined: dict[tuple[str, str], Examination] = {}

    def __getitem__(self, program_id: str) -> AnyProgram:
        if program_id not in self._folders:
            raise KeyError(program_id)
        return self._current(program_id)

    def __contains__(self, program_id: object) -> bool:
        return program_id in self._folders

    def __iter__(self) -> Iterator[str]:
        return (program_id for program_id in self._folders if program_id not in self._unlisted)

    def __len__(self) -> int:
        return len(self._folders.keys() - self._unlisted)

    @property
    def is_demo(self) -> bool:
        return self.folder.resolve() == demo_tables()

    def _current(self, program_id: str) -> AnyProgram:
        if program_id not in self._programs:
            folder = self._all_folders[program_id]
            if is_examination(folder):
                files = self._files(program_id, folder)
                self._programs[program_id] = assemble(files, program_id, self._sections(files))
            else:
                self._programs[program_id] = read_program(folder, program_id=program_id)
        return self._programs[program_id]

    def _files(self, examination_id: str, folder: Path) -> ExaminationFiles:
        def problem_of(program_id: str) -> str | None:
            if program_id == examination_id:
                return f"{quoted(program_id)} is this examination, which is circular. Remove it."
            if program_id not in self._all_folders:
                others = sorted(self._all_folders.keys() - {examination_id, EXAMPLE})
                hint = suggestion(program_id, others, "Put its folder beside this one.")
                return f"There is no program {quoted(program_id)}. {hint}"
            if is_examination(self._all_folders[program_id]):
                problem = f"{quoted(program_id)} is an examination, which could be circular."
                return f"{problem} List its sections here instead."
            return None

        return read_examination(folder, problem_of)

    def _sections(self, files: ExaminationFiles) -> dict[str, Program]:
        """The current version of each."""
        sections = {name: self._current(named) for name, named in files.program_ids.items()}
        return {name: one for name, one in sections.items() if isinstance(one, Program)}

    def kept(self, program_id: str, folder: Path) -> AnyProgram:
        """The earlier version in a folder. Whichever scores a test, its report has today's look."""
        current = self._current(program_id)
        if isinstance(current, Examination):
            if not is_examination(folder):
                problem = f"Is a single test, but {quoted(program_id)} is now an examination."
                raise ProgramError(Fault(str(folder), f"{problem} Give each an id of its own."))
            files = self._files(program_id, folder)
            listed = examination_versions.listed_sections(files, self.test_versions)
            return assemble(files, program_id, listed or self._sections(files), current)
        kept = read_program(folder, program_id=program_id, is_kept=True)
        is_same = score_range(kept.scale, kept.scoring) == score_range(
            current.scale, current.scoring
        )
        return replace(kept, presentation=current.presentation.for_earlier(is_same))

    def versions(self, program_id: str) -> dict[str, AnyProgram]:
        """A program's earlier versions, each a folder in `versions`, and itself, by digest."""
        if program_id not in self._versions:
            found = [self.kept(program_id, folder) for folder in self._kept(program_id)]
            found.append(self._current(program_id))
            self._versions[program_id] = {program.digest: program for program in found}
        return self._versions[program_id]

    def test_versions(self, program_id: str) -> dict[str, Program]:
        """The same, for a caller that can do nothing with an examination."""
        versions = self.versions(program_id).items()
        return {digest: version for digest, version in versions if isinstance(version, Program)}

    def version(self, program_id: str, digest: str) -> AnyProgram | None:
        """The version with that digest. An examination's may be put together from its sections'."""
        current = self._current(program_id)
        if found := (
            current if current.digest == digest else self.versions(program_id).get(digest)
        ):
            return found
        if not isinstance(current, Examination):
            return None
        if not (parts := self._combinations_of(current).get(digest)):
            return None
        if (program_id, digest) not in self._combined:
            with suppress(ProgramError):  # Those never were one examination.
                self._combined[program_id, digest] = assemble(
                    parts[0], program_id, parts[1], current
                )
        return self._combined.get((program_id, digest))

    def _combinations_of(self, examination: Examination) -> examination_versions.Combinations:
        if examination.id not in self._combinations:
            folders = [*self._kept(examination.id), examination.folder]
            self._combinations[examination.id] = examination_versions.combinations(
                [self._files(examination.id, folder) for folder in folders], self.test_versions
            )
        return self._combinations[examination.id]

    def read_whole(self, program_id: str) -> None:
        """Read every version of a program and of its sections, so that no file is needed later."""
        self.versions(program_id)
        if isinstance(program := self._current(program_id), Examination):
            self._combinations_of(program)

    def declares_languages(self, only: str | None = None) -> bool:
        """Whether that program does, or else any that is sound."""
        for program_id in [only] if only else self:
            with suppress(KeyError, ProgramError):
                if self[program_id].presentation.declares_languages:
                    return True
        return False

    def add_example(self) -> None:
        """It serves a record that names it, but is not listed among the programs."""
        if EXAMPLE not in self._folders:
            self._folders[EXAMPLE] = self._all_folders[EXAMPLE] = demo_tables() / "demo"
            self._unlisted.add(EXAMPLE)

    def limited_to(self, program_ids: Collection[str]) -> "Catalog":
        """These programs alone."""
        limited = copy(self)
        limited._folders = {name: at for name, at in self._folders.items() if name in program_ids}
        return limited

    def folder_of(self, program_id: str) -> Path:
        return self._folders[program_id]

    def _kept(self, program_id: str) -> list[Path]:
        return _subfolders(self._all_folders[program_id] / "versions")

    def faults(self) -> list[Fault]:
        """Read every program and every kept version, and list the faults of them all."""
        faults: list[Fault] = []
        for program_id in self:
            try:
                self.read_whole(program_id)
            except ProgramError as error:
                faults += error.faults
        faults = list(dict.fromkeys(faults))  # A section's faults are its examination's too.
        versions = [kept for name in self._versions for kept in self.test_versions(name).values()]
        for practice in (
            kept for kept in versions if kept.is_practice and self._current(kept.id).is_practice
        ):
            for secure in (kept for kept in versions if not kept.is_practice):
                faults += _shared(practice, secure)
        return faults

    def check(self, further_faults: Callable[[Program], list[Fault]]) -> None:
        """Raises ProgramError with all those faults, and any further ones of the sound programs."""
        faults = self.faults()
        for program in self.sound():
            faults += further_faults(program)
        if faults:
            raise ProgramError(*faults)

    def sound(self) -> list[Program]:
        """The programs with a pool that have been read without fault."""
        return [program for program in self._programs.values() if isinstance(program, Program)]
