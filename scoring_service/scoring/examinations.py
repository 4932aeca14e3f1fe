"""A batch of examinations, from its sections' scores: as columns, and as results."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoring_service.arrays import Floats, Ints
from scoring_service.irt.estimates import Status
from scoring_service.programs import Examination
from scoring_service.programs.examination import Section
from scoring_service.scoring.columns import FLAG_SEPARATOR, Coded, Columns
from scoring_service.scoring.ranks import with_rank_columns
from scoring_service.scoring.results import (
    ExaminationResult,
    FromElsewhere,
    ProgramVersion,
    Reported,
    Result,
    Total,
)
from scoring_service.scoring.rows import add_ranks, listed, listed_as_shown, results_of
from scoring_service.scoring.totals import Totaling

ELSEWHERE = "elsewhere"  # the method of a section that is scored there
_ON_SCALE = ("scaled", "band_low", "band_high")


class Taken(NamedTuple):
    """One section's scores, of those in a batch who took it."""

    rows: Ints  # their places in the batch, increasing
    columns: Columns  # those of `score_columns`


def taken_elsewhere(scaled: Floats) -> Taken:
    """From a score for each record of the batch, or NaN."""
    rows = np.flatnonzero(~np.isnan(scaled))
    return Taken(rows, {"reported_scaled": scaled[rows]})


def total_columns(
    examination: Examination, n_records: int, taken: Mapping[str, Taken], band: bool
) -> tuple[Columns, Floats]:
    """The columns of the totals, and each total before rounding and limits."""
    scaled, errors = np.full((2, n_records, len(examination.sections)), np.nan)
    for place, section in enumerate(examination.sections):
        if part := taken.get(section.name):
            rows = slice(None) if len(part.rows) == n_records else part.rows
            scaled[rows, place] = part.columns["reported_scaled"]
            errors[rows, place] = _errors(section, part.columns)
    return examination.derived(Totaling)(scaled, errors, band)


def _errors(section: Section, columns: Columns) -> Any:
    """The error of a score at a bound, or set by a rule, says nothing of how far it could move."""
    if not section.program:
        return np.nan if section.rules.se is None else section.rules.se
    method = section.program.method
    status, errors = columns[f"{method}_status"], columns[f"{method}_scaled_se"]
    assert isinstance(status, Coded) and not isinstance(errors, Coded)
    return np.where(status.codes == Status.OK.value, errors, np.nan)


def examination_columns(
    examination: Examination, n_records: int, taken: Mapping[str, Taken], band: bool
) -> Columns:
    """The total's columns; then each section's score; then all the others of each section."""
    presentation = examination.presentation
    totals, _ = total_columns(examination, n_records, taken, band)
    scores: Columns = {}
    details: Columns = {}
    for section in examination.sections:
        name = section.name
        rows, own = taken.get(name) or taken_elsewhere(np.empty(0))
        if "reported_level" not in own:
            own = own | {"reported_level": Coded(np.zeros(len(rows), np.intp), [None])}
        own = with_rank_columns(presentation.for_section(name).norms, own)
        for column, values in own.items():
            into = scores if column == "reported_scaled" else details
            into[f"{name}_{column.removeprefix('reported_')}"] = _spread(values, rows, n_records)
    return with_rank_columns(presentation.norms, totals) | scores | details


def _spread(values: NDArray[Any] | Coded, rows: Ints, n_records: int) -> NDArray[Any] | Coded:
    """With NaN or None for each record that is not among the rows."""
    if len(rows) == n_records:
        return values
    if isinstance(values, Coded):
        codes = np.full(n_records, len(values.labels))
        codes[rows] = values.codes
        return Coded(codes, [*values.labels, None])
    spread = np.full(n_records, np.nan)
    spread[rows] = values
    return spread


def examination_results(
    examination: Examination, ids: Sequence[str], taken: Mapping[str, Taken], totals: Columns
) -> list[ExaminationResult]:
    """Without what only a record holds. `totals` are the columns of `total_columns`."""
    method, scale = examination.method, examination.scale
    version, results = ProgramVersion(examination.id, examination.digest), []
    for record_id, scaled, low, high, level, combined, error, status, flags in zip(
        ids,
        *(listed_as_shown(totals[f"reported_{name}"], scale) for name in _ON_SCALE),
        listed(totals["reported_level"]),
        *(listed(totals[f"{method}_{name}"]) for name in ("combined", "scaled_se", "status")),
        listed(totals["flags"]),
        strict=True,
    ):
        reported = Reported(method, scaled, None if low is None else (low, high), level)
        scores = {method: Total(combined, scaled, error, status)}
        flag_list = flags.split(FLAG_SEPARATOR) if flags else []
        results.append(ExaminationResult(record_id, version, reported, scores, flag_list, {}))
    add_ranks(examination.presentation.norms, results)
    for section in examination.sections:
        if part := taken.get(section.name):
            rows = part.rows.tolist()
            own = _section_results(section, [ids[row] for row in rows], part.columns)
            add_ranks(examination.presentation.for_section(section.name).norms, own)
            for row, result in zip(rows, own, strict=True):
                results[row].sections[section.name] = result
        _name_shortfalls(section, results)
    return results


def _section_results(
    section: Section, ids: Sequence[str], columns: Columns
) -> Sequence[Result | FromElsewhere]:
    if section.program:
        return results_of(section.program, ids, columns)
    is_whole = section.round_to and not section.round_to % 1
    scores = (int(score) if is_whole else score for score in listed(columns["reported_scaled"]))
    return [FromElsewhere(Reported(ELSEWHERE, score, None, None)) for score in scores]


def _name_shortfalls(section: Section, results: Sequence[ExaminationResult]) -> None:
    name, least = section.name, section.rules.least
    for result in results:
        own = result.sections.get(name)
        if own is None or (scaled := own.reported.scaled) is None:
            result.without_score = [*(result.without_score or ()), name]
        elif least is not None and scaled < least:
            result.below_least = [*(result.below_least or ()), name]
