"""Exposure parameters, by the iteration of Sympson and Hetter (1985).

Start with K = 1, simulate, and set K = min(1, K * aim / rate) for each element. That passes its
candidates on to other elements, whose rates rise, so the round is repeated. Nothing guarantees
that it converges.

Shadow tests take far longer to simulate, so they are calibrated on fewer simulees. Their early
rounds, which only find the elements to control, are smaller still.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scoring_service.arrays import Floats
from scoring_service.cat.simulation import Trial, try_out
from scoring_service.engine.specification import specification_of
from scoring_service.programs import Program
from scoring_service.programs.exposure import Exposure
from scoring_service.programs.rules import SHADOW

DECIMALS = 4
SIMULEES, SHADOW_SIMULEES = 2000, 500  # in a round, by default
EARLY_SHARE = 0.25  # of the simulees, in an early round of shadow tests
AIM = 0.96  # of the target: rates scatter around the aim, and the target is for the greatest
LEAST_K = 1e-3  # that a round starts from, since a K of 0 could never rise again
LEAST_EXCESS = 0.5  # so that one round at most doubles a K
EMPHASIS = 6  # A sample with twice another's rate has 2^6 times its say.


def calibrate(
    program: Program, target: float, seed: int, count: int, rounds: int
) -> Iterator[Program]:
    """The program with its exposure parameters after each round, the last being the result."""
    thetas = tuple(sorted(set(program.cat.exposure_thetas)))
    exposure = Exposure.uncontrolled(program.exposure.elements, thetas)
    aims = np.maximum(_aim(program, target, count, rounds), forced_rates(program)[0])
    for n_done in range(rounds):
        is_small = program.cat.selection == SHADOW and n_done < _n_early(rounds)
        size = math.ceil(EARLY_SHARE * count) if is_small else count
        trial = try_out(replace(program, exposure=exposure), seed, n_done * count, size)
        excess = np.maximum(_excess(trial, aims), LEAST_EXCESS)
        k = np.maximum(exposure.k, LEAST_K) / excess ** _step_length(n_done, rounds)
        exposure = replace(exposure, k=np.where(aims >= 1, 1, np.minimum(k, 1)).round(DECIMALS))
        yield replace(program, exposure=exposure)


def usual_simulees(program: Program) -> int:
    return SHADOW_SIMULEES if program.cat.selection == SHADOW else SIMULEES


def _aim(program: Program, target: float, count: int, rounds: int) -> float:
    """Fewer simulees scatter more, so shadow tests aim three standard errors below the target."""
    if program.cat.selection != SHADOW:
        return AIM * target
    se = math.sqrt(target * (1 - target) / (count * (rounds - _n_early(rounds))))
    return max(target - 3 * se, target / 2)


def _n_early(rounds: int) -> int:
    return rounds * 2 // 3


def _excess(trial: Trial, aims: Floats) -> Floats:
    """(n_levels, n_elements): the rate that each K answers for, as a multiple of its aim.

    A stimulus that is over its aim will bring its items down with it, so their excess is what
    would be left after that.
    """
    excess = _rates_answered_for(trial) / aims
    n_items, stimulus_of = len(trial.program.items), trial.program.blueprint.stimuli.of_item
    of_stimuli = np.maximum(excess[:, n_items:], 1)
    excess[:, :n_items] /= np.pad(of_stimuli, ((0, 0), (0, 1)), constant_values=1)[:, stimulus_of]
    return excess


def _rates_answered_for(trial: Trial) -> Floats:
    """A level's K applies to whoever is estimated to be at it, and they come from every sample.

    So it answers for a weighted mean of the samples' rates. A sample weighs by how much of its
    exposure came at this level, and far more if its rate is high, since the target is for the
    greatest. With one sample, this is simply its rate. The small terms keep weights above zero.
    """
    rates = trial.rates_by_level.sum(axis=1, keepdims=True)
    weights = (trial.rates_by_level + 1e-12) * (rates + 1e-3) ** EMPHASIS
    return (weights * rates).sum(axis=0) / weights.sum(axis=0)


def _step_length(n_done: int, rounds: int) -> float:
    """1 for two thirds of the rounds. Then 3/4, 3/5, 3/6 and so on, to average the noise away."""
    n_beyond = n_done - _n_early(rounds)
    return 1 if n_beyond < 0 else 3 / (4 + n_beyond)


def forced_rates(program: Program) -> tuple[Floats, list[str]]:
    """For each element, the greatest mean rate that a constraint forces, and that one's name.

    A min of 3 among 6 items gives them a mean rate of 0.5, which no K can lower.
    """
    spec = specification_of(program)
    rates, names = np.zeros(spec.n_items + spec.n_stimuli), ["length"]
    rates[: spec.n_items] = spec.is_operational * (spec.least / max(spec.n_operational, 1))
    forced_by = np.zeros(len(rates), np.intp)
    for constraint, counts_items in zip(spec.constraints, spec.counts_items, strict=True):
        if counts_items:
            members = np.flatnonzero(constraint.members & spec.is_operational)
        else:
            members = spec.n_items + np.flatnonzero(constraint.members)
        rate = constraint.low / max(len(members), 1)
        raised = members[rates[members] < rate]
        rates[raised], forced_by[raised] = rate, len(names)
        names.append(constraint.name)
    return rates, [names[index] for index in forced_by]
