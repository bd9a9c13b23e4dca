"""The generic webhook adapter, for any system that can POST: monitoring, payments, CI or your own code."""

from wakeline.adapters.webhook.adapter import WebhookAdapter
from wakeline.adapters.webhook.config import WebhookConfig
from wakeline.adapters.webhook.webhook import WebhookHandler

__all__ = ["WebhookAdapter", "WebhookConfig", "WebhookHandler"]
