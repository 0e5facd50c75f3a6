"""The parts of the OpenAPI description that FastAPI cannot infer.

Routes read their bodies themselves, because FastAPI would read a declared body before it checks the token.
"""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from learnmart.data.schema import Record
from learnmart.market.problem import Problem
from learnmart.market.protocol import TokenRequest
from learnmart.specs.specification import Specification

PREFIX = "/api/v1"
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is refused."},
    "5XX": {"model": Problem, "description": "The server's database or storage failed."},
}

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}


def json_body(record: type[Record]) -> dict[str, Any]:
    return _body("application/json", {"$ref": _REFERENCE.format(model=record.__name__)})


def files_body(**descriptions: str) -> dict[str, Any]:
    """A multipart form of files. All are required but `parts`, which may come any number of times."""
    fields = {
        name: {"description": text, **({"type": "array", "items": _FILE} if name == "parts" else _FILE)}
        for name, text in descriptions.items()
    }
    required = [name for name in fields if name != "parts"]
    return _body("multipart/form-data", {"type": "object", "properties": fields, "required": required})


def describe_bodies(app: FastAPI) -> None:
    """Add the schemas that `json_body` refers to."""
    inferred = app.openapi

    def openapi() -> dict[str, Any]:
        records = [(record, "validation") for record in (Specification, TokenRequest)]
        _, schemas = models_json_schema(records, ref_template=_REFERENCE)  # type: ignore[arg-type]
        description = inferred()
        description["components"]["schemas"] = schemas["$defs"] | description["components"]["schemas"]
        return description

    app.openapi = openapi  # type: ignore[method-assign]


def _body(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}
