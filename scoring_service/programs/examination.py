"""An examination of several sections, checked and ready to score with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from scoring_service.programs.examination_rules import MEAN, SectionRules
from scoring_service.programs.presentation import Presentation
from scoring_service.programs.program import Deriving, Program, score_range
from scoring_service.programs.scale import Scale


@dataclass(frozen=True, eq=False)
class Section:
    name: str
    rules: SectionRules
    program: Program | None  # None where it is scored elsewhere

    @property
    def title(self) -> str:
        return self.rules.title or (self.program.title if self.program else self.name)

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest score that it can report. Either may be infinite."""
        if not self.program:
            assert self.rules.lowest is not None and self.rules.highest is not None
            return self.rules.lowest, self.rules.highest
        return score_range(self.program.scale, self.program.scoring)

    @property
    def round_to(self) -> float | None:
        """The step between its scores, if it has one."""
        return self.program.scale.round_to if self.program else self.rules.round_to


@dataclass(frozen=True, eq=False, repr=False)
class Examination(Deriving):
    """A program with no pool, whose score is the total of its sections'. It never changes."""

    id: str
    title: str
    digest: str
    folder: Path
    sections: tuple[Section, ...]
    method: str  # how the sections' scores are combined: sum or mean
    scale: Scale  # a line or a table on that sum or mean
    presentation: Presentation

    is_practice: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"<Examination {self.id} {self.digest}>"

    @property
    def is_mean(self) -> bool:
        return self.method == MEAN

    @cached_property
    def programs(self) -> dict[str, Program]:
        """Those of the sections that are scored here, by the section's name."""
        return {section.name: section.program for section in self.sections if section.program}

    @cached_property
    def section_named(self) -> dict[str, Section]:
        return {section.name: section for section in self.sections}

    @property
    def length(self) -> tuple[int, int]:
        """The least and the most items in all its sections."""
        lengths = [program.length for program in self.programs.values()]
        return sum(least for least, _ in lengths), sum(most for _, most in lengths)


AnyProgram = Program | Examination
