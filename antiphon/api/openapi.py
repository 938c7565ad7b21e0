"""The OpenAPI document: FastAPI's, plus the bodies, credentials and errors that it cannot see."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter
from fastapi.dependencies.models import Dependant
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from antiphon.api.rest.inputs import JsonBody, ProjectKey, operator
from antiphon.control.settings import ApiSettings
from antiphon.control.shapes import Failure, schema_generator

_REFERENCE = "#/components/schemas/{model}"
_CREDENTIALS = {
    "projectKey": {"type": "http", "scheme": "bearer", "description": "A project's API key"},
    "operatorKey": {"type": "http", "scheme": "bearer", "description": "ANTIPHON_ADMIN_KEY"},
}


def describe(routers: Sequence[APIRouter], settings: ApiSettings) -> dict[str, Any]:
    routes = [
        r for router in routers for r in router.routes if isinstance(r, APIRoute) and r.include_in_schema
    ]
    document = get_openapi(
        title="Antiphon", version=version("antiphon"), routes=routes, servers=[{"url": settings.url}]
    )
    shapes: set[type[BaseModel]] = {Failure}
    for route in routes:
        for method in route.methods or ():
            operation = document["paths"][route.path_format][method.lower()]
            operation["operationId"] = route.name
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {"description": "Refused", **_json(Failure)}
            operation["responses"]["5XX"] = {"description": "Unavailable", **_json(Failure)}
            for need in _needs(route.dependant):
                if isinstance(need, JsonBody):
                    operation["requestBody"] = {"required": need.required, **_json(need.shape)}
                    shapes.add(need.shape)
                elif isinstance(need, ProjectKey):
                    operation["security"] = [{"projectKey": [need.scope] if need.scope else []}]
                elif need is operator:
                    operation["security"] = [{"operatorKey": []}]

    _, definitions = models_json_schema(
        [(shape, "validation") for shape in shapes],
        ref_template=_REFERENCE,
        schema_generator=schema_generator(settings.limits),
    )
    replies = {n: s for n, s in document["components"]["schemas"].items() if "ValidationError" not in n}
    document["components"] = {"schemas": replies | definitions["$defs"], "securitySchemes": _CREDENTIALS}
    return document


def _needs(dependant: Dependant) -> Iterator[object]:
    for dependency in dependant.dependencies:
        yield dependency.call
        yield from _needs(dependency)


def _json(shape: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(model=shape.__name__)}}}}
