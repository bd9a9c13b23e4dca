"""The LINE adapter, for an Official Account's Messaging API. Events arrive by webhook."""

from wakeline.adapters.line.adapter import LineAdapter
from wakeline.adapters.line.webhook import LineHandler

__all__ = ["LineAdapter", "LineHandler"]
