"""The OpenAPI description, made from the routes, the schemas and the result classes."""

import dataclasses
import inspect
import re
import types
import typing
from http import HTTPStatus
from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin

from scoring_service import __version__
from scoring_service.audit.verdicts import Audit
from scoring_service.cat.next_item import NextItem
from scoring_service.records.schema import RecordSchema
from scoring_service.scoring import ConversionTable, ExaminationResult, Result, SectionTables
from scoring_service.trust.receipts import Verification
from scoring_service.web import wire
from scoring_service.web.examples import Examples, examples_of
from scoring_service.web.responses import JSON, PDF, PROBLEM, XLSX
from scoring_service.web.routes import ROUTES, Content, Route
from scoring_service.web.service import Service

ABOUT = """Scores completed adaptive tests, and lets candidates and auditors check the score.

Make a token with `scoring-service keys token --role scorer` (or `auditor`), and enter it
under **Authorize**. Errors are RFC 9457 problem documents. One of the type
`/docs#invalid-input` lists its faults in `errors`, each with a remedy and either a JSON
`pointer` into the body or a `source`, such as a row and column.

The examples are of `docs-example`, a synthetic program that every service has beside its own.
A token that is limited to some programs cannot send them."""
RETURNED = (
    *(Result, ExaminationResult, ConversionTable, SectionTables, Audit, NextItem),
    *(Verification, wire.Programs, wire.Health),
)
SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is missing, expired or not valid.",
    403: "The token has another role, or does not cover the program.",
    406: "No media type in Accept is offered.",
    413: "The body is too large.",
    422: "The input is not valid.",
}


@dataclasses.dataclass
class Problem:
    type: str
    title: str
    status: int
    detail: str
    errors: list[dict[str, str]] = dataclasses.field(default_factory=list)


def describe(service: Service) -> dict[str, Any]:
    spec = APISpec(
        "scoring-service",
        __version__,
        "3.1.0",
        [MarshmallowPlugin()],
        info={"description": ABOUT},
        servers=[{"url": service.root or "/"}],
    )
    spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    examples = examples_of(service)
    spec.components.schema("Record", {"examples": [examples.record]}, schema=RecordSchema)
    spec.components.schemas["Record"]["required"].append("program")
    spec.components.schemas["Record"]["properties"]["program"]["type"] = "string"
    # A test has its responses, and an examination its sections.
    spec.components.schemas["Record"]["anyOf"] = [
        {"required": [n]} for n in ("responses", "sections")
    ]
    for returned in (*RETURNED, Problem):
        _schema(returned, spec)
    for route in ROUTES:
        if route.gives is not None:
            path = re.sub("<(.*?)>", r"{\1}", route.path)
            spec.path(path, operations={route.method.lower(): _operation(route, examples)})
    description = spec.to_dict()
    operations = (
        operation for path in description["paths"].values() for operation in path.values()
    )
    for parameter in (named for operation in operations for named in operation["parameters"]):
        if parameter["name"] in examples.parameters:
            parameter["example"] = examples.parameters[parameter["name"]]
    return description


def _operation(route: Route, examples: Examples) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.view) or "").partition("\n\n")
    refusals = [
        *([401, 403] if route.roles else []),
        *([400, 406, 413, 422] if route.takes and route.roles else []),
    ]
    responses = {200: {"description": summary, "content": _content(route.gives or {})}}
    for status in refusals:
        responses[status] = {
            "description": REFUSALS[status],
            "content": _content({PROBLEM: "Problem"}),
        }
    for status, content in route.otherwise.items():
        responses[status] = {
            "description": HTTPStatus(status).phrase + ".",
            "content": _content(content),
        }
    operation = {
        "operationId": route.view.__name__,
        "tags": [" or ".join(route.roles) or "anyone"],
        "summary": summary,
        "description": " ".join(description.split()),
        "security": [{"token": []}] if route.roles else [],
        "responses": responses,
        "parameters": [
            {"in": "path", "name": name, "required": True, "schema": {"type": "string"}}
            for name in re.findall("<(.*?)>", route.path)
        ]
        + ([{"in": "query", "schema": route.query}] if route.query else []),
    }
    if route.takes:
        body = _content(route.takes)
        for media_type, example in examples.bodies.get(route.path, {}).items():
            body[media_type]["example"] = example
        operation["requestBody"] = {"required": True, "content": body}
    return operation


def _content(content: Content) -> dict[str, Any]:
    file = {"type": "string", "format": "binary"}
    plain = {JSON: {"type": "object"}, PDF: file, XLSX: file}
    return {
        media_type: {"schema": schema or dict(plain.get(media_type, {"type": "string"}))}
        for media_type, schema in content.items()
    }


def _schema(kind: Any, spec: APISpec) -> dict[str, Any]:
    """The JSON Schema of a type annotation. A dataclass becomes a named component."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [_schema(part, spec) for part in parts]}
    if origin in (list, tuple):
        return {"type": "array", "items": _schema(parts[0], spec)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(parts[1], spec)}
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        return {"type": SIMPLE[kind]} if kind in SIMPLE else {}
    if kind.__name__ not in spec.components.schemas:
        fields, absent = dataclasses.fields(kind), dataclasses.MISSING
        component = {
            "type": "object",
            "properties": {field.name: _schema(field.type, spec) for field in fields},
            "required": [f.name for f in fields if f.default is f.default_factory is absent],
        }
        if kind.__doc__ and not kind.__doc__.startswith(f"{kind.__name__}("):
            component["description"] = kind.__doc__
        spec.components.schema(kind.__name__, component)
    return {"$ref": f"#/components/schemas/{kind.__name__}"}
