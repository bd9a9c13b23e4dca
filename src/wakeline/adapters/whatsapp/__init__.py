"""The WhatsApp adapter, for a business number on Meta's Cloud API. Events arrive by webhook."""

from wakeline.adapters.whatsapp.adapter import WhatsAppAdapter
from wakeline.adapters.whatsapp.webhook import WhatsAppHandler

__all__ = ["WhatsAppAdapter", "WhatsAppHandler"]
