"""The shape of a record. What needs its program is checked in `responses`."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from marshmallow import ValidationError, fields, validate

from scoring_service.errors import quoted
from scoring_service.schemas import Quick, QuickSchema, Schema, Text, one_of, required

STATUSES = ("answered", "omitted", "not_reached", "pretest", "voided")
MOST_RESPONSES = 5000
MOST_EXCLUDED = 5000
LARGEST_SEED = 2**63 - 1
DEEPEST_META = 32
LONGEST_ID = 128
LONGEST_NAME = 200
LONGEST_LANGUAGE = 60
LONGEST_ANSWER = 1000
MOST_SECONDS = 10**7  # on one item


class Identifier(Text):
    """Text. A whole number is taken as its digits."""

    def __init__(self, **options: Any) -> None:
        super().__init__(LONGEST_ID, **options)

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> str:
        return super()._deserialize(str(value) if type(value) is int else value, attr, data)


class Day(Quick, fields.String):
    """A date, kept in its one ISO spelling."""

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> str:
        try:
            return (value if type(value) is date else date.fromisoformat(value)).isoformat()
        except (TypeError, ValueError):
            message = f"{quoted(value)} is not a date. Write it as 2026-11-03."
            raise ValidationError(message) from None


class Seed(Quick, fields.Integer):
    def __init__(self, **options: Any) -> None:
        options.setdefault("metadata", {}).update(minimum=0, maximum=LARGEST_SEED)
        super().__init__(allow_none=True, **options)

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> int:
        if type(value) is not int or not 0 <= value <= LARGEST_SEED:
            raise ValidationError(f"{quoted(value)} is no seed. Use a whole number below 2^63.")
        return value


class Meta(Quick, fields.Dict):
    """A JSON object that is returned as it came."""

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValidationError('Must be an object, as in {"site": "north"}.')
        self._check(value, DEEPEST_META)
        return value

    def _check(self, value: Any, depth_left: int) -> None:
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            value = list(value.values())
        if isinstance(value, list):
            if not depth_left:
                raise ValidationError(f"Is nested too deeply. Keep within {DEEPEST_META} levels.")
            for inner in value:
                self._check(inner, depth_left - 1)
        elif isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise ValidationError(f"{quoted(value)} has too many digits to keep. Give it as text.")
        elif not (
            value is None
            or isinstance(value, str | int)
            or (isinstance(value, float) and math.isfinite(value))
        ):
            raise ValidationError(f"{quoted(value)} has no JSON form. Give it as text.")


class ResponseSchema(Schema):
    """One item as the candidate met it. An answered item has a score or an answer."""

    item = Identifier(required=True, metadata={"description": "The item's id in pool.csv."})
    score = fields.Integer(
        allow_none=True, metadata={"minimum": 0, "description": "From 0 to the item's maximum."}
    )
    answer = Text(
        LONGEST_ANSWER, allow_none=True, metadata={"description": "Scored against the item's key."}
    )
    seed = Seed(metadata={"description": "Which instance, where the item is a model."})
    status = fields.String(allow_none=True, load_default="answered", validate=one_of(*STATUSES))
    seconds = fields.Float(
        allow_none=True,
        metadata={"minimum": 0, "maximum": MOST_SECONDS, "description": "Spent on the item."},
    )


class Responses(Quick, fields.List[Any]):
    """Described by ResponseSchema, and checked against the pool in one later pass."""

    def __init__(self, **options: Any) -> None:
        super().__init__(fields.Nested(ResponseSchema), **options)

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> list[Any]:
        if not isinstance(value, list | tuple):
            raise ValidationError('Must be a list, as in [{"item": "V012", "score": 1}].')
        if len(value) > MOST_RESPONSES:
            raise ValidationError(f"Has {len(value):,} entries. Send at most {MOST_RESPONSES:,}.")
        return list(value)


class ItemIds(Quick, fields.List[Any]):
    """A set of ids, kept in order and each once. An empty one is the same as none."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Identifier(), **options)

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> Any:
        if not isinstance(value, list | tuple):
            raise ValidationError('Must be a list of ids, as in ["V012", "V240"].')
        if len(value) > MOST_EXCLUDED:
            raise ValidationError(f"Has {len(value):,} entries. Send at most {MOST_EXCLUDED:,}.")
        return sorted(set(super()._deserialize(value, attr, data))) or None


class CandidateSchema(QuickSchema):
    id = Identifier(allow_none=True)
    name = Text(LONGEST_NAME, allow_none=True)


class Sections(Quick, fields.Dict):
    """Each is checked against its examination in a later pass."""

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValidationError('Must be an object, as in {"verbal": {"responses": []}}.')
        return value


class RecordSchema(QuickSchema):
    """One candidate's test. That of an examination has `sections` in place of `responses`."""

    program = Identifier(allow_none=True, metadata={"description": "An id from /v1/programs."})
    id = Identifier(**required("Give each record an id."))
    taken_on = Day(allow_none=True, metadata={"format": "date"})
    candidate = fields.Nested(CandidateSchema, allow_none=True)
    responses = Responses(
        allow_none=True,
        metadata={"maxItems": MOST_RESPONSES, "description": "In the order given."},
    )
    sections = Sections(
        allow_none=True,
        metadata={
            "description": "By name. Each has its `responses`, `seed` and the like or, if it is "
            "scored elsewhere, `scaled`."
        },
    )
    seed = Seed(metadata={"description": "Decides every random draw of the adaptive engine."})
    digest = fields.String(
        allow_none=True,
        validate=validate.Regexp(  # The API's description has this pattern, in JavaScript's dialect.
            r"^sha256:[0-9a-f]{64}(?![\s\S])",
            error="Is not a digest. Copy the whole of one from next-item.",
        ),
        metadata={"description": "The version of the program that the test began under."},
    )
    ended = fields.String(
        allow_none=True,
        validate=one_of("time"),
        metadata={"description": "For a test that the clock stopped."},
    )
    exclude = ItemIds(  # type: ignore[assignment]  # marshmallow keeps fields apart from its options.
        allow_none=True,
        metadata={
            "maxItems": MOST_EXCLUDED,
            "description": "Items that the engine must not give, such as an earlier attempt's.",
        },
    )
    language = Text(
        LONGEST_LANGUAGE,
        allow_none=True,
        metadata={"description": "Of the report: a tag such as es, or a name."},
    )
    meta = Meta(allow_none=True, metadata={"description": "Returned as it came."})
