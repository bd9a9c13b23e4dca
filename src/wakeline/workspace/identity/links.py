"""Creates the one-time sign-in and set-up links for the console."""

from wakeline.store.transaction import Tx
from wakeline.workspace.audit.recording import record
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.identity.workspaces import workspace_ids


def sign_in_link(tx: Tx, public_url: str, user_id: str, issued_by: str | None = None) -> str:
    user = get_user(tx, tx.workspace_id, user_id)
    record(tx, "user.link_issued", user.id, user.name)
    return f"{public_url}/sign-in/{credentials.issue(tx, 'link', 'user', user.id, issued_by=issued_by).token}"


def setup_link(tx: Tx, public_url: str) -> str | None:
    """Returns the set-up link, or None once a workspace exists. Run it under `NO_WORKSPACE`."""
    return None if workspace_ids(tx) else f"{public_url}/setup/{credentials.issue(tx, 'setup', 'user', '').token}"
