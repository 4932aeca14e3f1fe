"""An audit or a replay in words. Its PDF and its page both lead with these."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from scoring_service.audit.verdicts import Audit
from scoring_service.audit.working import TotalWorking, Working
from scoring_service.cat.examinations import ExaminationReplay
from scoring_service.cat.replay import Replay
from scoring_service.errors import Fault, InputError

MOST_TESTS = 1000  # in one document, which is built in memory
LIMITS = (
    "A replay shows whether the engine, given this seed and these responses, chooses these items. "
    "It cannot show that the responses are the candidate's, that the seed was drawn at random, "
    "that the clock really ran out, or that a response was not changed where the same items "
    "would have followed, as they always would after the last."
)

Tone = Literal["good", "bad", "unsure"]


class Verdict(NamedTuple):
    tone: Tone
    words: str


REPLAY_VERDICTS = {
    "exact": Verdict("good", "Replays exactly"),
    "differs": Verdict("bad", "Differs from the engine's choices"),
    "violated": Verdict("bad", "Breaks the test's rules"),
    "not_checkable": Verdict("unsure", "Choice of items could not be checked"),
}
AUDIT_VERDICTS = {
    "ok": Verdict("good", "Score confirmed"),
    "unsigned": Verdict("unsure", "Recomputed, but unsigned"),
    "differs": Verdict("bad", "Differs"),
    "withdrawn": Verdict("bad", "Score withdrawn"),
    "replaced": Verdict("bad", "Score replaced"),
}


class Shown(NamedTuple):
    """A test, or one section of an examination, whose steps a document shows."""

    section: str  # empty for a single test
    replay: Replay
    working: Working | None

    @property
    def marked_step(self) -> tuple[int, str] | None:
        """The step to point out, and a word for it."""
        selection, trace = self.replay.selection, self.replay.trace
        if selection.step:
            return selection.step, "differs" if selection.verdict == "differs" else "not checked"
        is_cut = any(broken.rule == "stopping" for broken in self.replay.conformance.violations)
        return (trace[-1].step, "stops early") if is_cut and trace else None


@dataclass(frozen=True)
class Examined:
    """One test: its replay and perhaps its audit, or the error that kept it from having them."""

    id: str | None
    replay: Replay | None = None
    audit: Audit | None = None
    error: str = ""

    @property
    def verdict(self) -> Verdict:
        if audit := self.audit:
            if audit.verdict == "ok" and audit.standing is None:
                return Verdict("unsure", "Score confirmed, but may not stand")
            has_fallen = audit.verdict != "differs" and audit.standing in AUDIT_VERDICTS
            return AUDIT_VERDICTS[str(audit.standing) if has_fallen else audit.verdict]
        return REPLAY_VERDICTS[self.replay.verdict] if self.replay else Verdict("bad", "Not valid")

    @property
    def checks(self) -> list[tuple[str, str]]:
        """Each check's name and outcome."""
        checks = dict(self.audit.checks) if self.audit else {}
        if self.replay:
            checks.setdefault("selection", self.replay.selection.verdict)
            checks["conformance"] = self.replay.conformance.verdict
        if self.audit and self.audit.verdict != "differs":
            checks["standing"] = self.audit.standing or "not_checked"
        return [
            (name.replace("_", " ").capitalize(), outcome.replace("_", " "))
            for name, outcome in checks.items()
        ]

    @property
    def findings(self) -> list[str]:
        if not self.replay:
            return [self.error]
        found = (
            [str(f) for f in self.audit.findings if f.check != "selection"] if self.audit else []
        )
        if self.replay.selection.verdict == "differs":
            found.append(str(self.replay.selection))
        return found + list(map(str, self.replay.conformance.violations))

    @property
    def remarks(self) -> list[str]:
        """What the verdict does not cover, and what the record only asserts."""
        remarks = []
        if self.audit:
            remarks = [
                f"Not checked: {skipped.check.replace('_', ' ')}"
                f"{skipped.section and f' in {skipped.section}'}. {skipped.detail}"
                for skipped in self.audit.not_checked
            ]
        elif self.replay and self.replay.selection.verdict != "differs":
            remarks = [str(self.replay.selection)]
        for section, replay, _ in self.shown:
            if replay.ended:
                remarks.append(f"The record says that the clock stopped {section or 'the test'}.")
        return remarks

    @property
    def shown(self) -> list[Shown]:
        working = self.audit.working if self.audit else None
        if isinstance(self.replay, ExaminationReplay):
            workings = working.sections if isinstance(working, TotalWorking) else {}
            sections = self.replay.sections.items()
            return [Shown(name, replay, workings.get(name)) for name, replay in sections]
        own = working if isinstance(working, Working) else None
        return [Shown("", self.replay, own)] if self.replay else []


class Overview:
    """All the tests of one document."""

    def __init__(self, tests: Iterable[Examined], kind: str) -> None:
        """`kind` is Audit or Replay."""
        self.kind, self.tests = kind, list(islice(tests, MOST_TESTS + 1))
        if len(self.tests) > MOST_TESTS:
            message = f"One document holds at most {MOST_TESTS:,} tests. Give fewer."
            raise InputError(Fault("", message))
        self.counts = Counter(test.verdict for test in self.tests).most_common()
        self.troubled = [test for test in self.tests if test.verdict.tone != "good"]
        tones = {test.verdict.tone for test in self.troubled}
        n_troubled, n_tests = len(self.troubled), len(self.tests)
        self.verdict = Verdict(
            "bad" if "bad" in tones else "unsure" if tones else "good",
            f"{n_troubled:,} of {n_tests:,} tests {'needs' if n_troubled == 1 else 'need'} attention"
            if n_troubled
            else f"All {n_tests:,} tests: {self.counts[0][0].words.lower()}",
        )
