"""The few IMAP commands that reading an inbox takes. Unlike `imaplib`, it can be cancelled and bounds what it reads."""

import asyncio
import base64
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime
from functools import partial
from typing import NamedTuple

from wakeline.adapters.api import Context, Retryable, tls_context
from wakeline.adapters.email.content import MAX_MAIL_BYTES
from wakeline.adapters.email.credentials import Credentials
from wakeline.adapters.email.servers import Server

_TIMEOUT_S = 40
_CHUNK = 256 << 10
_LONGEST_LINE = 8 << 20
_LARGEST_ANSWER = MAX_MAIL_BYTES + _LONGEST_LINE
# Each line of an answer takes about this much memory besides its bytes.
_LINE_OVERHEAD = 200
_LITERAL = re.compile(rb"\{(\d{1,10})\}\r\n\Z")
_NEW_MAIL = re.compile(r"\* \d+ EXISTS", re.IGNORECASE)
_ARRIVED = re.compile(r'INTERNALDATE "([^"]+)"', re.IGNORECASE)
# Any other response code, such as UNAVAILABLE or Gmail's ALERT for too many connections, may pass by itself.
_BAD_CREDENTIALS = re.compile(r"NO (?!\[(?!AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED))", re.IGNORECASE)


class Refused(Retryable):
    """The server answered a command with NO or BAD."""

    def __init__(self, command: str, answer: str) -> None:
        super().__init__(f"The IMAP server answered {command} with {answer}")
        self.answer = answer


class Line(NamedTuple):
    text: str
    literal: bytes | None


