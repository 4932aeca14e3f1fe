"""Stocking's three figures, with a panel for each comparison."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from scoring_service.programs import Program
from scoring_service.programs.rules import EQUATED
from scoring_service.studies.comparison import Comparison, Levels
from scoring_service.studies.document import Document
from scoring_service.studies.drawing import LINES
from scoring_service.studies.names import METHOD_NAMES

BARS = " The bars are the share of the population, read from the right."


def unit_of(program: Program) -> str:
    """Of a comparison's scores and errors."""
    return "raw points" if program.reference else "theta"


def population(panel: Axes, levels: Levels) -> None:
    """The population's histogram behind the panel's curves, on its own axis at the right."""
    behind = panel.twinx()
    behind.bar(levels.truth, levels.weight, 0.9 * np.diff(levels.truth).min(), color="#e4e9ef")
    behind.set_ylim(0, 2.2 * levels.weight.max())
    behind.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    behind.tick_params(colors="#556070", labelsize=7)
    panel.set_zorder(1)
    panel.patch.set_visible(False)


def draw(document: Document, comparisons: Sequence[Comparison], titles: Sequence[str]) -> None:
    unit = unit_of(program := comparisons[0].program)
    across = f"True score on the reference test ({unit})" if program.reference else "True theta"
    caption = "Bias: the mean of score minus truth, at each true score." + BARS
    with document.figure("figure-1-bias", caption, (across, f"Bias ({unit})"), titles) as panels:
        for panel, comparison in zip(panels, comparisons, strict=True):
            panel.axhline(0, color="#999999", linewidth=0.6)
            for method, line in zip(comparison.program.methods, LINES, strict=False):
                name = METHOD_NAMES[method]
                panel.plot(
                    comparison.levels.truth, comparison.errors[method].residual, label=name, **line
                )
            population(panel, comparison.levels)
            panel.sharey(panels[0])
            panel.autoscale(axis="y")

    caption = "The mean proportion correct, before and after equating." + BARS
    with document.figure(
        "figure-2-proportion", caption, (across, "Proportion correct"), titles
    ) as panels:
        for panel, comparison in zip(panels, comparisons, strict=True):
            panel.plot(comparison.levels.truth, comparison.raw_share, label="Raw", **LINES[0])
            if reference := comparison.program.reference:
                equated = comparison.errors[EQUATED].mean / reference.max_score
                panel.plot(comparison.levels.truth, equated, label="Equated", **LINES[1])
            panel.set_ylim(0, 1)
            population(panel, comparison.levels)

    caption = "The conditional standard error of measurement (CSEM)." + BARS
    with document.figure("figure-3-csem", caption, (across, f"CSEM ({unit})"), titles) as panels:
        for panel, comparison in zip(panels, comparisons, strict=True):
            for (name, errors), line in zip(comparison.errors.items(), LINES, strict=False):
                panel.plot(comparison.levels.truth, errors.csem, label=METHOD_NAMES[name], **line)
            panel.set_ylim(bottom=0)
            population(panel, comparison.levels)
