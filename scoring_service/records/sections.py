"""The sections of an examination's record."""

from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

from scoring_service.errors import Fault, RecordError, quoted, suggestion
from scoring_service.programs.examination import Examination, Section
from scoring_service.programs.examination_rules import MOST_DECIMALS, MOST_SECTIONS
from scoring_service.programs.scale import decimals_of
from scoring_service.records.record import ExaminationRecord, Record
from scoring_service.records.responses import pointer_part

# The fields that an examination's record has once. All others are each section's own.
OF_WHOLE = frozenset(
    {"program", "id", "taken_on", "candidate", "digest", "language", "meta", "sections"}
)


def check_sections(
    examination: Examination,
    fields: dict[str, Any],
    faults: list[Fault],
    check_section: Callable[[str, dict[str, Any]], Record],
) -> ExaminationRecord:
    """From a record's sound fields and the faults of its others. Raises RecordError.

    `check_section` checks a section, by its name, as the record of a single test.
    """
    seed, given = fields.pop("seed", None), fields.get("sections") or {}
    faults += _faults_of_whole(examination, fields, faults)
    tests, from_elsewhere, tidied = {}, {}, {}
    for section in examination.sections:
        if (data := given.get(name := section.name)) is None:
            continue
        try:
            if not isinstance(data, dict):
                example = '{"responses": []}' if section.program else '{"scaled": 4.5}'
                raise RecordError(Fault("", f"Must be an object, as in {example}."))
            if section.program:
                tests[name] = check_section(name, _as_test(data, fields.get("id", "any"), seed))
                tidied[name] = _own_fields(tests[name])
            elif (scaled := _score_from_elsewhere(section, data)) is not None:
                from_elsewhere[name], tidied[name] = scaled, {"scaled": scaled}
        except RecordError as error:
            faults += [Fault(f"/sections/{name}{one.where}", one.message) for one in error.faults]
    if faults:
        raise RecordError(*faults)
    skipped = frozenset(name for name, data in given.items() if data is None)
    fields["sections"] = tidied
    return ExaminationRecord(
        examination, fields["id"], tests, from_elsewhere, fields, seed, skipped
    )


def _faults_of_whole(
    examination: Examination, fields: dict[str, Any], faults: list[Fault]
) -> list[Fault]:
    names, found = examination.section_named, []
    for name in fields.keys() - OF_WHOLE:
        if fields[name] is not None:
            problem = f"Belongs in a section, since {quoted(examination.id)} is an examination."
            found.append(Fault(f"/{name}", f"{problem} Its sections are: {', '.join(names)}."))
    given = fields.get("sections")
    if given is None and not found and not any(fault.where == "/sections" for fault in faults):
        found.append(Fault("/sections", f"Is missing. Give each by its name: {', '.join(names)}."))
    for name in [name for name in given or () if name not in names][:MOST_SECTIONS]:
        problem = f"{quoted(name)} is no section of {quoted(examination.id)}."
        hint = suggestion(str(name), names)
        found.append(Fault(f"/sections/{pointer_part(name)}", f"{problem} {hint}"))
    return found


def _as_test(data: dict[str, Any], record_id: str, seed: int | None) -> dict[str, Any]:
    if "scaled" in data:
        message = "Is only for a section that is scored elsewhere. Give this one's responses."
        raise RecordError(Fault("/scaled", message))
    if not OF_WHOLE.isdisjoint(data):
        message = "Belongs to the whole record. Move it there, or remove it."
        raise RecordError(*(Fault(f"/{name}", message) for name in data if name in OF_WHOLE))
    has_no_seed = seed is not None and data.get("seed") is None
    return data | {"id": record_id} | ({"seed": seed} if has_no_seed else {})


def _own_fields(test: Record) -> dict[str, Any]:
    fields = test.fields.items()
    return {name: value for name, value in fields if value is not None and name not in OF_WHOLE}


def _score_from_elsewhere(section: Section, data: dict[str, Any]) -> float | None:
    """None where the score is null: it was withheld, or has not come."""
    if data.keys() != {"scaled"}:
        message = 'Is scored elsewhere, so it holds its score and nothing else: {"scaled": 4.5}.'
        raise RecordError(Fault("", message))
    if (scaled := data["scaled"]) is None:
        return None
    if problem := problem_of_score(section, scaled):
        raise RecordError(Fault("/scaled", problem))
    return float(scaled) + 0.0  # Adding zero turns -0 into 0.


def problem_of_score(section: Section, scaled: Any) -> str | None:
    """Why a section that is scored elsewhere cannot have this score."""
    (lowest, highest), step = section.ends, section.round_to
    if not isinstance(scaled, Real) or isinstance(scaled, bool) or scaled != scaled:
        return f"{quoted(scaled)} is not a number. Write one without quotes."
    if scaled < lowest or not scaled <= highest:
        problem = f"{quoted(scaled)} is off the scale of {quoted(section.name)}"
        return f"{problem}, which runs from {lowest:g} to {highest:g}. Correct it."
    scaled = float(scaled)
    if step and Decimal(repr(scaled)) % Decimal(repr(step)):
        return (
            f"{quoted(scaled)} is no score of {quoted(section.name)}. Use a multiple of {step:g}."
        )
    if decimals_of(scaled) > MOST_DECIMALS:
        return f"{quoted(scaled)} has too many decimals. Give it as it is reported."
    return None
