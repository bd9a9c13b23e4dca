"""Sends outbox operations to Teams through the Bot Connector."""

from functools import partial
from typing import Any

from wakeline.adapters.api import (
    Permanent,
    PlaceGone,
    Send,
    Sent,
    converted,
)
from wakeline.adapters.teams import markdown, reactions
from wakeline.adapters.teams.client import Connector, Refused
from wakeline.adapters.teams.files import Files
from wakeline.adapters.teams.inbound import THREAD_MARK

_PLACE_IS_GONE = {
    (404, "ConversationNotFound"),
    (404, "ActivityNotFoundInConversation"),
    (403, "BotNotInConversationRoster"),
}


def _root_id(send: Send) -> str | None:
    """The first message of the send's thread. Only a channel has threads."""
    has_threads = send.route.get("threads", send.channel_id.endswith(("@thread.tacv2", "@thread.skype")))
    return send.thread_id or send.reply_to_entry_id if has_threads else None


class Outbound:
    def __init__(self, connector: Connector, files: Files) -> None:
        self._connector = connector
        self._files = files

    async def send(self, send: Send) -> Sent:
        target = send.target_entry_id or ""
        match send.operation:
            case "post" | "reply":
                return await self._create(send, await converted(markdown.message, send.text))
            case "card" if send.card:
                return await self._create(
                    send, await converted(partial(markdown.card_message, card=send.card), send.text)
                )
            case "file" if send.file:
                captioned = partial(self._files.message, send.channel_id, file=send.file)
                return await self._create(send, await converted(captioned, send.text))
            case "typing":
                await self._connector.request("POST", self._url(send), json={"type": "typing"})
                return Sent()
            case "edit":
                render = partial(markdown.card_message, card=send.card) if send.card else markdown.message
                activity = await converted(render, send.text) | {"id": target}
                await self._connector.request("PUT", self._url(send, target), json=activity)
                return Sent(target)
            case "delete":
                await self._connector.request("DELETE", self._url(send, target))
                return Sent()
            case "react":
                name = reactions.to_teams(send.reaction or "")
                await self._connector.request("PUT", self._url(send, target, "reactions", name))
                return Sent()
        raise Permanent(f"This adapter cannot {send.operation}")

    def _url(self, send: Send, *segments: str) -> str:
        """The activity's URL, built from the service URL that was stored in the channel's route."""
        root_id = _root_id(send)
        conversation_id = send.channel_id + THREAD_MARK + root_id if root_id else send.channel_id
        return self._connector.conversation_url(send.route.get("service_url"), conversation_id, "activities", *segments)

    async def _create(self, send: Send, activity: dict[str, Any]) -> Sent:
        try:
            response = await self._connector.request("POST", self._url(send), json=activity)
        except Refused as refusal:
            if (refusal.status, refusal.code) not in _PLACE_IS_GONE:
                raise
            # Teams gives one code for a missing thread and a missing channel. A try in the channel tells them apart.
            if refusal.status == 404 and _root_id(send):
                raise PlaceGone(str(refusal), gone="thread", open_to_channel=True) from None
            raise PlaceGone(str(refusal), gone="channel") from None
        match response.json():
            case {"id": str(entry_id)} if entry_id:
                return Sent(entry_id)
        return Sent()
