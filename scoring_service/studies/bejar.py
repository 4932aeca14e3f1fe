"""The simulation of Bejar et al. (2002): what item models cost in bias and precision."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scoring_service.arrays import Floats, Ints
from scoring_service.cat.calibration import calibrate
from scoring_service.cat.simulation import simulee_seeds, try_out
from scoring_service.draws import keys_of, normal, uniform
from scoring_service.engine.engine import RESPONSE, engine_of
from scoring_service.irt.attenuation import COVARIANCES, attenuate, chance_right, instances
from scoring_service.programs import Program
from scoring_service.records.history import history_of
from scoring_service.scoring import score_columns
from scoring_service.studies.comparison import Errors, Levels, errors_of, levels_of
from scoring_service.studies.document import SHARE, Column, writing
from scoring_service.studies.drawing import LINES
from scoring_service.studies.figures import BARS, population

N_MODELS, N_LEVELS = 147, 12
N_ROUNDS = 15  # of the calibration of exposure
CONDITIONS = {"none": np.zeros((3, 3))} | COVARIANCES
ISOMORPH = keys_of(["isomorph a", "isomorph b", "isomorph c"])[:, None]


def simulate_condition(
    program: Program, models: Ints, covariance: Floats, levels: Levels, each: int, seed: int
) -> tuple[Errors, float, float]:
    """Each instance is answered under parameters of its own, and scored with its model's.

    Attenuation changes which items are most informative, so exposure is calibrated again, with
    `each` simulees a round. Also returns the mean number of models in a test, and the greatest
    exposure rate.
    """
    constant, items = program.scaling_constant, list(program.items)
    parents = np.array(
        [(curve.a, curve.b[0], curve.c) for item in items if (curve := item.curve)]
    ).T
    for at in models.tolist():
        items[at] = replace(
            items[at], curve=attenuate(program.pool.items[at], covariance, constant).item
        )
    target, is_model = program.cat.max_exposure or 1, np.isin(np.arange(len(items)), models)
    *_, attenuated = calibrate(
        replace(program, items=tuple(items)), target, seed + 2, each, N_ROUNDS
    )

    theta = levels.theta.repeat(each)
    seeds = simulee_seeds(seed, 0, len(theta))
    given = np.full((len(theta), program.length[1]), -1, np.intp)
    scores = np.zeros_like(given)
    # These simulees do not respond as the pool says, so they ask for each item as candidates do.
    for step in range(1, program.length[1] + 1):
        so_far = history_of(attenuated, given, scores, seeds).tests
        rows = given[:, step - 1] = engine_of(attenuated).decide_next(so_far)["item"]
        draws = normal(seeds, step, ISOMORPH) * is_model[rows]
        own = instances(parents[:, rows], covariance, constant, draws)
        scores[:, step - 1] = uniform(seeds, step, RESPONSE) < chance_right(own, theta)

    true_scores = np.asarray(score_columns(attenuated, given, scores)["mle_true_score"])
    n_models = errors_of(levels, is_model[given].sum(axis=1)).mean
    rates = try_out(attenuated, seed + 3, 0, 2 * each).rates
    return errors_of(levels, true_scores), float(levels.weight @ n_models), float(rates.max())


def study_bejar(
    program: Program, folder: Path, seed: int, each: int, advance: Callable[[], None]
) -> None:
    with writing(folder, "The simulation of Bejar et al., on a synthetic pool") as document:
        rates = try_out(program, seed + 1, 0, 5000).rates[: len(program.items)]
        models, levels = np.argsort(-rates, kind="stable")[:N_MODELS], levels_of(program, N_LEVELS)
        errors, met, greatest_rates = {}, {}, {}
        for name, covariance in CONDITIONS.items():
            errors[name], met[name], greatest_rates[name] = simulate_condition(
                program, models, covariance, levels, each, seed
            )
            advance()

        document.say(
            f"The {N_MODELS} most exposed of {len(program.exposure.elements)} elements are item models. Each "
            "instance gets parameters of its own, drawn around its parent's under one of the paper's "
            "covariance matrices; selection and the MLE use the model's attenuated parameters. "
            f"{each:,} candidates at each of {N_LEVELS} abilities took {program.length[0]} items. "
            f"Exposure is calibrated for each condition, to a target of {program.cat.max_exposure:.0%}. "
            "The pool is synthetic: the paper's is not public."
        )
        base, thirds = errors["none"], np.array_split(np.arange(N_LEVELS), 3)
        rows: list[dict[str, Any]] = [
            {
                "variation": name,
                "models_per_test": met[name],
                "greatest_exposure": greatest_rates[name],
                "bias": condition.overall()["bias"],
                "greatest_bias": float(condition.residual[np.abs(condition.residual).argmax()]),
                "standard_error": float(np.sqrt(levels.weight @ condition.csem**2)),
            }
            | {
                f"added_error_{part}": float((condition.csem - base.csem)[third].mean())
                for part, third in zip(("low", "middle", "high"), thirds, strict=True)
            }
            for name, condition in errors.items()
        ]
        document.heading("Bias and precision, on the 0 to 60 scale")
        document.say(
            "The paper found no bias in any condition, little loss of precision in the best case, and "
            "similar losses in the medium and worst cases, mainly in the middle of the scale. The last "
            "three columns give the error added here in each third of the scale."
        )
        columns = {
            "variation": Column("Variation"),
            "models_per_test": Column("Models in a test", ".1f"),
            "greatest_exposure": Column("Greatest exposure rate", SHARE),
            "bias": Column("Bias", ".2f"),
            "greatest_bias": Column("Greatest bias", ".2f"),
            "standard_error": Column("Standard error", ".2f"),
        } | {f"added_error_{p}": Column(f"Added, {p}", ".2f") for p in ("low", "middle", "high")}
        caption = "Each condition. Bias and errors are in raw points of the reference test."
        document.table("overall", caption, rows, columns)
        for file, label, column in [
            ("standard-error", "Standard error", "csem"),
            ("bias", "Bias", "residual"),
        ]:
            caption = (
                f"{label} at each true score, under no variation and the three matrices.{BARS}"
            )
            labels = "True score on the reference test (raw points)", f"{label} (raw points)"
            with document.figure(file, caption, labels) as (panel,):
                for (name, condition), line in zip(errors.items(), LINES, strict=False):
                    panel.plot(
                        levels.truth, getattr(condition, column), label=f"Variation: {name}", **line
                    )
                panel.set_ylim(*((0, None) if column == "csem" else (-2, 2)))
                population(panel, levels)
        conditional = [
            {"variation": name, "true_score": truth, "bias": bias, "standard_error": csem}
            for name, condition in errors.items()
            for truth, bias, csem in np.array(
                [levels.truth, condition.residual, condition.csem]
            ).T.tolist()
        ]
        document.save("conditional", conditional)
