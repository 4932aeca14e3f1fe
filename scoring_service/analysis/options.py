"""What each item's takers did, by their ability on the rest of the test, and keys that look wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from scoring_service.analysis.administration import NO_ANSWER, OTHER_ANSWER, Administration
from scoring_service.analysis.departures import Departures
from scoring_service.analysis.takers import FEWEST_TAKERS, Predicted
from scoring_service.arrays import Floats, chunks
from scoring_service.programs import Program
from scoring_service.studies.significance import adjusted, is_significant

N_FIFTHS = 5
MOST_OPTIONS = 8  # of one item. Rarer answers are counted together.
MOST_POINTS, TAKERS_FOR_A_POINT = 10, 40
FLAT = 0.6  # a slope, in logits for each SD of the prior
SHORTFALL = 2 / 3  # of the share that the pool's curve predicts for the right answer
RIGHT, WRONG, BLANK, OTHER = "(scored 1)", "(scored 0)", "(no answer)", "(other)"


class Option(NamedTuple):
    name: str
    is_key: bool
    n: int
    mean_theta: float
    by_fifth: Floats  # its share of each fifth of the takers, from the least able


class Point(NamedTuple):
    """Takers of like ability. Scores are shares of the item's greatest."""

    theta: float
    n: int
    observed: float
    expected: float  # from the pool's parameters
    error: float  # of the observed mean


@dataclass(frozen=True, eq=False)
class Profile:
    """Of one item."""

    points: list[Point]
    fifths: Floats  # the mean theta of each
    has_answers: bool  # Without them, its options are RIGHT and WRONG.
    options: list[Option]  # none where it gives partial credit
    theta_sd: float
    expected_of_ablest: float  # the mean score that the pool predicts for the ablest two fifths

    @property
    def key(self) -> Option | None:
        """The most chosen of the right answers."""
        return max((o for o in self.options if o.is_key), key=lambda o: o.n, default=None)

    @property
    def rival(self) -> Option | None:
        """The wrong answer that the ablest two fifths choose most."""
        wrong = (o for o in self.options if not o.is_key and o.name not in (BLANK, OTHER))
        return max(wrong, key=_share_of_ablest, default=None)


def profiles_of(administration: Administration, predicted: Predicted) -> dict[int, Profile]:
    """Of each item with enough takers."""
    order = np.argsort(predicted.items, kind="stable")
    edges = np.append(0, np.bincount(predicted.items).cumsum())
    profiles = {}
    for index in np.flatnonzero(np.diff(edges) >= FEWEST_TAKERS).tolist():
        rows = order[edges[index] : edges[index + 1]]
        rows = rows[predicted.theta[rows].argsort(kind="stable")]
        own = Predicted._make(array[rows] for array in predicted)
        max_score = max(administration.program.items[index].max_score, own.scores.max(), 1)
        fifth = np.arange(len(rows)) * N_FIFTHS // len(rows)
        has_answers = bool(own.answers.any()) and not own.scores[own.answers == NO_ANSWER].any()
        names = administration.answers[index] if has_answers else None
        profiles[index] = Profile(
            list(_points(own, max_score)),
            np.bincount(fifth, own.theta) / np.bincount(fifth),
            has_answers and max_score == 1,
            list(_options(own, fifth, names)) if max_score == 1 else [],
            float(own.theta.std()),
            float(own.expected[fifth >= N_FIFTHS - 2].mean()),
        )
    return profiles


def _points(own: Predicted, max_score: int) -> Iterator[Point]:
    n_takers = len(own.theta)
    for rows in chunks(n_takers, max(TAKERS_FOR_A_POINT, -(-n_takers // MOST_POINTS))):
        shares, expected = own.scores[rows] / max_score, own.expected[rows] / max_score
        error = float(np.sqrt((shares.var() + 1 / len(shares)) / len(shares)))
        theta = float(own.theta[rows].mean())
        yield Point(theta, len(shares), float(shares.mean()), float(expected.mean()), error)


def _options(own: Predicted, fifth: np.ndarray, answers: dict[str, int] | None) -> Iterator[Option]:
    chosen, names = own.scores, {1: RIGHT, 0: WRONG}
    if answers:
        counts = np.bincount(own.answers, minlength=OTHER_ANSWER + 1 + len(answers))
        common = sorted(answers, key=lambda text: -counts[answers[text]])[:MOST_OPTIONS]
        names = {answers[text]: text.upper() if len(text) == 1 else text for text in sorted(common)}
        names |= {OTHER_ANSWER: OTHER, NO_ANSWER: BLANK}
        chosen = np.where(np.isin(own.answers, list(names)), own.answers, OTHER_ANSWER)
    for number, name in names.items():
        if (is_chosen := chosen == number).any():
            yield Option(
                name,
                bool(own.scores[is_chosen].mean() > 0.5),
                int(is_chosen.sum()),
                float(own.theta[is_chosen].mean()),
                np.bincount(fifth, is_chosen) / np.bincount(fifth),
            )


def _share_of_ablest(option: Option) -> float:
    return float(option.by_fifth[-2:].mean())


def suspect_keys(
    program: Program, profiles: dict[int, Profile], departures: Departures
) -> dict[int, bool]:
    """For each right/wrong item that could be tested, whether its key looks wrong.

    The ablest takers must prefer a wrong answer to the key. That alone is common on a hard item with
    a good distractor, so the pool's curve must also fail to explain it. Where that curve is missing
    or flat, as it is if the key was already wrong at calibration, those who give the other answer
    must be significantly abler than those who give the key.
    """
    tested = {index: profile for index, profile in profiles.items() if profile.options}
    leads = np.array([_lead_of_rival(profile) for profile in tested.values()])
    is_clear, is_flagged = is_significant(adjusted(ndtr(-leads))), departures.is_flagged
    verdicts = {}
    for (index, profile), lead, clear in zip(tested.items(), leads, is_clear, strict=True):
        key, rival, curve = profile.key, profile.rival, program.items[index].curve
        of_key = _share_of_ablest(key) if key else 0
        if not rival or _share_of_ablest(rival) <= of_key:
            verdicts[index] = False
        elif clear and not (curve and curve.a * program.prior.sd > FLAT):
            verdicts[index] = True
        else:
            is_swapped = of_key < SHORTFALL * profile.expected_of_ablest < _share_of_ablest(rival)
            verdicts[index] = bool(is_flagged[index] and is_swapped and lead > -2)
    return verdicts


def _lead_of_rival(profile: Profile) -> float:
    """The mean theta of those who chose it less that of those who chose the key, in its errors."""
    key, rival = profile.key, profile.rival
    if not (key and rival and profile.theta_sd):
        return 0.0
    return (rival.mean_theta - key.mean_theta) / (
        profile.theta_sd * (1 / key.n + 1 / rival.n) ** 0.5
    )
