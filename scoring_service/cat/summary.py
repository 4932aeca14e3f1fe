"""What a simulation shows of a design: exposure, violations, and what forces them."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from scoring_service.arrays import Floats
from scoring_service.cat.calibration import forced_rates
from scoring_service.cat.simulation import Trial, try_out
from scoring_service.engine.specification import specification_of
from scoring_service.engine.stopping import Stop
from scoring_service.irt.tables import Curve, evaluate
from scoring_service.programs import Program
from scoring_service.programs.exposure import Element

WEIGHTS = (0.03, 0.1, 0.3, 1.0, 3.0)
MARGIN = 0.03  # Sympson and Hetter's rates end a little above their target.


@dataclass
class Overexposed:
    element: Element
    rate: float
    forced_by: str  # the constraint that leaves the fewest alternatives to it
    forced_rate: float  # the mean rate that this forces on what can meet it


@dataclass
class Summary:
    tests: int
    blueprint_met: float
    violations: dict[str, float]  # the share of tests, for each constraint that any broke
    stopped: dict[str, int]
    mean_length: float
    mean_information: float  # at the true theta
    greatest_rate: float
    unused_items: int
    overexposed: list[Overexposed]


def summarize(trial: Trial, target: float | None) -> Summary:
    program, tests, rates = trial.program, trial.tests, trial.rates
    is_unused = specification_of(program).is_operational & (rates[: len(program.items)] == 0)
    return Summary(
        tests=len(tests.items),
        blueprint_met=1 - float(trial.conformance.violated.mean()),
        violations={name: share for name, share in trial.conformance.rates().items() if share},
        stopped=dict(Counter(Stop(stop).name.lower() for stop in tests.stops.tolist())),
        mean_length=float((tests.items >= 0).sum(axis=1).mean()),
        mean_information=_mean_information(trial),
        greatest_rate=float(_controllable_rates(trial).max()),
        unused_items=int(is_unused.sum()),
        overexposed=_overexposed(trial, target or 1),
    )


def _mean_information(trial: Trial) -> float:
    """Where a test has ended, -1 finds the pool's blank, which has no information."""
    pool, theta = trial.program.pool, trial.tests.true_theta[:, None]
    by_step = (
        evaluate(pool, Curve.INFORMATION, pool.first_response[items], theta)
        for items in trial.tests.items.T
    )
    return float(np.mean(sum(by_step)))


def _controllable_rates(trial: Trial) -> Floats:
    """Without those of pretest items, which follow from their number and from no K."""
    return trial.rates_by_level.sum(axis=1).max(axis=0)


def _overexposed(trial: Trial, target: float) -> list[Overexposed]:
    """The most seen come first."""
    elements, (forced, forced_by) = trial.program.exposure.elements, forced_rates(trial.program)
    found = [
        Overexposed(elements[index], rate, forced_by[index], float(forced[index]))
        for index, rate in enumerate(_controllable_rates(trial).tolist())
        if rate > target + MARGIN
    ]
    return sorted(found, key=lambda overexposed: -overexposed.rate)


def trade(program: Program, seed: int, count: int) -> dict[float, Summary]:
    """The same simulees under each weight on information."""
    summaries = {}
    for weight in sorted({*WEIGHTS, program.cat.information_weight}):
        variant = replace(program, cat=replace(program.cat, information_weight=weight))
        summaries[weight] = summarize(try_out(variant, seed, 0, count), None)
    return summaries


def in_words(summary: Summary) -> list[str]:
    """The findings that need attention, a line each."""
    lines = [
        f"Constraint {name} was not met in {share * summary.tests:,.0f} of {summary.tests:,} tests."
        for name, share in summary.violations.items()
    ]
    if exhausted := summary.stopped.get("pool_exhausted"):
        lines.append(f"The pool ran out in {exhausted:,} of {summary.tests:,} tests.")
    for over in summary.overexposed:
        is_forced = over.forced_rate > over.rate - 2 * MARGIN
        verb = "forces" if is_forced else "is its tightest, forcing"
        lines.append(
            f"The {' '.join(over.element)} is seen by {over.rate:.1%}. Constraint {over.forced_by} "
            f"{verb} a mean rate of {over.forced_rate:.1%} on what can meet it."
        )
    return lines
