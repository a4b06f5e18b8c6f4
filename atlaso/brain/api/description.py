"""The OpenAPI description, made from the routes and their request models."""

from inspect import getdoc
from typing import Any

from starlette.requests import Request

from atlaso import __version__
from atlaso.brain.accounts.routes import FormRoute
from atlaso.brain.worker_route import JsonRoute, Router

Schema = dict[str, Any]

_MODELS = "#/components/schemas/"
_TEXT = {"type": "string"}
_REFUSAL = {"type": "object", "properties": {"error": _TEXT, "message": _TEXT}, "required": ["error", "message"]}

router = Router(JsonRoute)


@router.get("/openapi.json")
def describe(request: Request) -> Schema:
    paths: dict[str, Schema] = {}
    models: dict[str, Schema] = {"RefusalBody": _REFUSAL}
    for route in request.app.routes:
        if isinstance(route, JsonRoute | FormRoute) and route.handler is not describe:
            (method,) = route.methods - {"HEAD"}
            paths.setdefault(route.path, {})[method.lower()] = _operation(route, models)
    return {
        "openapi": "3.1.0",
        "info": {"title": "atlaso", "version": __version__},
        "paths": paths,
        "components": {"schemas": models, "securitySchemes": {"HTTPBearer": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: JsonRoute | FormRoute, models: dict[str, Schema]) -> Schema:
    """Adds to `models` those that it refers to."""
    parameters = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in route.param_convertors]
    operation: Schema = {
        "operationId": route.name,
        "description": getdoc(route.handler),
        "parameters": parameters,
        "security": [{"HTTPBearer": []}] if route.path.startswith("/v1/") else [],
        "responses": {
            "200": {"description": "Done", **_as_json({"type": "object"})},
            "4XX": {"description": "Refused, with the cause", **_as_json({"$ref": f"{_MODELS}RefusalBody"})},
        },
    }
    if isinstance(route, FormRoute):
        form = {"type": "object", "properties": dict.fromkeys(route.fields, _TEXT)}
        operation["requestBody"] = {"content": {"application/x-www-form-urlencoded": {"schema": form}}}
    elif route.shape:
        model = route.shape.model_json_schema(ref_template=_MODELS + "{model}")
        models |= model.pop("$defs", {})
        if "GET" in route.methods:
            parameters += [
                {"name": name, "in": "query", "required": name in model.get("required", ()), "schema": field}
                for name, field in model["properties"].items()
            ]
        else:
            models[model["title"]] = model
            operation["requestBody"] = {"required": True, **_as_json({"$ref": _MODELS + model["title"]})}
    return {key: value for key, value in operation.items() if value}


def _as_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
