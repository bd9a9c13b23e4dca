"""The DingTalk adapter. Events arrive in Stream mode, over a WebSocket, and replies go by the API."""

from wakeline.adapters.dingtalk.adapter import DingTalkAdapter
from wakeline.adapters.dingtalk.config import DingTalkConfig

__all__ = ["DingTalkAdapter", "DingTalkConfig"]
