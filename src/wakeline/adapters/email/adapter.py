"""The email adapter class: capabilities, set-up guide, config check, sending and downloads."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Context,
    EntryRef,
    Link,
    Permanent,
    Send,
    Sent,
    msg,
)
from wakeline.adapters.email.authentication import authserv_id_of
from wakeline.adapters.email.compose import compose, own_id
from wakeline.adapters.email.config import EmailConfig
from wakeline.adapters.email.connection import Connection
from wakeline.adapters.email.content import bytes_of, parse, parse_head
from wakeline.adapters.email.credentials import Credentials
from wakeline.adapters.email.imap import Imap, open_inbox
from wakeline.adapters.email.inbound import Inbound, load_note
from wakeline.adapters.email.loops import ReplyCounter
from wakeline.adapters.email.servers import Server
from wakeline.adapters.email.setup import WAYS
from wakeline.adapters.email.smtp import Smtp

_MAILS_CHECKED = 10
_OPEN_TO_ANYONE = frozenset(
    {"gmail.com", "googlemail.com", "outlook.com", "hotmail.com", "live.com", "yahoo.com", "yahoo.co.jp", "icloud.com"}
    | {"proton.me", "protonmail.com", "gmx.de", "gmx.net", "fastmail.com", "qq.com", "163.com"}
)


class EmailAdapter(Adapter[EmailConfig]):
    config_model = EmailConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "file"}),
        text_limit=100_000,
        subjects=True,
    )
    ways = WAYS

    def __init__(self, config: EmailConfig, context: Context) -> None:
        super().__init__(config, context)
        self._credentials = Credentials(config, context)
        self._smtp = Smtp(config, self._credentials, context)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. Make a mailbox for {name} alone. It answers what arrives there.\n"
            "2. Gmail: turn on 2-step verification and make an app password at https://myaccount.google.com/apppasswords,"
            " or get an OAuth refresh token with the scope `https://mail.google.com/`.\n"
            "3. Microsoft 365: register an app with `IMAP.AccessAsApp` and `SMTP.SendAsApp`, and give its service"
            " principal full access to the mailbox.\n"
            "4. Another server: send the mailbox a mail from outside, and open its source. `authserv_id` is the first"
            " word of the topmost `Authentication-Results` header. Without that header, no sender can be believed.",
            name=agent_name,
        )

    def next_steps(self) -> str:
        return msg("Write to {address} from another address, with it in To.", address=self.config.address)

    async def check(self) -> Account:
        async with self._inbox() as imap:
            latest = (await imap.uids_from(max(imap.next_uid - _MAILS_CHECKED, 1)))[-_MAILS_CHECKED:]
            seen = {authserv_id_of(parse_head(await imap.fetch(uid, "HEADER") or b"")) for uid in latest}
        await self._smtp.check()
        problems = []
        if seen and self.config.authserv_id.lower() not in seen:
            problems.append(
                msg(
                    "None of the latest mails has Authentication-Results from {authserv_id} on top, so mail like them"
                    " is ignored. Check `authserv_id`, and that your server verifies DMARC or DKIM",
                    authserv_id=self.config.authserv_id,
                )
            )
        if open_domains := sorted(_OPEN_TO_ANYONE.intersection(self.config.trusted_domains)):
            problems.append(
                msg(
                    "Anyone can get an address at {domains}. Take it out of `trusted_domains`, and approve each sender",
                    domains=", ".join(open_domains),
                )
            )
        return Account(self.config.address, tuple(problems))

    async def send(self, send: Send) -> Sent:
        if problem := self.config.why_unreachable(send.channel_id):
            raise Permanent(problem)
        mail = await asyncio.to_thread(compose, send, self.config.address, await self._references(send))
        if send.reply_to_entry_id:
            await ReplyCounter(self.context).count(send.channel_id, send.key)
        await self._smtp.send(send.channel_id, mail)
        return Sent(own_id(send.key, self.config.address))

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        validity, uid, number = map(int, attachment.ref.split(":"))
        async with self._inbox() as imap:
            raw = await imap.fetch(uid) if imap.validity == validity else None
        if not raw:
            raise Permanent("The mail is no longer in the inbox")
        yield await asyncio.to_thread(lambda: bytes_of(next(itertools.islice(parse(raw).walk(), number, None))))

    @property
    def listens(self) -> bool:
        return True

    async def listen(self, link: Link) -> None:
        connection = await Connection.resume(self.context, Inbound(self.config, self.context))
        async with self._inbox(link.alive) as imap:
            await connection.follow(imap)

    def _inbox(self, heard: Callable[[], None] = lambda: None) -> AbstractAsyncContextManager[Imap]:
        return open_inbox(Server.at(self.config.imap_url), self._credentials, self.context, heard)

    async def _references(self, send: Send) -> list[str]:
        """The thread's id comes first, since that is how an answer finds its way back into the thread."""
        parent = send.reply_to_entry_id or send.thread_id
        if parent is None:
            return []
        note = await load_note(self.context, EntryRef(send.channel_id, parent))
        earlier = dict.fromkeys([send.thread_id or parent, *(note.references if note else ())])
        return [*(it for it in earlier if it != parent), parent]
