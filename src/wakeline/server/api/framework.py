"""The FastAPI application behind the direct routes, and how it reports errors."""

from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from wakeline.errors import BadRequest, Refusal, describe_problems
from wakeline.i18n import msg
from wakeline.server.api.direct import DirectRoute
from wakeline.server.api.envelope import INTERNAL_ERROR, failure_body, refused
from wakeline.server.api.openapi import complete, operation_id
from wakeline.server.api.services import Services


def build_framework(services: Services, routers: Sequence[APIRouter], direct: Sequence[DirectRoute]) -> FastAPI:
    app = FastAPI(
        title="Wakeline",
        version=version("wakeline"),
        openapi_url="/api/openapi.json",
        generate_unique_id_function=operation_id,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Any content type is safe to accept, because the CSRF guard checks the origin.
        strict_content_type=False,
        exception_handlers={Refusal: _refusal, RequestValidationError: _invalid, HTTPException: _http_error},
    )
    app.add_exception_handler(Exception, _internal_error)
    app.state.services = services
    for router in routers:
        app.include_router(router)
    # The document is built by the first request for it, and FastAPI keeps it in `openapi_schema`.
    generate = app.openapi
    app.openapi = lambda: app.openapi_schema or complete(generate(), routers, direct)  # type: ignore[method-assign]
    return app


async def _refusal(_request: Request, refusal: Refusal) -> Response:
    return refused(refusal)


async def _invalid(_request: Request, error: RequestValidationError) -> Response:
    problems = [{**problem, "loc": problem["loc"][1:] or problem["loc"]} for problem in error.errors()]
    if problems[0]["type"] == "json_invalid":
        return refused(BadRequest(msg("The body is not valid JSON: {problems}", problems=problems[0]["ctx"]["error"])))
    return refused(BadRequest(describe_problems(problems)))


async def _http_error(_request: Request, error: HTTPException) -> Response:
    # FastAPI wraps every error from reading a body in an HTTPException.
    if isinstance(error.__cause__, Refusal):
        return refused(error.__cause__)
    if isinstance(error.__cause__, RecursionError):
        return refused(BadRequest("The body is nested too deeply"))
    if isinstance(error.__cause__, UnicodeDecodeError):
        return refused(BadRequest("The body is not valid JSON: it must be UTF-8"))
    body = failure_body(HTTPStatus(error.status_code).name, error.detail)
    return Response(body, error.status_code, error.headers, "application/json")


async def _internal_error(_request: object, _error: Exception) -> Response:
    return Response(INTERNAL_ERROR, 500, media_type="application/json")
