"""The email adapter. It reads one mailbox by IMAP and sends by SMTP."""

from wakeline.adapters.email.adapter import EmailAdapter

__all__ = ["EmailAdapter"]
