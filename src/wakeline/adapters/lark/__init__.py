"""The Lark and Feishu adapter. Events arrive over Lark's long connection (a WebSocket) or by webhook."""

from wakeline.adapters.lark.adapter import LarkAdapter
from wakeline.adapters.lark.config import LarkConfig
from wakeline.adapters.lark.webhook import LarkHandler

__all__ = ["LarkAdapter", "LarkConfig", "LarkHandler"]
