"""Translates a message's files, completes those that an event only names, and downloads them."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress

from wakeline.adapters.api import (
    Attachment,
    BadRequest,
    Embed,
    Forward,
    Part,
    Permanent,
    Placeholder,
    ProviderError,
    Text,
    Voice,
    fetch_file,
    shaped,
)
from wakeline.adapters.slack.client import Client
from wakeline.adapters.slack.payloads import SharedFile

FILE_HOSTS = ("files.slack.com", "files-origin.slack.com")

# Slack wants its acknowledgement within three seconds.
_COMPLETION_TIMEOUT_S = 1
_MAX_CAPTION_BYTES = 1 << 20
_CUE = re.compile(r"^[\d:.]+ --> .*\n((?:.+\n?)+)", re.MULTILINE)
_UNAVAILABLE = {"tombstone": "a deleted file", "hidden_by_limit": "a file that the workspace's plan hides"}


def attachment_of(file: SharedFile) -> Attachment | None:
    """`ref` is the file's URL, or its id where Slack Connect gives nothing else."""
    ref = file.url_private or (file.id if file.is_stub else None)
    if not ref or file.is_external or file.mode in _UNAVAILABLE:
        return None
    return Attachment(name=file.name or file.title or "file", ref=ref, content_type=file.mimetype, size=file.size)


def content_of_file(file: SharedFile) -> list[Part]:
    """What Slack shows of a file besides its name."""
    attachment = attachment_of(file)
    if file.is_external:
        return [Embed(kind="external file", title=file.title or file.name, url=file.external_url or file.url_private)]
    if attachment is None:
        name = file.title or file.name
        return [
            Placeholder(_UNAVAILABLE.get(file.mode or "", f"a file that the app may not read {name or ''}".strip()))
        ]
    if file.mode == "email":
        words = "\n\n".join(filter(None, (file.subject or file.title, file.plain_text or file.preview_plain_text)))
        senders = ", ".join(filter(None, (sender.original or sender.address for sender in file.senders)))
        return [Forward(content=[Text(words)], author=senders or None, place="email")]
    preview = file.transcription.preview if file.transcription else None
    transcript, is_cut = (preview.content, preview.has_more) if preview else (None, False)
    content: list[Part] = []
    if file.subtype == "slack_audio":
        duration_s = file.duration_ms / 1000 if file.duration_ms else None
        # A voice note without its whole transcript is transcribed by the daemon.
        content.append(Voice(file=attachment, transcript=None if is_cut else transcript or None, duration_s=duration_s))
    if transcript and (is_cut or not content):
        content.append(Embed(kind="start of a transcript" if is_cut else "transcript", text=transcript))
    title = file.title if file.title != attachment.name else None
    if title or file.alt_txt or file.preview:
        text = "\n".join(filter(None, (file.alt_txt, file.preview)))
        content.append(Embed(kind="file preview", title=title, text=text or None, fields=[("file", attachment.name)]))
    return content


class Files:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def completed(self, file: SharedFile) -> SharedFile:
        """The file with its details and its whole transcript, as far as Slack gives them quickly."""
        with suppress(ProviderError, TimeoutError):
            async with asyncio.timeout(_COMPLETION_TIMEOUT_S):
                if file.is_stub and file.id:
                    file = await self._info(file.id)
                preview = file.transcription.preview if file.transcription else None
                if preview and preview.has_more and file.vtt and (spoken := await self._captions(file.vtt)):
                    preview.content, preview.has_more = spoken, False
        return file

    async def download(self, ref: str) -> AsyncIterator[bytes]:
        url = ref if "/" in ref else (await self._info(ref)).url_private
        if not url:
            raise Permanent("Slack does not let the app read this file")
        client = self._client
        async for chunk in fetch_file(
            client.context.http, url, domains=FILE_HOSTS, api_url=client.api_url, headers=client.headers
        ):
            yield chunk

    async def _info(self, file_id: str) -> SharedFile:
        try:
            return shaped((await self._client.read("files.info", file=file_id)).get("file"), SharedFile)
        except BadRequest:
            raise Permanent("Slack's answer to files.info cannot be read") from None

    async def _captions(self, url: str) -> str:
        """The words of a WebVTT file."""
        data = bytearray()
        async for chunk in self.download(url):
            data += chunk
            if len(data) > _MAX_CAPTION_BYTES:
                raise Permanent("The transcript is too large")
        cues = _CUE.findall(data.decode(errors="replace").replace("\r\n", "\n"))
        return " ".join(line.removeprefix("- ") for cue in cues for line in cue.splitlines())
