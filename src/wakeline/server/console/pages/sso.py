"""Single sign-on: the way to the identity provider, and the way back."""

from fastapi import APIRouter, Request

from wakeline.common.logs import log
from wakeline.errors import Forbidden, NotFound, Refusal
from wakeline.server.api.services import Services
from wakeline.server.console.pages.entrance import enter, public, set_cookie
from wakeline.server.console.sections import Fields, Result, redirect, signed_in
from wakeline.server.sso import admission, attempts
from wakeline.server.sso.attempts import Attempt
from wakeline.workspace.identity.workspaces import oldest_workspace_id

router = APIRouter(include_in_schema=False)

_COOKIE = "wakeline_sso"
# A browser drops a cookie of more than 4 KiB.
_MAX_WANTED_LENGTH = 1000


@public("GET", attempts.START_PATH, router)
async def start(request: Request, app: Services, fields: Fields) -> Result:
    await _workspace_id(app)
    from wakeline.server.sso.provider import open_provider

    attempt = Attempt(app.store.now(), fields["next"] if len(fields["next"].encode()) <= _MAX_WANTED_LENGTH else "")
    async with open_provider(app.settings, app.public_url) as provider:
        response = redirect(request, provider.authorization_url(attempt))
    set_cookie(request, response, _COOKIE, attempt.seal(app.vault), attempts.LIFETIME)
    return response


@public("GET", attempts.CALLBACK_PATH, router)
async def finish(request: Request, app: Services, fields: Fields) -> Result:
    workspace_id = await _workspace_id(app)
    from wakeline.server.sso.provider import open_provider

    attempt = Attempt.resume(app.vault, request.cookies.get(_COOKIE, ""), fields["state"], app.store.now())
    try:
        if not fields["code"]:
            raise Forbidden("The sign-in was cancelled, or the identity provider did not allow it")
        async with open_provider(app.settings, app.public_url) as provider:
            person = await provider.identify(attempt, fields["code"])
        session = await app.store.write(workspace_id, admission.admit, person, await _current_user_id(request))
    except Refusal as refusal:
        log.warning("single sign-on failed", reason=refusal.message)
        raise
    response = enter(request, session, attempt.wanted)
    set_cookie(request, response, _COOKIE, "", 0)
    return response


async def _workspace_id(app: Services) -> str:
    """Single sign-on is for the operator's workspace."""
    workspace_id = app.settings.oidc_issuer and await app.store.read(oldest_workspace_id)
    if not workspace_id:
        raise NotFound("Single sign-on is not set up")
    return workspace_id


async def _current_user_id(request: Request) -> str | None:
    try:
        return (await signed_in(request)).id
    except Refusal:
        return None
