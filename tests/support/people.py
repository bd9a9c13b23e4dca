"""Linking accounts in tests."""

from tests.support.api import direct_message

LINKS = "/api/v1/linked-accounts"


def written_by(sender_id, text="hello", *, author=None, **fields):
    """A direct message from someone for whom the provider does not vouch."""
    author = {"id": sender_id, "name": sender_id, "trusted": False} | (author or {})
    return direct_message(text, author=author, **{"channel": f"dm-{sender_id}"} | fields)


async def new_code(user):
    return (await user.post(f"{LINKS}/code"))["code"]


async def links(user):
    return (await user.get(LINKS))["linked_accounts"]


async def link(admin, user, sender_id, binding="chat", agent="agent"):
    body = {"user_uuid": user.uuid, "agent_uid": agent, "binding_name": binding, "sender_id": sender_id}
    return f"{LINKS}/{(await admin.post(LINKS, body))['linked_account']['uuid']}"


async def link_by_code(admin, user, sender_id, *, notify=False, agent="agent", **fields):
    await admin.signal(written_by(sender_id, await new_code(user), **fields), agent=agent)
    [path] = [f"{LINKS}/{it['uuid']}" for it in await links(user) if it["status"] == "unconfirmed"]
    await user.post(f"{path}/confirm")
    if notify:
        await user.patch(path, {"notify": True})
    return path
