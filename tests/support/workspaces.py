"""Workspaces, made in the database."""

from tests.support.api import Api
from wakeline.workspace.identity import credentials
from wakeline.workspace.identity.workspaces import create_workspace, new_workspace_id


async def add_workspace(store, http, url):
    """A client with the key of the new workspace's admin, and with `workspace_id` and `uuid`."""

    def add(tx):
        member = create_workspace(tx, "Test")
        return member, credentials.issue(tx, "key", "user", member.user_id).token

    member, key = await store.write(new_workspace_id(), add)
    admin = Api(http, url, key)
    admin.workspace_id, admin.uuid = member.workspace_id, member.user_id
    return admin
