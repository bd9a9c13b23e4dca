"""For `wakeline doctor`: whether single sign-on works."""

import secrets
from contextlib import suppress
from typing import TypedDict

from fastapi import APIRouter

from wakeline.common.hosts import is_https_or_loopback
from wakeline.errors import Unavailable
from wakeline.server.api.dependencies import Admin, App
from wakeline.server.api.envelope import Ok, ok
from wakeline.server.api.services import Services
from wakeline.server.sso.attempts import callback_url
from wakeline.workspace.identity.workspaces import oldest_workspace_id

router = APIRouter(prefix="/api/v1", tags=["identity"])


class SsoCheck(TypedDict):
    issuer: str
    redirect_uri: str
    error: str | None
    warnings: list[str]


class SsoCheckResult(TypedDict):
    check: SsoCheck | None
    """Null if this workspace has no single sign-on."""


@router.post("/sso/check")
async def check_single_sign_on(app: App, caller: Admin) -> Ok[SsoCheckResult]:
    """Tests the identity provider's discovery document, its keys, and the client's credentials. Nothing is saved."""
    issuer = app.settings.oidc_issuer
    if not issuer or caller.workspace_id != await app.store.read(oldest_workspace_id):
        return ok({"check": None})
    check = SsoCheck(issuer=issuer, redirect_uri=callback_url(app.public_url), error=None, warnings=[])
    if not is_https_or_loopback(app.public_url):
        check["warnings"].append("Sign-ins travel unencrypted. Set WAKELINE_PUBLIC_URL to an https:// address")
    try:
        check["warnings"] += await _try_provider(app)
    except Unavailable as refusal:
        check["error"] = refusal.message
    return ok({"check": check})


async def _try_provider(app: Services) -> list[str]:
    from wakeline.server.sso.provider import CodeRefused, open_provider

    async with open_provider(app.settings, app.public_url) as provider:
        await provider.keys()
        # A provider that objects only to the made-up code has accepted the client.
        with suppress(CodeRefused):
            await provider.exchange("wakeline-doctor", secrets.token_urlsafe(32))
    needed = {"email_verified": "nobody can sign in"}
    if app.settings.oidc_admin_group:
        needed["groups"] = "admins who sign in become members"
    listed = provider.metadata.claims_supported
    return [
        f"The provider does not list the claim `{claim}`. Unless it sends it, {effect}"
        for claim, effect in needed.items()
        if listed and claim not in listed
    ]
