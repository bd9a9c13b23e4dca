"""The pages that need no session: sign-in, first set-up and invitations."""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from wakeline.common.clock import SECOND
from wakeline.errors import BadRequest, Refusal, Unauthorized
from wakeline.i18n import msg
from wakeline.server.api.auth import SESSION_COOKIE, require_same_origin
from wakeline.server.api.services import Services
from wakeline.server.console.rendering import View
from wakeline.server.console.sections import (
    Fields,
    Redirect,
    Result,
    read_form,
    redirect,
    refusal_response,
    signed_in,
    to_response,
)
from wakeline.server.sso.attempts import START_PATH
from wakeline.store.actors import SERVER, current_actor
from wakeline.workspace.identity import credentials, sign_in
from wakeline.workspace.identity.passwords import Throttle, hash_password
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.identity.workspaces import new_workspace_id, workspace_ids

router = APIRouter(include_in_schema=False)

Handler = Callable[[Request, Services, Fields], Awaitable[Result]]

# Browsers read `//host` and `/\host` as another site, and drop tabs and line ends before they do.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_MAX_FIELD_LENGTH = 4096


def set_cookie(request: Request, response: Response, name: str, value: str, lifetime: int) -> None:
    secure = request.app.state.services.public_url.startswith("https:")
    secure = secure or request.headers.get("x-forwarded-proto") == "https"
    response.set_cookie(name, value, lifetime // SECOND, secure=secure, httponly=True, samesite="lax")


def sso_url(app: Services, wanted: str) -> str | None:
    """It is on the public address, to which the provider sends the browser back and where its cookie must be."""
    return f"{app.public_url}{START_PATH}?{urlencode({'next': wanted})}" if app.settings.oidc_issuer else None


@contextmanager
def throttle_password_check(request: Request, account: str) -> Iterator[None]:
    """Limits wrong passwords. Wrap the password check in it: the attempt counts as failed if the block raises."""
    state, address = request.app.state, request.client.host if request.client else ""
    if not hasattr(state, "throttle"):
        state.throttle = Throttle(state.services.store.now)
    state.throttle.admit(account, address)
    yield
    state.throttle.forgive(account, address)


def public(method: str, path: str, router: APIRouter = router) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            app, fields = request.app.state.services, Fields(request.query_params)
            current_actor.set(SERVER)  # Whoever was signed in before is not the one who acts here.
            try:
                if method == "POST":
                    require_same_origin(app, dict(request.scope["headers"]))
                    fields, _ = await read_form(request)
                    if any(len(value) > _MAX_FIELD_LENGTH for value in fields.values()):
                        raise BadRequest(
                            msg("A field may have at most {longest_field} characters", longest_field=_MAX_FIELD_LENGTH)
                        )
                return await to_response(request, await handler(request, app, Fields(fields | request.path_params)))
            except Refusal as refusal:
                return await refusal_response(request, refusal)

        router.add_api_route(path, endpoint, methods=[method])
        return handler

    return add


@public("GET", "/sign-in")
async def sign_in_page(_request: Request, app: Services, fields: Fields) -> Result:
    set_up = bool(await app.store.read(workspace_ids))
    return View("entrance/sign_in", next=fields["next"], set_up=set_up, sso_url=sso_url(app, fields["next"]))


@public("POST", "/sign-in")
async def sign_in_by_password(request: Request, app: Services, fields: Fields) -> Result:
    with throttle_password_check(request, fields["email"]):
        opened = await sign_in.accounts_with_password(app.store, fields["email"], fields["password"])
    chosen = [account for account in opened if account.workspace_id == fields["workspace"]] or opened
    if len(chosen) > 1:
        return View("parts/workspaces", accounts=opened)
    session = await app.store.write(chosen[0].workspace_id, sign_in.enter_account, chosen[0])
    return enter(request, session, fields["next"])


@public("GET", "/sign-in/{token}")
async def sign_in_by_link(request: Request, app: Services, fields: Fields) -> Result:
    try:
        link = await app.store.read(sign_in.unspent, "link", fields["token"])
    except Unauthorized as spent:
        # People click the link in their terminal again to get back to the console.
        try:
            await signed_in(request)
        except Unauthorized:
            raise spent from None
        return Redirect("/")
    return enter(request, await app.store.write(link.workspace_id, sign_in.follow_link, fields["token"]))


@public("GET", "/setup/{token}")
async def setup_page(_request: Request, app: Services, fields: Fields) -> Result:
    await app.store.read(sign_in.unspent, "setup", fields["token"])
    return View("entrance/join", user=None)


@public("POST", "/setup/{token}")
async def set_up(request: Request, app: Services, fields: Fields) -> Result:
    await app.store.read(sign_in.unspent, "setup", fields["token"])
    admin = await _profile(fields)
    session = await app.store.write(new_workspace_id(), sign_in.set_up, fields["token"], fields["workspace"], admin)
    return enter(request, session)


@public("GET", "/invite/{token}")
async def invitation_page(_request: Request, app: Services, fields: Fields) -> Result:
    invitation = await app.store.read(sign_in.unspent, "invite", fields["token"])
    return View("entrance/join", user=await app.store.read(get_user, invitation.workspace_id, invitation.owner_id))


@public("POST", "/invite/{token}")
async def accept_invitation(request: Request, app: Services, fields: Fields) -> Result:
    invitation = await app.store.read(sign_in.unspent, "invite", fields["token"])
    profile = await _profile(fields)
    session = await app.store.write(invitation.workspace_id, sign_in.accept_invitation, fields["token"], profile)
    return enter(request, session)


async def _profile(fields: Fields) -> sign_in.Profile:
    return sign_in.Profile(fields["name"], fields["email"], await hash_password(fields["password"]))


def enter(request: Request, session: str, wanted: str = "") -> Response:
    response = redirect(request, wanted if _LOCAL_PATH.fullmatch(wanted) else "/")
    set_cookie(request, response, SESSION_COOKIE, session, credentials.LIFETIMES["session"])
    return response
