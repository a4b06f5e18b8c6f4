"""A tool's arguments: their JSON Schema, taken from its signature, and the check of a call against that."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from atlaso.errors import BadInput

Schema = dict[str, Any]
_NAMES = {str: "string", int: "integer", list: "array"}
JSON_TEXT = "JSON, as text."  # the description of such an argument


def schema_of(tool: Callable[..., str]) -> Schema:
    """A dictionary in `Annotated` adds its keywords. The first parameter is the call, and is left out."""
    _, *parameters = inspect.signature(tool).parameters.values()
    properties = {p.name: _schema(p.annotation) for p in parameters}
    for parameter in parameters:
        if isinstance(parameter.default, int):
            properties[parameter.name]["default"] = parameter.default
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return {"type": "object", "properties": properties, "required": required}


def checked(given: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Null counts as left out, and an unknown argument is ignored: some hosts add their own."""
    known = {name: value for name, value in given.items() if name in schema["properties"] and value is not None}
    if missing := [name for name in schema["required"] if name not in known]:
        raise BadInput(f"{missing[0]} is required")
    return {name: _value(name, value, schema["properties"][name]) for name, value in known.items()}


def _schema(annotation: Any) -> Schema:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _schema(inner[0]) | {key: value for extra in inner[1:] for key, value in extra.items()}
    if origin in (Union, UnionType):  # X | None
        return _schema(inner[0])
    if origin is Literal:
        return {"type": "string", "enum": list(inner)}
    return {"type": "array", "items": _schema(inner[0])} if origin is list else {"type": _NAMES[annotation]}


def _value(name: str, value: Any, schema: Schema) -> Any:
    if isinstance(value, str) and schema["type"] != "string":  # models often quote a number or a list
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict) and schema.get("description") == JSON_TEXT:  # and as often leave the quotes out
        value = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if _NAMES.get(type(value)) != schema["type"]:
        raise BadInput(f"{name} must be of type {schema['type']}")
    if "enum" in schema and (value := value.strip().lower()) not in schema["enum"]:
        raise BadInput(f"{name} must be one of {', '.join(schema['enum'])}")
    if isinstance(value, int) and not schema["minimum"] <= value <= schema["maximum"]:
        raise BadInput(f"{name} must be from {schema['minimum']} to {schema['maximum']}")
    if not isinstance(value, list):
        return value
    if not (least := schema.get("minItems", 0)) <= len(value) <= schema["maxItems"]:
        raise BadInput(f"{name} must have from {least} to {schema['maxItems']} entries")
    return [_value(f"each of {name}", entry, schema["items"]) for entry in value]
