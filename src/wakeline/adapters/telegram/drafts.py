"""Shows a reply in a private chat with Telegram's own draft, which has a Stop button and fades by itself."""

from wakeline.adapters.api import CredentialsRefused, Draft, Drafter, Permanent, Send
from wakeline.adapters.telegram.outbound import Outbound


class PrivateDrafter(Drafter):
    """Its handle is a dict. Where Telegram refuses the draft, the handle is that of `fallback`, which takes over."""

    # Telegram allows about one message a second in a chat, and 30 a second in all.
    interval_s = 1
    account_interval_s = start_interval_s = 0.05
    refresh_s = 20  # A draft fades after 30 seconds.
    finish_notifies = True

    def __init__(self, outbound: Outbound, fallback: Drafter) -> None:
        self._outbound = outbound
        self._fallback = fallback

    async def show(self, draft: Draft) -> object:
        draft_id = int(draft.key, 16) % (2**31 - 1) + 1
        try:
            await self._outbound.show_draft(draft, draft_id)
        except (Permanent, CredentialsRefused):
            # An older server answers an unknown method as it does an unknown bot, with 404.
            if draft.handle is not None:
                raise
            return await self._fallback.show(draft)
        return {"draft_id": draft_id}

    async def finish(self, draft: Draft, send: Send) -> None:
        """The reply goes as an ordinary message, and Telegram then drops the draft."""

    async def clear(self, draft: Draft) -> None:
        """Telegram has no call that removes a draft. An empty text would show a new "Thinking…" placeholder."""
