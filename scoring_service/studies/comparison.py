"""Scoring methods compared on the same simulated responses, as in Stocking (1994)."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.optimize import elementwise

from scoring_service.arrays import Floats, Ints, chunks
from scoring_service.cat.simulation import simulee_seeds
from scoring_service.draws import Words, uniform
from scoring_service.engine.engine import RESPONSE, engine_of
from scoring_service.irt.tables import draw_scores
from scoring_service.programs import Program
from scoring_service.programs.items import ItemStatus
from scoring_service.programs.rules import (
    EQUATED,
    FORMULA,
    MLE,
    CatRules,
    ScoringRules,
    SubscoreRules,
)
from scoring_service.scoring import score_arrays, score_columns
from scoring_service.scoring.columns import RESPONSES_AT_ONCE
from scoring_service.studies.names import BY_COUNT, BY_ESTIMATE


@dataclass(frozen=True, eq=False)
class Levels:
    """Abilities at which equally many are simulated, and the population's share at each."""

    theta: Floats
    truth: Floats  # the reference test's true score or, where there is none, theta
    weight: Floats


def levels_of(program: Program, count: int, population: NormalDist | None = None) -> Levels:
    """Equally spaced along the reference test's true scores, or along theta.

    The population is by default the prior.
    """
    population = population or NormalDist(program.prior.mean, program.prior.sd)
    shares = np.arange(1, 2 * count) / (2 * count)  # Levels and, between them, their edges.
    if reference := program.reference:
        truth = reference.floor + shares * (reference.ceiling - reference.floor)
        whole_curve = reference.curve.level_below, reference.curve.level_above
        theta = elementwise.find_root(
            lambda theta, wanted: reference.true_score(theta.copy()) - wanted,
            whole_curve,
            args=(truth,),
        ).x
    else:
        theta = truth = population.mean + population.stdev * (6 * shares - 3)
    weight = np.diff([0, *map(population.cdf, theta[1::2]), 1])
    return Levels(theta[::2], truth[::2], weight)


@dataclass(frozen=True, eq=False)
class Errors:
    """One way of scoring, conditional on each level and weighted to the population."""

    levels: Levels
    mean: Floats
    csem: Floats

    @property
    def residual(self) -> Floats:
        return self.mean - self.levels.truth

    def overall(self) -> dict[str, float]:
        weight = self.levels.weight
        bias, noise = weight @ self.residual, weight @ self.csem**2
        squared_error = noise + weight @ self.residual**2
        between = weight @ (self.mean - weight @ self.mean) ** 2
        return {
            "reliability": float(1 - noise / (noise + between)),
            "bias": float(bias),
            "variance": float(squared_error - bias**2),
            "mean_squared_error": float(squared_error),
        }


def errors_of(levels: Levels, scores: Floats | Ints) -> Errors:
    """`scores` has each level's simulees together."""
    by_level = scores.reshape(len(levels.theta), -1)
    return Errors(levels, by_level.mean(axis=1), by_level.std(axis=1, ddof=1))


@dataclass(frozen=True, eq=False)
class Comparison:
    program: Program
    levels: Levels
    errors: dict[str, Errors]  # by method, then the reference test scored both ways
    raw_share: Floats  # (n_levels,) the mean proportion correct

    def conditional_rows(self) -> list[dict[str, Any]]:
        columns = {"theta": self.levels.theta, "true_score": self.levels.truth}
        columns |= {"weight": self.levels.weight, "raw_proportion": self.raw_share}
        if (reference := self.program.reference) and EQUATED in self.errors:
            columns["equated_proportion"] = self.errors[EQUATED].mean / reference.max_score
        for name, errors in self.errors.items():
            columns |= {f"{name}_bias": errors.residual, f"{name}_csem": errors.csem}
        return [
            dict(zip(columns, row, strict=True)) for row in np.array([*columns.values()]).T.tolist()
        ]


def compare(
    program: Program, n_levels: int, each: int, seed: int, population: NormalDist | None = None
) -> Comparison:
    levels = levels_of(program, n_levels, population)
    theta, seeds = levels.theta.repeat(each), simulee_seeds(seed, 0, n_levels * each)
    tests = engine_of(program).simulate(seeds, theta)
    columns: dict[str, Any] = score_columns(program, tests.items, tests.scores)
    errors = {
        name: errors_of(levels, on_metric(program, name, columns)) for name in program.methods
    }
    if reference := program.reference:
        errors[BY_COUNT] = Errors(levels, levels.truth, np.sqrt(reference.variance(levels.theta)))
        errors[BY_ESTIMATE] = errors_of(levels, _estimated_on_reference(program, seeds, theta))
    shares = columns["number_correct"] / columns["max_score"]
    return Comparison(program, levels, errors, errors_of(levels, shares).mean)


def _estimated_on_reference(program: Program, seeds: Words, theta: Floats) -> Floats:
    """The estimated true score of each simulee, who takes the reference test itself."""
    scored = [item for item in program.reference_items if item.curve]
    linear = replace(
        program,
        items=tuple(replace(item, status=ItemStatus.OPERATIONAL) for item in scored),
        models={},
        length=(len(scored), len(scored)),
        scoring=ScoringRules(method=MLE, theta_bounds=program.theta_bounds),
        subscores=SubscoreRules(),
        cat=CatRules(),
        panel=None,
        methods=(MLE,),
    )
    every_item, estimates = np.arange(len(scored)), []
    for part in chunks(len(seeds), RESPONSES_AT_ONCE // len(scored)):
        draws = uniform(seeds[part, None] + every_item.astype(np.uint64), 0, RESPONSE)
        items = np.broadcast_to(every_item, draws.shape)
        scores = draw_scores(
            linear.pool, items.ravel(), theta[part].repeat(len(scored)), draws.ravel()
        )
        estimates.append(score_arrays(linear, items, scores.reshape(draws.shape))["mle_true_score"])
    return np.concatenate(estimates)


def on_metric(program: Program, method: str, columns: dict[str, Any]) -> Floats:
    """A method's scores on the metric of the levels' truth."""
    if not (reference := program.reference):
        return columns[f"{method}_theta"]
    scores = columns[f"{method}_true_score"]
    if method != FORMULA:
        return scores
    # A formula score stands for the count at the same theta or, with none, on the same line.
    formula, count = (
        [test.lowest, test.floor, test.ceiling, test.max_score]
        for test in (program.formula_reference, reference)
    )
    theta = columns[f"{method}_theta"]
    return np.where(np.isnan(theta), np.interp(scores, formula, count), reference.true_score(theta))
