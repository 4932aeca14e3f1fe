"""The facts of one candidate's report. A link carries exactly these.

They hold no item's id, key or parameter. Old links must keep opening, so a field may be
added, with a default, but never renamed or given another meaning.
"""

import math
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Self

import numpy as np
import orjson

from scoring_service.programs import Program
from scoring_service.programs.presentation import is_shown
from scoring_service.programs.rules import FORMULA, WITH_PRIOR
from scoring_service.scoring import Outcome
from scoring_service.trust.encoding import to_bytes, to_text

TRUE_SCORE_DECIMALS = 3
DRAWN_THETA = 4  # A scale without ends is drawn this far either side of zero.
NOT_MEASURED = ("not_scored", "unsolved")  # statuses
UNCLEAR = "unclear"  # the standing of a part that has a cut, but cannot be placed against it

# Where a report is a decision alone, its facts are these and no others.
OF_DECISION = (
    *("program_id", "title", "digest", "record_id", "candidate_id", "candidate_name", "taken_on"),
    *("language", "is_decision", "level", "levels", "flags", "subscores", "marks", "ended"),
    *("last_estimates", "path"),
    *("practice", "practice_state", "receipt", "issued_on", "expires_on", "address"),
)
FLAGS_THAT_TELL_THE_SCORE = (
    *("raised_to_lowest", "lowered_to_highest"),
    *("all_right_highest", "all_wrong_lowest", "extreme_half_point", "extreme_fraction"),
)


@dataclass(kw_only=True)
class Facts:
    program_id: str
    title: str
    digest: str
    record_id: str
    candidate_id: str | None = None
    candidate_name: str | None = None
    taken_on: str | None = None
    language: str | None = None  # as the record gave it

    is_decision: bool | None = None  # The program shows this candidate a level, and no score.
    method: str = ""
    status: str = ""
    scaled: float | None = None
    band: list[float] | None = None
    level: str | None = None
    flags: list[str] = field(default_factory=list)
    number_correct: int = 0
    max_score: int = 0
    n_items: int = 0
    is_fixed_form: bool | None = None
    n_unanswered: int = 0
    n_added: int = 0  # the items left of an unfinished test that were counted wrong
    formula_score: float | None = None
    subscores: list[list[Any]] | None = None  # each a name, a scaled score and a standing
    subscores_have_prior: bool | None = None  # Their scores rest on one; their standings do not.
    marks: list[str] | None = None  # by position: "1", "0", "2/3", "o" unanswered, "-" not counted

    round_to: float = 1
    ends: list[float] = field(default_factory=list)  # of the scale as it is drawn
    bounded: bool = False  # whether both are its true ends
    true_end: str | None = None  # "lowest" or "highest", where only that one is
    levels: list[tuple[str, float | None]] = field(default_factory=list)

    # For the sum by hand. `figure` is the reference score, or theta where the scale is on theta.
    figure: float | None = None
    reference_max: int | None = None
    segment: list[float] | None = None  # the raw and scaled score below, then those above
    slope: float | None = None
    intercept: float | None = None
    # For each raw score: the reference score in thousandths (empty where there is no
    # reference test), and the scaled score in steps of round_to.
    table: list[list[int]] | None = None

    ended: str | None = None  # "time", for a test that the clock stopped
    last_estimates: int | None = None  # how many of them had then to reach the cut
    path: list[str] | None = None  # the modules of a multistage test
    practice: bool | None = None
    practice_state: str | None = None  # the query of the practice test's last page
    receipt: str | None = None
    issued_on: str | None = None
    expires_on: str | None = None
    address: str | None = None  # of the service, with which the link begins

    def pack(self) -> bytes:
        """Lines of JSON, then the receipt's signature: the form that compresses best."""
        stored = {name: value for name, value in vars(self).items() if value is not None}
        if self.is_decision:
            stored = {name: value for name, value in stored.items() if name in OF_DECISION}
        if self.table:
            stored["table"] = [_differences(_differences(column)) for column in self.table]
        receipt = stored.pop("receipt", "")
        return b"\n".join([orjson.dumps(stored), *map(to_bytes, receipt.split("."))])

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        first, *receipt = content.split(b"\n", 3)
        stored = orjson.loads(first)
        if "table" in stored:
            stored["table"] = [list(accumulate(accumulate(column))) for column in stored["table"]]
        known = {name: stored[name] for name in stored.keys() & cls.__dataclass_fields__.keys()}
        return cls(**known, receipt=".".join(map(to_text, receipt)) or None)


def flags_of_decision(flags: list[str]) -> list[str]:
    return [flag for flag in flags if flag not in FLAGS_THAT_TELL_THE_SCORE]


def _differences(values: list[int]) -> list[int]:
    return [value - before for before, value in zip([0, *values], values, strict=False)]


