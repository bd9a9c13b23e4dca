"""A mailbox on real Dovecot and Postfix, and a person who writes to it. Only the OAuth token endpoint is a fake."""

import asyncio
import base64
import re
import secrets
import smtplib
from contextlib import closing, suppress
from email import message_from_bytes, policy
from email.message import EmailMessage

from aiohttp import web

from tests.fakes.email_samples import SAMPLES
from tests.support.mail_server import PASSWORD, mail_server
from tests.support.renderers import visible
from tests.support.waiting import until
from wakeline.testing.provider import Delivered, FakeProvider

AUTHSERV_ID = "mx.agent.test"
CLIENT = {"client_id": "the-client", "client_secret": "the-client-secret"}
GRANTS = {
    "google": {"grant_type": "refresh_token", "refresh_token": "the-refresh-token"},
    "microsoft": {"grant_type": "client_credentials", "scope": "https://outlook.office365.com/.default"},
}
_REFUSED_RECIPIENTS = {"rate_limit": b"busy@people.test", "permanent": b"nobody@people.test"}


def passes(domain):
    return f"{AUTHSERV_ID}; spf=pass smtp.mailfrom={domain}; dmarc=pass (p=REJECT) header.from={domain}"


class Mailbox(FakeProvider):
    """The adapter's SMTP goes through a relay here, which makes Postfix fail when `faults` says so.

    Debian's Postfix verifies no sender, so `write` adds the `Authentication-Results` that a milter would.
    """

    adapter_id = "email"
    transports = ("imap",)
    names_its_wait = False
    invisible = frozenset({"mime"})

    def __init__(self, transport=None):
        super().__init__(transport)
        self.user = f"agent{secrets.token_hex(6)}"
        self.address, self.person = f"{self.user}@agent.test", f"ann{secrets.token_hex(6)}@people.test"
        self.mails = []
        """What the agent sent, as it lies in its recipient's mailbox."""
        self.access_token = PASSWORD
        self._thread = f"<{secrets.token_hex(8)}@people.test>"
        self._read = set()
        self._relaying = set()

    async def __aenter__(self):
        self.server = await asyncio.to_thread(mail_server)
        self._relay = await asyncio.start_server(self._relay_session, "127.0.0.1", 0)
        self._relay_port = self._relay.sockets[0].getsockname()[1]
        # Dovecot's certificate is not one that the gateway trusts, and its plain port offers STARTTLS.
        self._imap = await asyncio.start_server(self._imap_without_tls, "127.0.0.1", 0)
        self._imap_port = self._imap.sockets[0].getsockname()[1]
        self.hidden_capabilities = []
        return await super().__aenter__()

    async def __aexit__(self, *_):
        self._relay.close()
        self._imap.close()
        await self.hang_up()
        await super().__aexit__()

    async def hang_up(self):
        for task in self._relaying:
            task.cancel()
        await asyncio.gather(*self._relaying, return_exceptions=True)

    def routes(self):
        return [web.post("/token", self._token)]

    def config(self):
        return {
            "address": self.address,
            "username": self.user,
            "password": PASSWORD,
            "imap_url": f"imap://127.0.0.1:{self._imap_port}",
            "smtp_url": f"smtp://127.0.0.1:{self._relay_port}",
            "authserv_id": AUTHSERV_ID,
            "trusted_domains": ["people.test"],
        }

    def oauth(self, auth):
        own = {"refresh_token": GRANTS["google"]["refresh_token"]} if auth == "google" else {"tenant_id": "tenant"}
        return {"auth": auth, "password": None, "api_url": f"{self.url}/token", **CLIENT, **own}

    def mail(self, text, **headers):
        """A header's name is given with `_` for `-`, and None leaves it out."""
        mail = EmailMessage(policy.SMTP)
        usual = {"From": f"Ann <{self.person}>", "To": self.address, "Subject": "Plans"}
        usual["Message_ID"] = f"<{secrets.token_hex(8)}@people.test>"
        for name, value in (usual | headers).items():
            if value is not None:
                mail[name.replace("_", "-")] = value
        mail.set_content(text)
        return mail

    async def write(self, mail, results=passes("people.test"), sender=None):  # noqa: B008
        """Hands a mail, or its bytes, to Postfix as a server outside would."""
        raw = (f"Authentication-Results: {results}\r\n".encode() if results else b"") + bytes(mail)
        inbox = self.server.maildir(self.address)

        def stored():
            return {path.name.partition(":")[0] for folder in ("new", "cur") for path in inbox.glob(f"{folder}/*")}

        def hand_over():
            with smtplib.SMTP("127.0.0.1", self.server.ports["incoming"], "people.test") as smtp:
                smtp.sendmail(
                    self.person if sender is None else sender, [self.address], re.sub(rb"\r?\n", b"\r\n", raw)
                )

        before = stored()
        await asyncio.to_thread(hand_over)
        await until(lambda: stored() - before)

    async def say(self, text):
        mail = self.mail(text, References=self._thread)
        await self.write(mail)
        return lambda: self.write(mail)

    async def forge(self, text):
        raise NotImplementedError("Email has no door")

    def samples(self):
        return SAMPLES

    async def deliver_sample(self, sample):
        head = f"From: Ann <{self.person}>\nTo: {self.address}\nMessage-ID: <{secrets.token_hex(8)}@people.test>\n"
        await self.write((head + sample.payload["mime"].format(**sample.payload)).encode())

    async def _token(self, request):
        form = dict(await request.post())
        if form not in [CLIENT | grant for grant in GRANTS.values()]:
            return web.json_response({"error": "invalid_grant", "error_description": "Bad Request"}, status=400)
        return web.json_response({"access_token": self.access_token, "expires_in": 3599, "token_type": "Bearer"})

    async def _between(self, reader, writer, port, to_server, to_client):
        """Passes each line through a function, which returns what to send on, or None to hang up."""

        async def pump(source, sink, change):
            with suppress(ConnectionError):
                while (line := await source.readline()) and (changed := await change(line)) is not None:
                    sink.write(changed)

        self._relaying.add(asyncio.current_task())
        with closing(writer), suppress(asyncio.CancelledError):
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
            pumps = [pump(reader, server_writer, to_server), pump(server_reader, writer, to_client)]
            pumps = [asyncio.create_task(it) for it in pumps]
            try:
                await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
            finally:
                server_writer.close()
                for task in pumps:
                    task.cancel()

    async def _imap_without_tls(self, reader, writer):
        async def to_server(line):
            return line.replace(b" STARTTLS\r\n", b" NOTLS\r\n")

        async def to_client(line):
            for name in self.hidden_capabilities if line.startswith(b"* CAPABILITY") else ():
                line = line.replace(f" {name}".encode(), b"")
            return line

        await self._between(reader, writer, self.server.ports["imap"], to_server, to_client)

    async def _relay_session(self, reader, writer):
        fault, recipient = self.next_fault(), ""

        async def to_server(line):
            nonlocal recipient
            if line.startswith(b"AUTH PLAIN") and fault == "bad_credentials":
                return b"AUTH PLAIN %b\r\n" % base64.b64encode(b"\0someone\0wrong")
            if line.startswith(b"RCPT TO:"):
                recipient = line.decode().partition("<")[2].partition(">")[0]
                return b"RCPT TO:<%b>\r\n" % _REFUSED_RECIPIENTS.get(fault, recipient.encode())
            return line

        async def to_client(line):
            if b"queued as" not in line:
                return line
            if recipient.endswith(("@people.test", "@others.test")):
                await self._collect(recipient)
            return None if fault == "reset_after_accept" else line

        await self._between(reader, writer, self.server.ports["smtp"], to_server, to_client)

    async def _collect(self, recipient):
        [path, *_] = await until(lambda: set(self.server.maildir(recipient).glob("new/*")) - self._read)
        self._read.add(path)
        self.mails.append(mail := message_from_bytes(path.read_bytes(), policy=policy.default))
        thread = mail.get("References", "").partition(" ")[0].strip("<>") or None
        text = visible(mail.get_body(("html",)).get_content())
        await self.accept(Delivered(mail["Message-ID"].strip("<>"), recipient, text, thread))
