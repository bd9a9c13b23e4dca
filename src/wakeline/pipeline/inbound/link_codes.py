"""The code by which a person claims a provider account as theirs.

Sending the code only proposes the link. Its user must then confirm it, so a code gives nothing to someone who saw it.
"""

import re
from typing import Any, TypedDict

from sqlalchemy import delete

from wakeline.common.clock import iso
from wakeline.common.timezones import find_zone
from wakeline.i18n import msg
from wakeline.pipeline.inbound.approvers import unpinged
from wakeline.pipeline.inbound.commands import without_mentions
from wakeline.pipeline.inbound.pairing import random_letters
from wakeline.store.schema import identity
from wakeline.store.transaction import Tx
from wakeline.wire.facts import Author
from wakeline.workspace.audit.recording import record
from wakeline.workspace.bindings.linked_accounts import store_link
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.mirror.channels import MirroredChannel

_CODE = re.compile(r"link-me-[a-z0-9]{16}", re.IGNORECASE | re.ASCII)
_LIFETIME = credentials.LIFETIMES["link_code"]


class LinkCode(TypedDict):
    code: str
    expires_at: str


def issue_code(tx: Tx, user_id: str) -> LinkCode:
    """A user has one code, and one link to confirm, at a time."""
    record(tx, "user.link_code_issued", user_id, get_user(tx, tx.workspace_id, user_id).name)
    stored, links = identity.credentials.c, identity.linked_accounts
    credentials.revoke(tx, stored.owner_id == user_id, stored.kind == "link_code")
    mine = (links.c.workspace_id == tx.workspace_id) & (links.c.user_id == user_id)
    tx.run(delete(links).where(mine, links.c.confirm_by.is_not(None)))
    tx.touch("people")
    issued = credentials.issue(tx, "link_code", "user", user_id, secret=random_letters(16))
    return {"code": issued.token, "expires_at": iso(tx.now + _LIFETIME)}


def is_code(binding: Binding, text: str) -> bool:
    """Whether the message's first line is a code alone. Someone who quotes or discusses a code claims nothing."""
    if _code_in(text) is None:
        return False
    return _CODE.fullmatch(without_mentions(text, binding).partition("\n")[0].strip("`*. \r")) is not None


def has_usable_code(tx: Tx, text: str) -> bool:
    return _find(tx, text) is not None


def spend_code(tx: Tx, text: str) -> str | None:
    """Uses up the first code in the text, if it is usable, and returns its user's id."""
    found = _find(tx, text)
    if found is None:
        return None
    tx.update(identity.credentials, [{"id": found.id, "revoked_at": tx.now}])
    return str(found.owner_id)


def claim_account(tx: Tx, binding: Binding, channel: MirroredChannel, sender: Author, text: str) -> str:
    """Proposes the link, and returns the answer for the sender."""
    user_id = spend_code(tx, text)
    if user_id is None:
        return msg("That code has been used or has expired. Make a new one in the console, under Settings.")
    if channel.chatting_user_id == sender.id:
        return msg("You are signed in here already. Make a new code, and send it from the account to be linked.")
    if sender.id in binding.people:
        return msg("This account is linked already. To link it to another user, remove that link first.")
    store_link(
        tx,
        user_id,
        binding,
        sender,
        confirm_by=tx.now + _LIFETIME,
        timezone=find_zone(sender.timezone),
        channel_id=channel.id if channel.is_direct else None,
    )
    if channel.public:
        return msg("Got it. Confirm the link in the console, under Settings. If the code was not yours, tell an admin.")
    return msg(
        "Got it. To link this account to {name}, confirm it in the console, under Settings."
        " If that is not you, tell an admin.",
        name=unpinged(get_user(tx, tx.workspace_id, user_id).name),
    )


def _code_in(text: str) -> str | None:
    # Every entry passes here, and the search for a fixed string is much the faster.
    found = _CODE.search(text) if "-me-" in text or "-ME-" in text else None
    return found.group().lower() if found else None


def _find(tx: Tx, text: str) -> Any:
    code = _code_in(text)
    found = credentials.find(tx, "link_code", code) if code else None
    return found if found and found.workspace_id == tx.workspace_id else None
