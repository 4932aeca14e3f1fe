"""The marshmallow base that records, program rules and item models share."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import marshmallow
from marshmallow import ValidationError, fields

from scoring_service.errors import Fault, InputError, quoted, suggestion
from scoring_service.tabular import read_text

MOST_UNKNOWN = 20
LARGEST_TOML = 500_000
LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8}){0,5}\Z")
# tomllib's memory grows as the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(\.[ \t]*("(\\.|[^"\\\n])*+"|'[^'\n]*+'|[\w-]++)[ \t]*){100}""")


class Schema(marshmallow.Schema):
    """Refuses a key that it does not know, and suggests the nearest one that it does."""

    error_messages: ClassVar[dict[str, str]] = {  # type: ignore[misc]
        "unknown": "unknown",
        "type": "Must hold named fields: an object in JSON, a table in TOML.",
    }

    def handle_error(self, error: ValidationError, data: Any, **_: Any) -> None:
        messages = error.messages
        if not isinstance(messages, dict):
            return
        known = [field.data_key or name for name, field in self.declared_fields.items()]
        unknown = [key for key, said in messages.items() if said == ["unknown"]]
        for key in unknown[:MOST_UNKNOWN]:
            messages[key] = [f"{quoted(key)} is not known here. {suggestion(str(key), known)}"]
        for key in unknown[MOST_UNKNOWN:]:
            del messages[key]


class QuickSchema(Schema):
    """For a record, whose fields have no defaults or other names, and are read by the million.

    Where every field is sound, they are read directly, in a third of the time. Anything else is left
    to marshmallow, which says all that is wrong.
    """

    def load(self, data: Any, **options: Any) -> Any:
        readers = self.load_fields
        if type(data) is dict and self._required <= data.keys() <= readers.keys():
            with suppress(ValidationError):
                return {name: readers[name].deserialize(value) for name, value in data.items()}
        return super().load(data, **options)

    @cached_property
    def _required(self) -> set[str]:
        return {name for name, field in self.load_fields.items() if field.required}


class Quick(fields.Field[Any]):
    """For the fields of a record: marshmallow takes as long to run no validator as to read one."""

    def deserialize(
        self, value: Any, attr: str | None = None, data: Any = None, **options: Any
    ) -> Any:
        if value is marshmallow.missing or value is None or self.validators:
            return super().deserialize(value, attr, data, **options)
        return self._deserialize(value, attr, data)


class Text(Quick, fields.String):
    """Text of a bounded length that is not blank."""

    def __init__(self, longest: int, **options: Any) -> None:
        options.setdefault("metadata", {}).update(minLength=1, maxLength=longest)
        super().__init__(**options)
        self.longest = longest

    def _deserialize(
        self, value: Any, attr: str | None, data: Mapping[str, Any] | None, **_: Any
    ) -> str:
        if not isinstance(value, str):
            raise ValidationError(f"{quoted(value)} is not text. Put it in quotation marks.")
        if not value.strip():
            raise ValidationError("Is blank. Enter some text.")
        if len(value) > self.longest:
            raise ValidationError(f"Has {len(value)} characters. Use at most {self.longest}.")
        return value


class LanguageTag(fields.String):
    def __init__(self, **options: Any) -> None:
        error = "Is not a language tag. Use one such as es or pt-BR."
        super().__init__(validate=marshmallow.validate.Regexp(LANGUAGE_TAG, error=error), **options)


def required(remedy: str) -> dict[str, Any]:
    """Options for a field that must be given, with what to say where it is not."""
    message = f"Is missing. {remedy}"
    return {"required": True, "error_messages": {"required": message, "null": message}}


def one_of(*choices: str) -> marshmallow.validate.OneOf:
    return marshmallow.validate.OneOf(choices, error="Is not known. Use one of: {choices}.")


def read_toml(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > LARGEST_TOML:
        raise InputError(Fault(str(path), f"Is over {LARGEST_TOML // 1000} kB. Shorten it."))
    try:
        if _DEEP_KEY.search(text := read_text(path)):
            raise ValueError("a key has over 100 parts")
        repr(data := tomllib.loads(text))  # A number too long to write in a message fails here.
        return data
    except (ValueError, RecursionError) as error:
        raise InputError(Fault(str(path), f"Is not valid TOML: {error}.")) from error


def key_place(file: Path | str, *keys: str | int) -> str:
    """A key's place in a TOML file. Entries of a list count from 1."""
    names = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)
    return f"{file}, key {names.lstrip('.')}"
