"""Shows a reply while it is written, in one of DingTalk's AI cards."""

import uuid

from wakeline.adapters.api import Draft, Drafter, Send, Sent, converted, safe_to_repeat
from wakeline.adapters.dingtalk import cards
from wakeline.adapters.dingtalk.client import Client, compact
from wakeline.adapters.dingtalk.markdown import for_card
from wakeline.adapters.dingtalk.outbound import Outbound

_TEMPLATE = "382e4302-551d-4880-bf29-a30acfab2e71.schema"
_CONTENT = "msgContent"
_WRITING, _FINISHED = "2", "3"
# DingTalk advises against streaming more than this.
_LONGEST_TEXT = 3000


async def stream(client: Client, track_id: str, text: str) -> None:
    body = {"outTrackId": track_id, "guid": uuid.uuid4().hex, "key": _CONTENT, "content": text}
    await client.request("PUT", "card/streaming", body | {"isFull": True}, dict)


class CardDrafter(Drafter):
    """The draft's key names the card, and the handle is its entry id."""

    # Each update uses one call of the organisation's monthly quota.
    interval_s = 3
    account_interval_s = start_interval_s = 0.1

    def __init__(self, client: Client, outbound: Outbound) -> None:
        self._client = client
        self._outbound = outbound

    async def show(self, draft: Draft) -> str | None:
        text = await converted(for_card, draft.text[:_LONGEST_TEXT])
        if draft.handle is None:
            values = {_CONTENT: text, "flowStatus": _WRITING, "sys_full_json_obj": compact({"order": [_CONTENT]})}
            return await cards.deliver(self._client, draft.channel_id, _TEMPLATE, draft.key, values)
        if len(draft.shown or "") < _LONGEST_TEXT:
            await stream(self._client, draft.key, text)
        return None

    async def finish(self, draft: Draft, send: Send) -> Sent | None:
        if len(send.text) > _LONGEST_TEXT:
            return None
        text = await converted(for_card, send.text)
        with safe_to_repeat():
            await cards.update(self._client, draft.key, {_CONTENT: text, "flowStatus": _FINISHED})
        return Sent(draft.handle)

    async def clear(self, draft: Draft) -> None:
        await self._outbound.recall(draft.channel_id, draft.handle)
