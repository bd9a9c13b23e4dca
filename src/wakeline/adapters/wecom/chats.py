"""Channel ids and routes. A reply answers the chat's last callback, and a push names the group or the person."""

import time
from collections.abc import Mapping
from typing import Any

from wakeline.adapters.api import Author, Channel
from wakeline.adapters.wecom.payloads import Callback, Sender

_DIRECT = "user:"
# WeCom takes answers to a callback for 24 hours.
_ANSWERABLE_S = 23 * 3600


def author_of(sender: Sender) -> Author:
    """WeCom names a company only for someone outside the bot's own, whose user id may equal a member's."""
    return Author(id=f"{sender.corpid}:{sender.userid}" if sender.corpid else sender.userid, trusted=not sender.corpid)


def channel_of(callback: Callback) -> Channel:
    if callback.chattype == "group" and callback.chatid:
        return Channel(id=callback.chatid, kind="im_group", reply_mode="channel")
    return Channel(id=_DIRECT + author_of(callback.sender).id, kind="im_dm", reply_mode="channel")


def route_answering(request_id: str) -> dict[str, Any]:
    """The id is no secret: it works only on the bot's own connection."""
    return {"req_id": request_id, "until": int(time.time()) + _ANSWERABLE_S}


def request_to_answer(route: Mapping[str, Any]) -> str | None:
    return route.get("req_id") if time.time() < route.get("until", 0) else None


def push_address(channel_id: str) -> dict[str, Any]:
    if channel_id.startswith(_DIRECT):
        return {"chatid": channel_id.rpartition(":")[2], "chat_type": 1}
    return {"chatid": channel_id, "chat_type": 2}
