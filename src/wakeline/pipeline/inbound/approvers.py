"""Who may approve an agent's work, and how people are named in notices."""

from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.identity.users import admin_ids


def is_approver(reader: Reader, binding: Binding, sender_id: str) -> bool:
    # In the web chat the sender's id is a user id, so admins can be recognised.
    if binding.adapter == "web" and sender_id in admin_ids(reader, binding.workspace_id):
        return True
    return binding.lets_approve(sender_id)


def unpinged(name: str) -> str:
    """The name as code, without the characters that could make it a mention or end the code."""
    return "`" + (" ".join(name.translate(dict.fromkeys(map(ord, "`@<>"), " ")).split())[:80] or "?") + "`"
