"""Writes an outgoing mail."""

import re
from collections.abc import Sequence
from email.encoders import encode_base64
from email.header import Header
from email.message import Message
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import formatdate

from wakeline.adapters.api import File, Send, to_html

_REPLY_PREFIXES = re.compile(r"^(?:(?:re|aw|sv|回复|返信) ?[:：] *)+", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII | re.IGNORECASE)
_PLAIN_SUBJECT = re.compile(r"(?!.*=\?)[ -~]*")
_LONGEST_SUBJECT = 500
# The newer policies decode the encoded words in a value that is set, and encode a long message id.
_POLICY = compat32.clone(linesep="\r\n")


def own_id(key: str, own_address: str) -> str:
    return f"{key}.wakeline@{own_address.rpartition('@')[2]}"


def is_own_id(message_id: str, own_address: str) -> bool:
    return message_id == own_id(message_id.partition(".")[0], own_address)


def compose(send: Send, own_address: str, references: Sequence[str]) -> bytes:
    """`references` are the ids of the thread's mails, from its first to the one that is answered."""
    versions = [MIMEText(send.text, "plain", "utf-8"), MIMEText(to_html(send.text), "html", "utf-8")]
    mail = MIMEMultipart("alternative", _subparts=versions)
    if send.file:
        mail = MIMEMultipart("mixed", _subparts=[mail, _attachment(send.file)])
    mail["From"], mail["To"] = own_address, send.channel_id
    mail["Subject"] = _subject(send.subject or (send.file.name if send.file else ""), is_reply=bool(references))
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = f"<{own_id(send.key, own_address)}>"
    if references:
        mail["In-Reply-To"] = f"<{references[-1]}>"
        mail["References"] = " ".join(f"<{it}>" for it in references)
    mail["Auto-Submitted"] = "auto-replied" if send.reply_to_entry_id else "auto-generated"
    mail["X-Auto-Response-Suppress"] = "All"
    return mail.as_bytes(policy=_POLICY)


def _subject(given: str, *, is_reply: bool) -> str:
    subject = " ".join(given[:_LONGEST_SUBJECT].split())
    subject = f"Re: {_REPLY_PREFIXES.sub('', subject)}".strip() if is_reply else subject
    return subject if _PLAIN_SUBJECT.fullmatch(subject) else Header(subject, "utf-8", header_name="Subject").encode()


def _attachment(file: File) -> Message:
    known = _MEDIA_TYPE.match(file.content_type)
    part = MIMEBase(known[1], known[2]) if known else MIMEBase("application", "octet-stream")
    if part.get_content_maintype() == "text":
        part.set_param("charset", "utf-8")
    part.set_payload(file.content)
    encode_base64(part)
    is_plain = file.name.isascii() and file.name.isprintable()
    part.add_header("Content-Disposition", "attachment", filename=file.name if is_plain else ("utf-8", "", file.name))
    return part
