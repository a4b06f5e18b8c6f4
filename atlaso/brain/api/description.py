"""The OpenAPI description, made when it is first asked for."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Security
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, create_model

from atlaso import __version__
from atlaso.brain.api.routing import ApiRoute


class RefusalBody(BaseModel):
    error: str
    message: str


router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
def describe(request: Request) -> Any:
    app = request.app
    if not app.openapi_schema:
        routes = [_described(route) for route in app.routes if route.include_in_schema]
        app.openapi_schema = get_openapi(title="atlaso", version=__version__, routes=routes)
    return app.openapi_schema


def _described(route: APIRoute) -> APIRoute:
    return APIRoute(
        route.path,
        _as_fastapi_reads_it(route) if isinstance(route, ApiRoute) else route.endpoint,
        methods=set(route.methods or ()) - {"HEAD"},
        name=route.name,
        operation_id=route.name,
        response_model=dict[str, Any],
        dependencies=[Security(HTTPBearer())] if route.path.startswith("/v1/") else [],
        responses={"4XX": {"model": RefusalBody, "description": "Refused, with the cause"}},
        openapi_extra=route.openapi_extra,
    )


def _as_fastapi_reads_it(route: ApiRoute) -> Callable[..., Any]:
    shapes: dict[str, Any] = dict.fromkeys(route.param_convertors, str)
    if route.shape:
        shapes["asked"] = Annotated[_built(route.shape), Query() if "GET" in route.methods else Body()]

    def endpoint() -> None: ...

    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, annotation=shape) for name, shape in shapes.items()]
    vars(endpoint)["__signature__"], endpoint.__doc__ = Signature(parameters), route.handler.__doc__
    return endpoint


@cache
def _built(shape: type[BaseModel]) -> type[BaseModel]:
    """FastAPI warns of a model whose building is deferred."""
    return create_model(shape.__name__, __base__=shape, __cls_kwargs__={"defer_build": False})