class Imap:
    """A session in the inbox, which it opens read-only."""

    def __init__(self, sock: socket.socket, heard: Callable[[], None]) -> None:
        self.validity = 0
        self.next_uid = 0
        """The UID that the next mail would get, as of the session's start."""
        self._socket = sock
        self._heard = heard
        loop = asyncio.get_running_loop()
        self._receive: Callable[[int], Awaitable[bytes]] = partial(loop.sock_recv, sock)
        self._writer: asyncio.StreamWriter | None = None
        self._buffer = bytearray()
        self._commands = 0
        self._capabilities: set[str] = set()
        self._has_news = False

    async def open(self, server: Server, credentials: Credentials) -> None:
        if server.starts_with_tls:
            await self._attach(server.host)
        if not (greeting := (await self._line()).text).upper().startswith("* OK"):
            raise Refused("the connection", greeting[:200])
        if not server.starts_with_tls:
            try:
                await self._command("STARTTLS")
            except Refused:
                server.require_loopback(self._socket.getpeername()[0])
                await self._attach(None)
            else:
                await self._attach(server.host)
        await self._sign_in(credentials)
        # NetEase opens no mailbox without this command, and some servers that do not offer it hang up on it.
        if "ID" in self._capabilities:
            await self._command('ID ("name" "Wakeline")')
        opened = " ".join(line.text for line in await self._command("EXAMINE INBOX")).upper()
        numbers = {name: int(number) for name, number in re.findall(r"\[(UIDVALIDITY|UIDNEXT) (\d{1,10})\]", opened)}
        self.validity = numbers.get("UIDVALIDITY", 0)
        self.next_uid = numbers.get("UIDNEXT") or max(await self._search("ALL"), default=0) + 1

    def close(self) -> None:
        if self._writer:
            self._writer.transport.abort()
        else:
            self._socket.close()

    async def uids_from(self, lowest: int) -> list[int]:
        self._has_news = False
        # `n:*` always includes the last mail, even if its UID is below n.
        return [uid for uid in await self._search(f"UID {lowest}:*") if uid >= lowest]

    async def uids_since(self, day: datetime) -> list[int]:
        return await self._search("SINCE " + "-".join(format_datetime(day).split()[1:4]))

    async def arrival(self, uid: int) -> datetime:
        """When the server received the mail. If it does not say, now."""
        found = _ARRIVED.search(" ".join(line.text for line in await self._command(f"UID FETCH {uid} (INTERNALDATE)")))
        with suppress(ValueError, OverflowError):
            arrived = parsedate_to_datetime(found[1].replace("-", " ", 2) if found else "")
            return arrived if arrived.tzinfo else arrived.replace(tzinfo=UTC)
        return datetime.now(UTC)

    async def fetch(self, uid: int, section: str = "") -> bytes | None:
        """The mail's first `MAX_MAIL_BYTES`, or None if it has been deleted."""
        try:
            lines = await self._command(f"UID FETCH {uid} (BODY.PEEK[{section}]<0.{MAX_MAIL_BYTES}>)")
        except Refused:
            if uid in await self._search(f"UID {uid}"):
                raise
            return None
        return next((line.literal for line in lines if line.literal is not None), None)

    async def wait_for_mail(self, *, idle_s: float, poll_s: float) -> None:
        """Returns when mail may have arrived."""
        if self._has_news:
            return
        if "IDLE" not in self._capabilities:
            await asyncio.sleep(poll_s)
            await self._command("NOOP")
            return
        tag = await self._start("IDLE")
        await self._answer(tag, "IDLE")
        with suppress(TimeoutError):
            async with asyncio.timeout(idle_s):
                while not self._has_news:
                    await self._line(timeout_s=None)
        await self._write(b"DONE")
        await self._answer(tag, "IDLE")

    async def _attach(self, tls_host: str | None) -> None:
        # What came before TLS began could be anyone's, so it must not be read as the server's.
        self._buffer.clear()
        context = tls_context() if tls_host else None
        reader, self._writer = await asyncio.open_connection(sock=self._socket, ssl=context, server_hostname=tls_host)
        self._receive = reader.read

    async def _sign_in(self, credentials: Credentials) -> None:
        await self._ask_capabilities()
        name, secret = credentials.username, await credentials.secret()
        try:
            if credentials.is_oauth:
                await self._authenticate("XOAUTH2", f"user={name}\x01auth=Bearer {secret}\x01\x01")
            elif "AUTH=PLAIN" in self._capabilities:
                await self._authenticate("PLAIN", f"\0{name}\0{secret}")
            else:
                user, password = name.encode(), secret.encode()
                await self._command(f"LOGIN {{{len(user)}}}", b"%b {%d}" % (user, len(password)), password)
        except Refused as refusal:
            cause = str(refusal).replace(secret, "[secret]")
            raise credentials.refused(cause) if _BAD_CREDENTIALS.match(refusal.answer) else Retryable(cause) from None
        await self._ask_capabilities()

    async def _authenticate(self, mechanism: str, response: str) -> None:
        # XOAUTH2 gives its error as a further challenge, which wants an empty line.
        await self._command(f"AUTHENTICATE {mechanism}", base64.b64encode(response.encode()), b"")

    async def _ask_capabilities(self) -> None:
        self._capabilities = {word for line in await self._command("CAPABILITY") for word in line.text.upper().split()}

    async def _search(self, criteria: str) -> list[int]:
        lines = [line.text for line in await self._command(f"UID SEARCH {criteria}")]
        found = " ".join(line for line in lines if line.upper().startswith("* SEARCH"))
        return sorted(set(map(int, re.findall(r"\b\d{1,10}\b", found))))

    async def _command(self, command: str, *continuations: bytes) -> list[Line]:
        """Returns the untagged lines of the answer. Each continuation is sent if the server asks for more."""
        tag, name = await self._start(command), command.removeprefix("UID ").partition(" ")[0]
        for more in continuations:
            if (lines := await self._answer(tag, name)) is not None:
                return lines
            await self._write(more)
        return await self._answer(tag, name) or []

    async def _start(self, command: str) -> str:
        self._commands += 1
        await self._write(f"w{self._commands} {command}".encode())
        return f"w{self._commands} "

    async def _answer(self, tag: str, command: str) -> list[Line] | None:
        """None if the server waits for more of the command."""
        lines, size = [], 0
        while not (line := await self._line()).text.startswith((tag, "+")):
            lines.append(line)
            size += len(line.text) + len(line.literal or b"") + _LINE_OVERHEAD
            _require_within(size, _LARGEST_ANSWER)
        if line.text.startswith("+"):
            return None
        if not (status := line.text.removeprefix(tag)).upper().startswith("OK"):
            raise Refused(command, status[:200])
        return lines

    async def _write(self, line: bytes) -> None:
        if self._writer:
            self._writer.write(line + b"\r\n")
        else:
            await asyncio.get_running_loop().sock_sendall(self._socket, line + b"\r\n")

    async def _line(self, timeout_s: float | None = _TIMEOUT_S) -> Line:
        """One response, with its last literal apart. It leaves the buffer only when it is whole."""
        text, literal, start = b"", None, 0
        while True:
            while (end := self._buffer.find(b"\n", start) + 1) == 0:
                _require_within(len(self._buffer) - start, _LONGEST_LINE)
                await self._fill(timeout_s)
            piece = bytes(self._buffer[start:end])
            text += piece
            if not (announced := _LITERAL.search(piece[-16:])):
                break
            start = end + int(announced[1])
            _require_within(start, _LARGEST_ANSWER)
            _require_within(len(text), _CHUNK)
            while len(self._buffer) < start:
                await self._fill(timeout_s)
            literal = bytes(self._buffer[end:start])
        del self._buffer[:end]
        line = Line(text.decode(errors="replace").strip(), literal)
        self._has_news |= bool(_NEW_MAIL.match(line.text))
        return line

    async def _fill(self, timeout_s: float | None) -> None:
        async with asyncio.timeout(timeout_s):
            chunk = await self._receive(_CHUNK)
        if not chunk:
            raise ConnectionResetError
        self._buffer += chunk
        # Until the inbox is open, the connection does not count as working.
        if self.next_uid:
            self._heard()


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise Retryable("The IMAP server's answer is too large")


@asynccontextmanager
async def open_inbox(
    server: Server, credentials: Credentials, context: Context, heard: Callable[[], None] = lambda: None
) -> AsyncIterator[Imap]:
    """`heard` is called whenever the server sends anything."""
    imap = Imap(await server.connect(context), heard)
    try:
        await imap.open(server, credentials)
        yield imap
    except OSError as error:
        raise server.unreachable(error) from None
    finally:
        imap.close()
