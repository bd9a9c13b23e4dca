"""The OpenAPI document. FastAPI describes the requests, and the answers are described from the routes' own types."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec
from fastapi import APIRouter
from fastapi.routing import APIRoute
from pydantic import BaseModel

from wakeline.server.api.direct import Answer, DirectRoute
from wakeline.server.api.envelope import Failure, Ok
from wakeline.workspace.bindings.rules import Rules
from wakeline.workspace.board.views import ITEM_VIEWS

Schema = dict[str, Any]

_JSON = "application/json"
_REFERENCE = "#/components/schemas/{}"
_FAILURES = {"4XX": "Refused; the message names the cause", "5XX": "The server failed, or cannot serve the request now"}


def operation_id(route: APIRoute) -> str:
    """Generated clients use these names, so renaming a route's function changes the public API."""
    return f"turn_{route.name}" if route.path.startswith("/api/v1/turn/") else route.name


def complete(document: Schema, routers: Sequence[APIRouter], direct: Sequence[DirectRoute]) -> Schema:
    """Adds the direct routes and every operation's answers to the document that FastAPI made."""
    schemas = _Schemas(document["components"]["schemas"])
    for route in _documented(routers):
        for method in route.methods or ():
            responses = document["paths"][route.path_format][method.lower()]["responses"]
            responses.pop("422", None)
            result = get_type_hints(route.endpoint).get("return")
            if isinstance(result, type) and issubclass(result, Ok):
                responses["200"]["content"] |= _success(schemas.of(result.shape))["content"]
            responses |= _failures(_JSON, schemas.of(Failure))
    for direct_route in direct:
        if direct_route.documented:
            operations = document["paths"].setdefault(direct_route.path, {})
            operations[direct_route.method.lower()] = _describe_direct(direct_route, schemas)
    schemas.resolve()
    _add_implied_fields(schemas)
    return document


def _documented(routers: Sequence[APIRouter]) -> Iterator[APIRoute]:
    return (it for router in routers for it in router.routes if isinstance(it, APIRoute) and it.include_in_schema)


def _describe_direct(route: DirectRoute, schemas: "_Schemas") -> Schema:
    parameters = [{"name": name, "in": "path", "required": True} for name in route.pattern.groupindex]
    parameters += [{"name": name, "in": "query", "required": False} for name in route.query]
    responses = _other_answers(route.answers, schemas) or {"200": _success(schemas.of(route.result))}
    failures = _failures(_JSON, schemas.of(Failure)) if route.enveloped else _failures("text/plain", schemas.of(str))
    operation: Schema = {
        "operationId": route.endpoint.__name__,
        "description": route.endpoint.__doc__ or "",
        "parameters": [parameter | {"schema": {"type": "string"}} for parameter in parameters],
        "responses": dict(sorted((failures | responses).items())),
        "security": [{"HTTPBearer": []}] if route.path.startswith(("/api/", "/metrics")) else [],
    }
    if route.body:
        operation["requestBody"] = {"required": True, "content": {_JSON: {"schema": schemas.of(route.body)}}}
    return operation


def _other_answers(answers: Sequence[Answer], schemas: "_Schemas") -> Schema:
    responses: Schema = {}
    for answer in answers:
        description = _FAILURES.get(answer.status) or HTTPStatus(int(answer.status)).phrase
        response = responses.setdefault(answer.status, {"description": description})
        if answer.media_type:
            response.setdefault("content", {})[answer.media_type] = {"schema": schemas.of(answer.shape)}
    return responses


def _success(data: Schema) -> Schema:
    fields = {"success": {"type": "boolean", "const": True}, "data": data}
    envelope = {"type": "object", "properties": fields, "required": list(fields)}
    return {"description": "Success", "content": {_JSON: {"schema": envelope}}}


def _failures(media_type: str, schema: Schema) -> Schema:
    return {
        status: {"description": description, "content": {media_type: {"schema": schema}}}
        for status, description in _FAILURES.items()
    }


class _Schemas:
    """Collects types and describes them all at once, so that msgspec gives each component one name."""

    def __init__(self, components: Schema) -> None:
        # FastAPI's own refusal, which this server never sends.
        for unused in ("HTTPValidationError", "ValidationError"):
            components.pop(unused, None)
        self.components = components
        self._pending: list[tuple[Any, Schema]] = []

    def of(self, shape: Any) -> Schema:
        """A schema that stays empty until `resolve` fills it in."""
        if get_origin(shape) in (Union, UnionType):
            # msgspec refuses a union of several object types, because it could not decode one.
            return {"anyOf": [self.of(member) for member in get_args(shape)]}
        schema: Schema = {}
        self._pending.append((shape, schema))
        return schema

    def resolve(self) -> None:
        shapes = [*(shape for shape, _ in self._pending), *ITEM_VIEWS.values()]
        described, components = msgspec.json.schema_components(
            shapes, ref_template=_REFERENCE.format("{name}"), schema_hook=self.of_model
        )
        if clashes := components.keys() & self.components.keys():
            raise TypeError(f"A request and an answer have types of the same name: {', '.join(sorted(clashes))}")
        self.components |= components
        for (_, schema), description in zip(self._pending, described, strict=False):
            schema |= description

    def of_model(self, model: type[BaseModel]) -> Schema:
        schema = model.model_json_schema(ref_template=_REFERENCE.format("{model}"), mode="serialization")
        for name, component in [*schema.pop("$defs", {}).items(), (model.__name__, schema)]:
            self.components.setdefault(name, component)
        return {"$ref": _REFERENCE.format(model.__name__)}


def _add_implied_fields(schemas: _Schemas) -> None:
    """States the two facts about answers that a Python type cannot."""
    components = schemas.components
    # A binding's rules are a pydantic model, whose fields are shown beside the binding's own.
    schemas.of_model(Rules)
    rules = components.pop("Rules")["properties"]
    components["BindingView"]["properties"] |= rules
    components["BindingView"]["required"] += rules
    # An `Entity` is always one of its subclasses, and `type` says which.
    components["Entity"] = {"oneOf": [{"$ref": _REFERENCE.format(view.__name__)} for view in ITEM_VIEWS.values()]}
    for kind, view in ITEM_VIEWS.items():
        components[view.__name__]["properties"]["type"] = {"type": "string", "const": kind}
