"""The ways to connect a mailbox."""

from wakeline.adapters.api import Way
from wakeline.adapters.email.config import NEEDED_FOR, NO_AUTHSERV_ID

_GMAIL = {"imap_url": "imaps://imap.gmail.com", "smtp_url": "smtps://smtp.gmail.com", "authserv_id": "mx.google.com"}
_MICROSOFT = {
    "imap_url": "imaps://outlook.office365.com",
    "smtp_url": "smtp://smtp.office365.com",
    "authserv_id": NO_AUTHSERV_ID,
}

WAYS = (
    Way("Any mail server, with a password", needs=NEEDED_FOR["password"], sets={"auth": "password"}),
    Way("Gmail, with an app password", needs=NEEDED_FOR["password"], sets={"auth": "password", **_GMAIL}),
    Way("Gmail, with OAuth", needs=NEEDED_FOR["google"], sets={"auth": "google", **_GMAIL}),
    Way("Microsoft 365, with OAuth", needs=NEEDED_FOR["microsoft"], sets={"auth": "microsoft", **_MICROSOFT}),
)
