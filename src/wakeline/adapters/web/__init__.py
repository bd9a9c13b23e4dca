"""Chat in the console and with `wakeline send`."""

from wakeline.adapters.web.adapter import WebAdapter

__all__ = ["WebAdapter"]
