"""Asks a provider whether an account works."""

import asyncio
import ipaddress
from dataclasses import dataclass, field

from yarl import URL

from wakeline.adapters.api import CredentialsRefused
from wakeline.i18n import msg
from wakeline.pipeline.providers.running_adapter import RunningAdapter
from wakeline.workspace.bindings.plugins import door_handlers

_CHECK_TIMEOUT_S = 45
"""Shorter than a client's timeout, so that a silent provider is not mistaken for a silent gateway."""


@dataclass
class Check:
    account: str = ""
    """The provider's name for the account."""
    error: str | None = None
    """Why the account cannot be used at all."""
    paused: str | None = None
    """Why replies still wait, although the check itself may have passed."""
    problems: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)
    next_steps: str = ""


async def check_account(running: RunningAdapter, public_url: str) -> Check:
    if running.load_error:
        return Check(error=running.load_error)
    adapter = running.adapter
    result = Check(next_steps=adapter.next_steps())
    if running.refused:
        result.paused = msg("Replies wait, since the provider refused the credentials: {cause}", cause=running.refused)
    if door_handlers(running.adapter_id) and not adapter.listens and _is_local(public_url):
        result.warnings.append(
            msg(
                "Only this machine can reach {public_url}. For a sender elsewhere, start the server with --public-url",
                public_url=public_url,
            )
        )
    try:
        async with asyncio.timeout(_CHECK_TIMEOUT_S):
            found = await adapter.check()
        result.account, result.problems = found.name, tuple(map(running.without_secrets, found.problems))
    except TimeoutError:
        result.error = msg("The provider did not answer within {check_timeout_s} s", check_timeout_s=_CHECK_TIMEOUT_S)
    except CredentialsRefused as error:
        result.error = msg("The provider refused the credentials: {cause}", cause=running.describe(error))
    except Exception as error:
        result.error = msg("The provider could not be asked: {cause}", cause=running.describe(error))
    return result


def _is_local(url: str) -> bool:
    host = URL(url).host or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
