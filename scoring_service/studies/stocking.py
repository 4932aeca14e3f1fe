"""Stocking's (1994) study, on six synthetic programs of her Table 1's sizes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from scoring_service.programs import Program
from scoring_service.programs.rules import EQUATED, MLE
from scoring_service.studies import figures
from scoring_service.studies.comparison import compare
from scoring_service.studies.document import Column, writing
from scoring_service.studies.names import BY_COUNT, BY_ESTIMATE

# Her numbers of simulees, as levels and simulees at each, and her Table 2. The available
# text lacks two of its values.
DESIGN = {
    "verbal": (13, 100),
    "quantitative": (11, 150),
    "analytical": (13, 90),
    "mathematics": (16, 100),
    "reading": (14, 100),
    "writing": (14, 100),
}
COLUMNS = {
    "reliability_FI": Column("Reliability, MLE", ".3f"),
    "reliability_RI": Column("Reliability, equated", ".3f"),
    "reference_count": Column("Reference test's, number-correct", ".3f"),
    "reference_true_score": Column("Reference test's, MLE", ".3f"),
    "bias_FI": Column("Bias, MLE", ".2f"),
    "bias_RI": Column("Bias, equated", ".2f"),
    "variance_FI": Column("Variance, MLE", ".2f"),
    "variance_RI": Column("Variance, equated", ".2f"),
    "percent_correct": Column("Percent correct", "d"),
}
PUBLISHED = {
    "verbal": (0.902, 0.897, 0.890, 0.910, 0.21, 0.02, 10.87, None, None),
    "quantitative": (0.927, 0.922, 0.922, 0.933, 0.03, 0.00, 8.86, 9.55, 54),
    "analytical": (0.894, 0.886, 0.889, 0.902, -0.05, -0.13, 7.39, 7.90, 58),
    "mathematics": (0.883, 0.881, 0.874, 0.886, 0.08, 0.04, 5.84, 5.91, 59),
    "reading": (0.846, 0.837, 0.816, 0.833, 0.18, 0.11, 4.83, 5.23, 68),
    "writing": (0.836, 0.818, 0.794, 0.816, -0.02, -0.19, 4.58, 5.17, 69),
}


def study_stocking(
    programs: Mapping[str, Program],
    folder: Path,
    seed: int,
    times: int,
    advance: Callable[[], None],
) -> None:
    with writing(folder, "Stocking's study, repeated on synthetic pools") as document:
        comparisons = []
        rows: list[dict[str, Any]] = []
        for name, (n_levels, each) in DESIGN.items():
            comparisons.append(comparison := compare(programs[name], n_levels, each * times, seed))
            full, reduced, *linear = (
                comparison.errors[m].overall() for m in (MLE, EQUATED, BY_COUNT, BY_ESTIMATE)
            )
            values = [overall["reliability"] for overall in (full, reduced, *linear)]
            values += [overall[key] for key in ("bias", "variance") for overall in (full, reduced)]
            values.append(round(100 * float(comparison.levels.weight @ comparison.raw_share)))
            rows.append({"test": name.title()} | dict(zip(COLUMNS, values, strict=True)))
            advance()

        document.say(
            "Each simulated adaptive test is scored twice: by the estimated true score at the MLE "
            "(her full information, FI) and by the equated number-correct score (her reduced information, "
            "RI). Stocking's item parameters were never published. These pools are synthetic, and "
            "share only their sizes with hers, so the patterns can be compared and the values cannot."
        )
        losses = [row["reliability_FI"] - row["reliability_RI"] for row in rows]
        n_variable = sum(row["variance_RI"] > row["variance_FI"] for row in rows)
        n_enough = sum(row["reliability_RI"] >= row["reference_count"] for row in rows)
        document.heading("Findings")
        document.say(
            f"Number-correct scoring lost {min(losses):.3f} to {max(losses):.3f} of reliability; "
            f"she found 0.002 to 0.018. It was the more variable on {n_variable} of the 6 tests; "
            f"she found 6. It reached the reference test's number-correct reliability on "
            f"{n_enough}; she found 5."
        )
        document.heading("Her Table 2")
        columns = {"test": Column("Test")} | COLUMNS
        units = "Bias is in raw points of the reference test, and error variance in their squares."
        document.table("table-2", f"From this simulation. {units}", rows, columns)
        hers = [
            {"test": name.title()} | dict(zip(COLUMNS, row, strict=True))
            for name, row in PUBLISHED.items()
        ]
        document.table("table-2-published", "As published.", hers, columns)
        document.say(
            "Source: M. L. Stocking (1994), An Alternative Method for Scoring Adaptive Tests, ETS RR-94-48."
        )
        document.heading("Her figures")
        figures.draw(document, comparisons, [name.title() for name in DESIGN])
        conditional = [
            {"test": c.program.id} | row for c in comparisons for row in c.conditional_rows()
        ]
        document.save("conditional", conditional)
