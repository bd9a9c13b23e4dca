"""One-time links that lead into the console."""

from wakeline.store.transaction import Tx
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.users import get_user
from wakeline.workspace.identity.workspaces import workspace_ids


def sign_in_link(tx: Tx, public_url: str, user_id: str, issued_by: str | None = None) -> str:
    user = get_user(tx, tx.workspace_id, user_id)
    return f"{public_url}/sign-in/{credentials.issue(tx, 'link', 'user', user.id, issued_by=issued_by).token}"


def setup_link(tx: Tx, public_url: str) -> str | None:
    """Only while there is no workspace. Run it under `NO_WORKSPACE`."""
    return None if workspace_ids(tx) else f"{public_url}/setup/{credentials.issue(tx, 'setup', 'user', '').token}"
