"""program.toml: its keys, their types and their defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from marshmallow import ValidationError, fields, validate

from scoring_service.errors import Fault, flatten, quoted
from scoring_service.schemas import Schema, Text, key_place, one_of, read_toml, required

MLE = "mle"
EQUATED = "equated_number_correct"
WLE, MAP, EAP, EAP_SUM, FORMULA = "wle", "map", "eap", "eap_sum", "equated_formula"
METHODS = (EQUATED, MLE, WLE, MAP, EAP, EAP_SUM, FORMULA)
EQUATINGS = (EQUATED, FORMULA)
UNFINISHED = ("refused", "wrong_on_easiest", "wrong_on_average", "as_answered", "lowest_score")
WEIGHTED_DEVIATIONS = "weighted_deviations"
LONGEST_TEST = 2000
WIDEST_THETA = 50

Rules = dict[str, Any]


class Number(fields.Float):
    """A TOML number, never text or a truth value, within limits that keep sums finite."""

    def __init__(self, low: float = -1e9, high: float = 1e9, **options: Any) -> None:
        error = "{input:g} is out of range. Use a number from {min:g} to {max:g}."
        super().__init__(validate=validate.Range(low, high, error=error), **options)

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> float:
        if type(value) not in (int, float) or value != value:
            raise ValidationError(f"{quoted(value)} is not a number. Write one without quotes.")
        return float(min(max(value, -1e300), 1e300))  # A whole number can be past any float.


class Count(fields.Integer):
    def __init__(self, low: int, high: int, **options: Any) -> None:
        error = "{input} is out of range. Use a whole number from {min} to {max}."
        super().__init__(strict=True, validate=validate.Range(low, high, error=error), **options)


class Switch(fields.Boolean):
    def __init__(self, **options: Any) -> None:
        messages: dict[str, Any] = {"invalid": "Must be true or false, without quotes."}
        super().__init__(truthy={True}, falsy={False}, error_messages=messages, **options)


class Interval(fields.Field[tuple[float, float]]):
    """[low, high] on the theta scale."""

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> tuple[float, float]:
        if not isinstance(value, list) or len(value) != 2:
            raise ValidationError("Must be two numbers. Write it as [-6, 6].")
        low, high = (Number(-WIDEST_THETA, WIDEST_THETA).deserialize(end) or 0.0 for end in value)
        if high - low < 0.5:
            raise ValidationError("Is reversed or too narrow. Write the lower end first.")
        return low, high


class Length(fields.Field[tuple[int, int]]):
    """A number of items, or [least, most]."""

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> tuple[int, int]:
        ends = value if isinstance(value, list) and len(value) == 2 else [value, value]
        whole = all(type(end) in (int, float) and end % 1 == 0 for end in ends)
        if not whole or not 1 <= ends[0] <= ends[1] <= LONGEST_TEST:
            raise ValidationError(
                f"{quoted(value)} is not a test length. "
                f"Use a whole number from 1 to {LONGEST_TEST}, or [least, most]."
            )
        return int(ends[0]), int(ends[1])


def section(schema: type[Schema]) -> fields.Nested:
    """A table that may be left out, which then takes its keys' defaults."""
    return fields.Nested(schema, load_default=lambda: schema().load({}))


def choice(default: str, *others: str) -> fields.String:
    return fields.String(load_default=default, validate=one_of(default, *others))


class PriorRules(Schema):
    mean = Number(-WIDEST_THETA, WIDEST_THETA, load_default=0.0)
    sd = Number(0.05, 20, load_default=1.0)
    points = Count(2, 2001)
    range = Interval()


class ScoringRules(Schema):
    method = choice(*METHODS)
    theta_bounds = Interval(load_default=(-6.0, 6.0))
    also = fields.List(fields.String(validate=one_of(*METHODS)), load_default=list)
    prior = section(PriorRules)
    omitted = choice("wrong", "ignored")
    not_reached = choice("wrong", "ignored")
    unfinished = choice(*UNFINISHED)
    extremes = choice("estimated", "scale_ends", "half_point")
    least_answered = Count(1, LONGEST_TEST)
    least_answered_where = fields.Dict(values=Count(1, LONGEST_TEST), load_default=dict)
    score_if_too_few = Number()
    se_items = choice("counted", "answered")
    se_at = choice("estimate", "limited_score")
    largest_se = Number(0.01)


class SubscoreRules(Schema):
    column = Text(100)
    overall = Switch(load_default=False)
    method = fields.String(validate=one_of(*METHODS))
    cut = Number()
    errors = Number(0, 10, load_default=1.5)


class CatRules(Schema):
    selection = choice(WEIGHTED_DEVIATIONS, "max_information")
    information_weight = Number(0.001, 100, load_default=0.1)
    start_theta = Number(-WIDEST_THETA, WIDEST_THETA)
    randomesque = Count(1, 50, load_default=1)
    max_exposure = Number(0.001, 1)
    exposure_thetas = fields.List(
        Number(-WIDEST_THETA, WIDEST_THETA), validate=validate.Length(2, 50), load_default=list
    )
    stop_at_se = Number(0.01, 10)
    stop_at_confidence = Number(0.5, 0.9999)


class ScaleRules(Schema):
    round_to = Number(1e-6, 1e6)
    slope = Number(1e-6)
    intercept = Number()
    lowest = Number()
    highest = Number()


class LevelRules(Schema):
    name = Text(80, **required('Name the level, as in name = "Pass".'))
    start = Number(data_key="from")
    description = Text(600)


class ReportRules(Schema):
    organization = Text(120)
    logo = Text(200)
    color = fields.String(
        validate=validate.Regexp(r"#[0-9a-fA-F]{6}\Z", error='Must be a color such as "#1f4e79".')
    )
    page_size = fields.String(validate=one_of("a4", "letter"))
    fonts = fields.List(Text(200))
    challenge = Text(1000)
    show_answers = Switch()
    show_subscores = Switch()
    link_days = Count(1, 36_500)
    wording = fields.Dict(values=Text(1000))


class ProgramRules(Schema):
    title = Text(200, **required('Name the test, as in title = "Verbal Reasoning".'))
    scaling_constant = Number(
        0.1, 10, **required("Enter the D that the calibration used, usually 1 or 1.7.")
    )
    length = Length(**required("Enter the number of items in a finished test, or [least, most]."))
    practice = Switch(load_default=False)
    scoring = section(ScoringRules)
    scale = section(ScaleRules)
    levels = fields.List(fields.Nested(LevelRules), load_default=list)
    subscores = section(SubscoreRules)
    cat = section(CatRules)
    report = section(ReportRules)


def read_rules(path: Path, faults: list[Fault]) -> tuple[Rules, Rules]:
    """The rules as they were declared, and those that are valid with the defaults added."""
    declared = read_toml(path)
    try:
        return declared, ProgramRules().load(declared)
    except ValidationError as error:
        faults += [Fault(key_place(path, *keys), said) for keys, said in flatten(error.messages)]
        valid = error.valid_data if isinstance(error.valid_data, dict) else {}
        return declared, {key: valid[key] for key in valid if key not in error.messages}