def facts_of(outcome: Outcome, may_show_score: bool = True) -> Facts:
    """What the program shows of an outcome that was scored with its table."""
    facts = _with_score(outcome)
    if may_show_score and is_shown(outcome.record.program.presentation.show_score, facts.level):
        return facts
    decision = Facts(**{name: getattr(facts, name) for name in OF_DECISION})
    decision.is_decision, decision.flags = True, flags_of_decision(facts.flags)
    # A score below every level is reported by the name of the lowest. No cut is told.
    is_below_levels = facts.level is None and facts.status not in NOT_MEASURED
    decision.levels = [(name, None) for name, _ in facts.levels[:1] if is_below_levels]
    parts = [[name, None, standing] for name, _, standing in facts.subscores or [] if standing]
    decision.subscores = parts or None
    return decision


def _with_score(outcome: Outcome) -> Facts:
    record, result = outcome.record, outcome.result
    program, reported = record.program, result.reported
    scale, own = program.scale, result.scores[reported.method]
    blank, counted = program.pool.blank, outcome.counted.tolist()
    shows_answers = is_shown(program.presentation.show_answers, reported.level)
    wants_marks = min(record.scores, default=0) < 0 or shows_answers
    marks, added = _marks(outcome) if wants_marks else [], counted[len(record.items) :]
    facts = Facts(
        program_id=program.id,
        title=program.title,
        digest=program.digest,
        record_id=record.id,
        candidate_id=record.candidate_id,
        candidate_name=record.candidate_name,
        taken_on=record.taken_on,
        language=record.language,
        method=reported.method,
        status=own.status,
        scaled=reported.scaled,
        band=reported.band and list(reported.band),
        level=reported.level,
        flags=result.flags,
        number_correct=result.number_correct,
        max_score=result.max_score,
        n_items=len(counted) - counted.count(blank),
        is_fixed_form=program.is_fixed_form or None,
        n_added=len(added) - added.count(blank),
        formula_score=result.formula_score if reported.method == FORMULA else None,
        n_unanswered=marks.count("o"),
        marks=marks if shows_answers else None,
        ended=record.ended,
        path=result.path,
        last_estimates=program.scoring.last_estimates if record.ended else None,
        practice=program.is_practice or None,
        round_to=scale.round_to,
        levels=[(level.name, level.start) for level in scale.levels],
        **_ends(
            program, [at for at in (reported.scaled, *(reported.band or ())) if at is not None]
        ),
    )
    if result.subscores and is_shown(program.presentation.show_subscores, reported.level):
        otherwise = None if program.subscores.cut is None else UNCLEAR
        facts.subscores = [
            [name, part.scaled, part.standing or otherwise]
            for name, part in result.subscores.items()
            if part.scaled is not None and name != "overall"
        ]
        has_prior = program.subscore_method in WITH_PRIOR
        facts.subscores_have_prior = has_prior or None
    if scale.slope is not None:
        facts.figure, facts.slope, facts.intercept = own.theta, scale.slope, scale.intercept
    else:
        facts.figure, facts.reference_max = own.true_score, int(scale.raw[-1])
        if not scale.is_reference:
            facts.segment = scale.rows_around(own.true_score or 0.0)
    if (columns := outcome.conversions) is not None:
        true_scores = columns[0] * 10**TRUE_SCORE_DECIMALS if program.reference else np.empty(0)
        facts.table = [
            np.rint(column).astype(int).tolist()
            for column in (true_scores, columns[1] / scale.round_to)
        ]
    return facts


def _ends(program: Program, shown: list[float]) -> dict[str, Any]:
    scale = program.scale
    ends = [scale.lowest, scale.highest]
    if math.isfinite(sum(ends)):
        return {"ends": ends, "bounded": True}
    reach = DRAWN_THETA * (scale.slope or 1)
    usual = scale.shown(scale.intercept + np.array([-reach, reach])).tolist()
    cuts = [level.start for level in scale.levels if level.start is not None]
    places = [*usual, *shown, *cuts, *filter(math.isfinite, ends)]
    true_ends = (
        name for name, end in zip(("lowest", "highest"), ends, strict=True) if math.isfinite(end)
    )
    return {"ends": [min(places), max(places)], "true_end": next(true_ends, None)}


def _marks(outcome: Outcome) -> list[str]:
    record, pool = outcome.record, outcome.record.program.pool
    scores = pool.score_of[outcome.counted].tolist()
    greatest = pool.max_score[pool.item_of[outcome.counted]].tolist()
    marks = []
    for given, score, most in zip(record.scores, scores, greatest, strict=False):
        if not most:
            marks.append("-")
        elif given < 0 and score == 0:
            marks.append("o")
        else:
            marks.append(f"{score}/{most}" if most > 1 else str(score))
    return marks
