"""Sends outbox operations to Teams through the Bot Connector."""

from functools import partial
from typing import Any

from wakeline.adapters.api import (
    Permanent,
    Send,
    Sent,
    converted,
)
from wakeline.adapters.teams import markdown, reactions
from wakeline.adapters.teams.client import Connector
from wakeline.adapters.teams.files import Files
from wakeline.adapters.teams.inbound import THREAD_MARK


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
        conversation_id = send.channel_id
        root_id = send.thread_id or send.reply_to_entry_id
        if root_id and send.route.get("threads", conversation_id.endswith(("@thread.tacv2", "@thread.skype"))):
            conversation_id += THREAD_MARK + root_id
        return self._connector.conversation_url(send.route.get("service_url"), conversation_id, "activities", *segments)

    async def _create(self, send: Send, activity: dict[str, Any]) -> Sent:
        response = await self._connector.request("POST", self._url(send), json=activity)
        match response.json():
            case {"id": str(entry_id)} if entry_id:
                return Sent(entry_id)
        return Sent()
