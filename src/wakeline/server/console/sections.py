"""Turns page and form handlers into routes, with the access check, the transaction and the error page."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from wakeline.errors import BadRequest, Forbidden, Refusal, Unauthorized, describe_problems
from wakeline.i18n import msg
from wakeline.server.api import auth
from wakeline.server.api.services import Services
from wakeline.server.console.edit_forms import read_base_version
from wakeline.server.console.rendering import HEADERS, View, render, url
from wakeline.server.console.results import Redirect, Result, Saved, Secret
from wakeline.server.console.shell import read_shell
from wakeline.server.console.submissions import run_once, submission_id, write_once
from wakeline.store.paging import Paging
from wakeline.store.transaction import Reader
from wakeline.wire import json
from wakeline.workspace.bindings.views import BindingViews
from wakeline.workspace.board.versions import BaseVersion, EditConflict
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.names import fold

__all__ = ["Redirect", "Result", "Saved", "Secret"]

HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])
ChoiceT = TypeVar("ChoiceT", bound=str)

MAX_FILES = 10


class Fields(dict[str, str]):
    """The fields of a form or a query string. A field that was not sent reads as an empty string."""

    def __missing__(self, name: str) -> str:
        return ""

    def only(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if name in self}

    def filled(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if self[name].strip()}

    def choice(self, name: str, choices: Collection[ChoiceT]) -> ChoiceT | None:
        return next((choice for choice in choices if choice == fold(self[name])), None)

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self[name].splitlines() if line.strip()]


@dataclass(frozen=True)
class Visit:
    """One request to the console by a signed-in user."""

    request: Request
    app: Services
    caller: Caller
    bindings: BindingViews
    fields: Fields
    files: list[tuple[str, bytes]] = field(default_factory=list)

    @property
    def workspace_id(self) -> str:
        return self.caller.workspace_id

    @property
    def paging(self) -> Paging:
        return Paging(cursor=self.fields["cursor"] or None)

    @property
    def base_version(self) -> BaseVersion:
        return read_base_version(self.fields)

    @property
    def submission(self) -> str | None:
        """An id that stays the same when the browser sends this form again."""
        key = self.request.headers.get("idempotency-key")
        if not key or self.request.method != "POST":
            return None
        target = f"{self.request.url.path}?{self.request.url.query}"
        return submission_id(key, self.caller.id, target, self.fields, self.files)


class Section:
    """A group of routes with the same access rule. Handlers get path parameters as keyword arguments."""

    def __init__(self, *, admins_only: bool) -> None:
        self.router = APIRouter(include_in_schema=False)
        self._admins_only = admins_only

    def page(self, path: str) -> Callable[[HandlerT], HandlerT]:
        """Registers `handler(reader, visit)` for GET. The page and the shell are read from the same snapshot."""

        def read(reader: Reader, visit: Visit, handler: Callable[..., View | Redirect]) -> View | Redirect:
            view = handler(reader, visit, **visit.request.path_params)
            if isinstance(view, View):
                view.values["shell"] = read_shell(reader, visit.caller)
            return view

        return self._route("GET", path, lambda visit, handler: visit.app.store.read(read, visit, handler))

    def form(self, path: str) -> Callable[[HandlerT], HandlerT]:
        """Registers `handler(tx, visit)`, which runs in a write transaction, or `async handler(visit)`, for POST."""
        return self._route("POST", path, _run)

    def download(self, path: str) -> Callable[[HandlerT], HandlerT]:
        """Registers `async handler(visit)` for GET, without the shell."""
        return self._route("GET", path, _run)

    def _route(
        self, method: str, path: str, run: Callable[[Visit, Any], Awaitable[Result]]
    ) -> Callable[[HandlerT], HandlerT]:
        def add(handler: HandlerT) -> HandlerT:
            async def endpoint(request: Request) -> Response:
                caller = None
                try:
                    caller = await signed_in(request)
                    if self._admins_only and not caller.admin:
                        raise Forbidden("This is for admins; ask one of your workspace")
                    return await to_response(request, await run(await _visit(request, caller), handler))
                except ValidationError as error:
                    return await refusal_response(request, BadRequest(describe_problems(error.errors())), caller)
                except Refusal as refusal:
                    if caller is None and isinstance(refusal, Unauthorized):
                        return _to_sign_in(request)
                    return await refusal_response(request, refusal, caller)

            self.router.add_api_route(path, endpoint, methods=[method])
            return handler

        return add


async def signed_in(request: Request) -> Caller:
    caller = await auth.identify(request.app.state.services, request.method, dict(request.scope["headers"]))
    if caller.type != "user":
        raise Forbidden("The console is for people")
    return caller


async def read_form(request: Request) -> tuple[Fields, list[tuple[str, bytes]]]:
    fields, files = Fields(), []
    most = request.app.state.services.settings.max_body_bytes
    try:
        async with request.form(max_files=MAX_FILES, max_part_size=most) as form:
            for name, value in form.multi_items():
                if not isinstance(value, UploadFile):
                    fields[name] = json.storable(value).replace("\r\n", "\n")
                elif value.filename:
                    files.append((value.filename, await value.read()))
    except HTTPException as error:
        raise BadRequest(msg("The form cannot be read: {reason}", reason=error.detail)) from None
    return fields, files


async def to_response(request: Request, result: Result) -> Response:
    match result:
        case Response():
            return result
        case View():
            return await render(request, result)
        case Redirect():
            return redirect(request, result.url)
        case Secret():
            view = View("parts/secret", secret=result, public_url=request.app.state.services.public_url)
            response: Response = await render(request, view)
            response.headers["HX-Retarget"] = "#secret-content"
        case Saved():
            response = await render(request, View("parts/saved"))
            response.headers["HX-Retarget"] = "#toast"
        case None:
            response = Response(status_code=204)
    response.headers["HX-Trigger"] = "done"
    return response


def redirect(request: Request, target: str) -> Response:
    if "hx-request" in request.headers:
        return Response(status_code=204, headers=HEADERS | {"HX-Redirect": target})
    return RedirectResponse(target, 303, HEADERS)


async def refusal_response(request: Request, refusal: Refusal, caller: Caller | None = None) -> Response:
    if isinstance(refusal, EditConflict):
        view = View("parts/conflict", refusal=refusal)
    elif request.method != "GET":
        view = View("parts/refusal", refusal=refusal)
    elif caller and refusal.status < 500:
        view = View("refusal", refusal=refusal, shell=await request.app.state.services.store.read(read_shell, caller))
    else:
        view = View("entrance/refusal", refusal=refusal)
    return await render(request, view, refusal.status)


def _run(visit: Visit, handler: Callable[..., Any]) -> Awaitable[Result]:
    store, arguments = visit.app.store, visit.request.path_params
    if inspect.iscoroutinefunction(handler):
        return run_once(store, visit.workspace_id, visit.submission, partial(handler, visit, **arguments))
    return store.write(visit.workspace_id, write_once, visit.submission, lambda tx: handler(tx, visit, **arguments))


async def _visit(request: Request, caller: Caller) -> Visit:
    app = request.app.state.services
    bindings = await app.adapters.binding_views(caller.workspace_id)
    if request.method == "GET":
        return Visit(request, app, caller, bindings, Fields(request.query_params))
    return Visit(request, app, caller, bindings, *await read_form(request))


def _to_sign_in(request: Request) -> Response:
    wanted = request.scope["raw_path"].decode("latin-1") + (f"?{request.url.query}" if request.url.query else "")
    response = redirect(request, url("sign-in", next=wanted if request.method == "GET" and wanted != "/" else None))
    # This header tells session.js not to follow the redirect while the page has unsaved text.
    response.headers["Wakeline-Signed-Out"] = "true"
    return response
