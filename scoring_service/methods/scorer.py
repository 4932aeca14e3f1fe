"""A program's rules and tables, in the form that the scoring kernels read."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from scoring_service.arrays import Floats, Ints, Singles, frozen
from scoring_service.irt.equating import equating_grid
from scoring_service.irt.estimation import Grids
from scoring_service.irt.grid import MOST_NODES, NO_GRID, Grid, grid_of
from scoring_service.irt.patterns import AT_ONCE
from scoring_service.irt.pool import Parameters, Responses
from scoring_service.irt.posterior import NO_QUADRATURE, Quadrature, quadrature_of, sufficient_nodes
from scoring_service.irt.reference import NO_CURVE, ReferenceCurve
from scoring_service.irt.tables import Curve
from scoring_service.programs import Program
from scoring_service.programs.rules import FORMULA
from scoring_service.programs.scale import Scaling

USUAL_EXTREME_FRACTION = 0.3  # as in Winsteps


class Method(IntEnum):
    """Each has the name of `[scoring] method`, in capitals."""

    MLE = 0
    WLE = 1
    MAP = 2
    EAP = 3
    EAP_SUM = 4
    EQUATED_NUMBER_CORRECT = 5
    EQUATED_FORMULA = 6


class Equating(NamedTuple):
    """The pool and the reference test under one way of counting: by number correct or formula."""

    parameters: Parameters
    grid: Grid
    reference: ReferenceCurve


class Rules(NamedTuple):
    """The keys of `[scoring]` that act after the responses are counted."""

    prior_mean: float
    prior_precision: float  # 1 / SD^2
    extremes_to_ends: bool
    half_point: bool
    extreme_fraction: float  # of a raw score point; 0 under any other rule for extremes
    se_of_answered: bool
    se_at_limited: bool
    least_information: float  # 1 / largest_se^2
    score_if_too_few: float  # NaN for no score
    scale_is_by_formula: bool  # whether its table is of the reference test's formula scores
    stand_in_item: int  # the index of the item that fills an unfinished test
    # The line's values at the theta bounds, beyond which no band reaches.
    band_limits: tuple[float, float]


class Scorer(NamedTuple):
    """A table that none of its methods needs is empty."""

    methods: Ints  # Method values
    reported: int  # the method whose score the program's rules apply to
    needs_answered: bool
    rules: Rules
    scaling: Scaling
    by_count: Equating
    by_formula: Equating
    grids: Grids  # for mle, wle and map
    log_likelihoods: Quadrature  # for eap
    probabilities: Quadrature  # for eap_sum


class Workspace(NamedTuple):
    """What the kernels work in, one test at a time."""

    patterns: Responses  # a row for each of Slot
    scans: Singles
    by_node: Floats  # two rows for eap, and then one for each raw score, for eap_sum


class Slot(IntEnum):
    COUNTED = 0
    ANSWERED = 1
    TABLE_ROW = 2
    HALF_POINT = 3
    LAST_FORM = 4  # the items that the rows for eap_sum were last worked out for


N_SLOTS = len(Slot)


def scorer_of(program: Program, methods: tuple[str, ...], reported: str) -> Scorer:
    wanted = [Method[name.upper()] for name in methods]
    rules = _rules_of(program)
    by_count = by_formula = Equating(program.pool.parameters, NO_GRID, NO_CURVE)
    if program.reference:
        by_count = by_count._replace(reference=program.reference.curve)
    if Method.EQUATED_NUMBER_CORRECT in wanted:
        by_count = by_count._replace(grid=program.derived(_equating_grid, False))
    if Method.EQUATED_FORMULA in wanted or rules.scale_is_by_formula:
        grid, curve = program.derived(_equating_grid, True), program.formula_reference.curve
        by_formula = Equating(program.formula_pool.parameters, grid, curve)

    def grid_for(curve: Curve, *users: Method) -> Grid:
        return program.derived(_peak_grid, curve) if set(users) & set(wanted) else NO_GRID

    def quadrature_for(curve: Curve, user: Method) -> Quadrature:
        return program.derived(_quadrature, curve) if user in wanted else NO_QUADRATURE

    return Scorer(
        methods=frozen(np.array(wanted, dtype=np.intp)),
        reported=Method[reported.upper()].value,
        needs_answered=needs_answered(program),
        rules=rules,
        scaling=program.scale.scaling,
        by_count=by_count,
        by_formula=by_formula,
        grids=Grids(
            grid_for(Curve.SLOPE, Method.MLE, Method.WLE, Method.MAP),
            grid_for(Curve.WARM_J, Method.WLE),
            grid_for(Curve.INFORMATION, Method.WLE),
        ),
        log_likelihoods=quadrature_for(Curve.LOG_LIKELIHOOD, Method.EAP),
        probabilities=quadrature_for(Curve.CHANCE, Method.EAP_SUM),
    )


def needs_answered(program: Program) -> bool:
    """Whether some rule tells an unanswered item from a wrong answer."""
    methods = *program.methods, program.subscores.method, program.cat.interim
    return program.scoring.se_items == "answered" or FORMULA in methods


def workspace_for(scorer: Scorer, length: int, greatest_raw: int) -> Workspace:
    n_nodes = len(scorer.log_likelihoods.nodes) or len(scorer.probabilities.nodes)
    return Workspace(
        np.zeros((N_SLOTS, 2 * length + AT_ONCE), np.uint32),  # half_point doubles a pattern.
        np.empty((3, MOST_NODES), np.float32),
        np.empty((2 + greatest_raw + 1, n_nodes)),
    )


def _rules_of(program: Program) -> Rules:
    rules, scale = program.scoring, program.scale
    low, high = scale.of_theta(np.array(rules.theta_bounds)).tolist()
    fraction = rules.extreme_fraction or USUAL_EXTREME_FRACTION
    return Rules(
        prior_mean=rules.prior.mean,
        prior_precision=rules.prior.sd**-2,
        extremes_to_ends=rules.extremes == "scale_ends",
        half_point=rules.extremes == "half_point",
        extreme_fraction=fraction if rules.extremes == "fraction" else 0.0,
        se_of_answered=rules.se_items == "answered",
        se_at_limited=rules.se_at == "limited_score" and scale.slope is not None,
        least_information=(rules.largest_se or math.inf) ** -2,
        score_if_too_few=math.nan if rules.score_if_too_few is None else rules.score_if_too_few,
        scale_is_by_formula=program.method == FORMULA,
        stand_in_item=len(program.items),
        band_limits=(low, high) if scale.slope else (-math.inf, math.inf),
    )


def _peak_grid(program: Program, curve: Curve) -> Grid:
    return grid_of(program.pool, curve, *program.theta_bounds)


def _equating_grid(program: Program, by_formula: bool) -> Grid:
    return equating_grid(
        program.formula_pool if by_formula else program.pool, *program.theta_bounds
    )


def _quadrature(program: Program, curve: Curve) -> Quadrature:
    prior = program.prior
    return quadrature_of(program.pool, curve, program.derived(_nodes), prior.mean, prior.sd)


def _nodes(program: Program) -> Floats:
    prior = program.prior
    if prior.points and prior.range:
        return np.linspace(*prior.range, prior.points)
    repeats = bool(program.models)
    return sufficient_nodes(program.pool, prior.mean, prior.sd, program.length[1], repeats)
