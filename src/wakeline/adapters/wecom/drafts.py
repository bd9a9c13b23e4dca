"""Shows a reply while it is written, as one of WeCom's streams."""

from wakeline.adapters.api import Context, Draft, Drafter, DraftExpired, EntryRef, Send, Sent, converted
from wakeline.adapters.wecom.chats import request_to_answer
from wakeline.adapters.wecom.connection import Connection
from wakeline.adapters.wecom.markdown import to_wecom

_FINISHED = "finished"
# A stream cannot be removed, so it ends with nothing to read.
_BLANK = "\u200b"


class StreamDrafter(Drafter):
    """The draft's key is the stream's id, and the handle is the id of the callback that it answers."""

    # A chat takes 30 messages a minute, and updates may count among them.
    interval_s = 3
    # WeCom ends a stream after six minutes.
    lifetime_s = 330

    def __init__(self, connection: Connection, context: Context) -> None:
        self._connection = connection
        self._context = context

    async def show(self, draft: Draft) -> str:
        return await self._write(draft, draft.text, finish=False)

    async def finish(self, draft: Draft, send: Send) -> Sent:
        # WeCom refuses to finish a stream twice, and that refusal would have the reply sent again.
        stream = EntryRef(draft.channel_id, draft.key)
        if not await self._context.load_secret(_FINISHED, of=stream):
            await self._write(draft, send.text, finish=True)
            await self._context.save_secret(_FINISHED, True, of=stream)
        return Sent(draft.key)

    async def clear(self, draft: Draft) -> None:
        await self._write(draft, _BLANK, finish=True)

    async def _write(self, draft: Draft, text: str, *, finish: bool) -> str:
        request_id: str | None = draft.handle or request_to_answer(draft.route)
        if not request_id:
            raise DraftExpired("The chat has no message that a stream could answer")
        stream = {"id": draft.key, "content": await converted(to_wecom, text), "finish": finish}
        message = {"msgtype": "stream", "stream": stream}
        await self._connection.client().request("aibot_respond_msg", message, answering=request_id)
        return request_id
