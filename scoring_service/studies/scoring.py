"""Whether a program can afford number-correct scoring: its methods on the same responses."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scoring_service.cat.simulation import Trial, try_out
from scoring_service.cat.summary import in_words, summarize
from scoring_service.programs import Program
from scoring_service.programs.rules import EQUATED, MLE
from scoring_service.scoring import score_columns
from scoring_service.studies import figures
from scoring_service.studies.classification import classification_rows
from scoring_service.studies.comparison import BY_COUNT, compare
from scoring_service.studies.document import LINES, Document, writing
from scoring_service.studies.multistage import add_exact_results

N_LEVELS = 15


def study_scoring(
    program: Program, folder: Path, seed: int, simulees: int, advance: Callable[[], None]
) -> None:
    with writing(folder, f"Scoring methods for {program.title}") as document:
        each = max(2, simulees // N_LEVELS)
        comparison = compare(program, N_LEVELS, each, seed)
        advance()
        overall = {name: errors.overall() for name, errors in comparison.errors.items()}
        document.say(
            f"{each:,} simulated candidates at each of {N_LEVELS} abilities took the adaptive test, and "
            f"every method scored the same responses. Results are weighted to a normal population "
            f"with mean {program.prior.mean:g} and SD {program.prior.sd:g}. Program "
            f"{program.id}, {program.digest[:19]}, seed {seed}."
        )
        document.heading("Reliability and bias")
        if program.reference:
            full, reduced, linear = (
                overall[name]["reliability"] for name in (MLE, EQUATED, BY_COUNT)
            )
            document.say(
                f"Number-correct scoring has a reliability of {reduced:.3f}, against {full:.3f} for "
                f"the MLE. That is {'above' if reduced >= linear else 'below'} the {linear:.3f} of the "
                "reference test scored by number correct, which was Stocking's criterion."
            )
        document.table("overall", [{"method": name} | row for name, row in overall.items()])
        figures.draw(document, [comparison], [""])
        document.save("conditional", comparison.conditional_rows())
        advance()

        trial = try_out(program, seed + 1, 0, simulees, at_levels=False)
        columns = score_columns(program, trial.tests.items, trial.tests.scores)
        if cuts := [level for level in program.scale.levels if level.start is not None]:
            document.heading("Decisions at each cut")
            document.say(f"For {simulees:,} further candidates drawn from the population.")
            document.table(
                "decisions", [row for cut in cuts for row in _decisions(program, columns, cut)]
            )
            document.say(
                "Accuracy is how often a candidate is placed in their true level, and consistency "
                "how often two independent tests agree. Rudner's values assume normal errors. Lee's "
                "are for the reference test, scored by number correct."
            )
            document.table("classification", classification_rows(trial, columns, seed + 2))
        _design(document, trial)
        if program.panel:
            add_exact_results(document, program)
        advance()


def _decisions(program: Program, columns: dict[str, Any], cut: Any) -> list[dict[str, Any]]:
    passes = {name: columns[f"{name}_scaled"] >= cut.start for name in program.methods}
    return [
        {
            "cut": f"{cut.name} ({cut.start:g})",
            "method": name,
            "share_reaching_it": float(reached.mean()),
            f"decided_otherwise_than_{program.method}": float(
                (reached != passes[program.method]).mean()
            ),
        }
        for name, reached in passes.items()
    ]


def _design(document: Document, trial: Trial) -> None:
    program = trial.program
    target = program.cat.max_exposure
    summary = summarize(trial, target)
    document.heading("Blueprint and exposure")
    document.say(
        f"{summary.blueprint_met:.1%} of tests met the whole blueprint. They had {summary.mean_length:.1f} "
        f"items on average. The greatest exposure rate was {summary.greatest_rate:.3f}, and "
        f"{summary.unused_items} items were never used."
    )
    for line in in_words(replace(summary, overexposed=summary.overexposed[:10])):
        document.say(line)
    rates = trial.rates.tolist()
    caption = "Figure 4. The share of candidates who saw each item and stimulus, most seen first."
    with document.figure("figure-4-exposure", caption, ("Items and stimuli", "Exposure rate")) as (
        panel,
    ):
        panel.fill_between(range(len(rates)), np.sort(rates)[::-1], step="post", color="#9db3c9")
        if target:
            panel.axhline(target, label="Target", **LINES[1])
        panel.margins(x=0)
        panel.set_ylim(bottom=0)
    elements = zip(program.exposure.elements, rates, strict=True)
    document.save(
        "exposure", [{"kind": kind, "id": name, "rate": rate} for (kind, name), rate in elements]
    )
    violations = trial.conformance.rates().items()
    document.save(
        "violations", [{"constraint": name, "share_of_tests": share} for name, share in violations]
    )
