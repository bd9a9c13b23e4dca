"""The WeCom adapter, for an AI bot. Events and replies both travel on one WebSocket."""

from wakeline.adapters.wecom.adapter import WeComAdapter
from wakeline.adapters.wecom.config import WeComConfig

__all__ = ["WeComAdapter", "WeComConfig"]
