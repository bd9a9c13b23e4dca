"""`/api/v1/turn`: the REST routes of the turn tools, built from their declarations in `pipeline/tools`."""

from inspect import Parameter, Signature
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Body, Path, Query, Request, Response
from pydantic import BaseModel, create_model

from wakeline.pipeline.tools.attachments import OpenedFile
from wakeline.pipeline.tools.catalogue import all_tools, describe_tools, find_tool
from wakeline.pipeline.tools.declaration import TurnTool
from wakeline.pipeline.tools.messages import Posted, send_bytes
from wakeline.server.api.dependencies import App, InTurn
from wakeline.server.api.downloads import download
from wakeline.server.api.envelope import Ok, ok
from wakeline.wire.turn import ToolDescription

router = APIRouter(prefix="/api/v1/turn", tags=["turn"])

_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class ToolList(TypedDict):
    tools: list[ToolDescription]


@router.get("/tools")
async def list_tools(_caller: InTurn) -> Ok[ToolList]:
    """Every turn tool, with the JSON Schema of its arguments."""
    return ok({"tools": describe_tools()})


@router.post("/tools/{name}", responses={200: _BYTES})
async def call_tool(
    app: App, caller: InTurn, name: str, arguments: Annotated[dict[str, Any] | None, Body()] = None
) -> Ok[dict[str, Any]]:
    """Calls any turn tool by name. A tool that returns a file answers with its bytes, without an envelope."""
    tool = find_tool(name)
    return _respond(await tool.run(app, caller, tool.parse(arguments or {})))  # type: ignore[return-value]


@router.post("/files", openapi_extra={"requestBody": {"required": True, **_BYTES}})
async def send_file(
    app: App, caller: InTurn, request: Request, name: Annotated[str, Query(min_length=1)], comment: str | None = None
) -> Ok[Posted]:
    """Sends a file whose bytes are the body. Unlike a tool's JSON arguments, it may be as large as an attachment."""
    return ok(await app.store.write(caller.workspace_id, send_bytes, caller, name, await request.body(), comment))


def _respond(result: object) -> Response:
    return download(result) if isinstance(result, OpenedFile) else ok(result)


def _add_route(tool: TurnTool, route: str) -> None:
    method, target = route.split()
    path, _, query = target.partition("?")

    async def endpoint(_app: App, _caller: InTurn, _body: BaseModel | None = None, **in_url: Any) -> Response:
        arguments = _body if isinstance(_body, tool.arguments) else tool.parse(dict(_body or {}) | in_url)
        return _respond(await tool.run(_app, _caller, arguments))

    # FastAPI validates a request, and documents it, from the endpoint's signature.
    parameters = [_parameter("_app", App), _parameter("_caller", InTurn)]
    in_body: dict[str, Any] = {}
    for name, field in tool.arguments.model_fields.items():
        declared = (field.annotation, *field.metadata)
        if f"{{{name}}}" in path:
            parameters.append(_parameter(name, Annotated[*declared, Path(description=field.description)]))
        elif method in ("GET", "DELETE") or name in query.split("&"):
            default = Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
            parameters.append(_parameter(name, Annotated[*declared, Query(description=field.description)], default))
        else:
            in_body[name] = (field.annotation, field)
    if in_body:
        body = tool.arguments
        if len(in_body) < len(body.model_fields):
            body = create_model(f"{body.__name__}Body", __config__=body.model_config, **in_body)
        parameters.append(_parameter("_body", body))

    is_file = tool.result is OpenedFile
    answer = Response if is_file else Ok.__class_getitem__(tool.result)
    endpoint.__annotations__["return"] = answer
    endpoint.__signature__ = Signature(parameters, return_annotation=answer)  # type: ignore[attr-defined]
    options: dict[str, Any] = {"response_class": Response, "responses": {200: _BYTES}} if is_file else {}
    router.add_api_route(path, endpoint, methods=[method], name=tool.name, description=tool.description, **options)


def _parameter(name: str, annotation: object, default: object = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


for _tool in all_tools().values():
    if _tool.route:
        _add_route(_tool, _tool.route)
