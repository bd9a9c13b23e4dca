"""Transcribes the voice notes of a turn's events, and has the gateway keep the words with their messages."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon.voice.engines import Engine
from wakeline.agent.events import Attachment
from wakeline.agent.retries import until_answered
from wakeline.common.logs import log
from wakeline.wire.voice import MAX_VOICE_BYTES, MAX_VOICE_S, Transcript

TIME_LIMIT_S = 600
"""For all the voice notes of one claim or follow-up. It includes a model's download, and waiting for other turns."""


@dataclass
class _VoiceNote:
    file: Attachment
    duration_s: float


class Transcriber:
    """Serves one attempt at a turn, and tries each voice note once."""

    def __init__(self, engine: Engine | None, client: Client) -> None:
        self._engine, self._client = engine, client
        self._tried: set[str] = set()

    async def transcribe(self, cloud_events: Sequence[dict[str, Any]]) -> bool:
        """Returns whether a message has changed, so that the events and prompts must be read again."""
        changed, deadline = False, asyncio.get_running_loop().time() + TIME_LIMIT_S
        for event in cloud_events:
            entry = (event.get("data") or {}).get("entry") or {}
            for message in (entry, *entry.get("refers_to", ())):
                for note in _untranscribed(message.get("content") or ()):
                    if note.file.path not in self._tried:
                        self._tried.add(note.file.path)
                        changed |= await self._save(note, await self._listen(note, deadline))
        return changed

    async def _listen(self, note: _VoiceNote, deadline: float) -> Transcript:
        if self._engine is None:
            log.warning("a voice note was not transcribed: install the extra `voice`, or give --voice-url")
            return Transcript(failure="not_set_up")
        if note.duration_s > MAX_VOICE_S or (note.file.size or 0) > MAX_VOICE_BYTES:
            return Transcript(failure="too_long")
        try:
            async with asyncio.timeout_at(deadline):
                audio = await self._client.request("GET", note.file.path)
                if len(audio) > MAX_VOICE_BYTES:
                    return Transcript(failure="too_long")
                return await self._engine.transcribe(audio, note.file)
        except Exception as error:  # Whatever went wrong, the rest of the message must still be answered.
            log.warning("a voice note was not transcribed", error=str(error) or "It took too long")
            return Transcript(failure="failed")

    async def _save(self, note: _VoiceNote, transcript: Transcript) -> bool:
        request = partial(self._client.request, "PUT", f"{note.file.path}/transcript", json=transcript)
        try:
            await until_answered("transcript", request)
        except GatewayError as error:
            log.warning("a transcript was not stored", error=error.message)
            return False
        return True


def _untranscribed(parts: Sequence[dict[str, Any]]) -> Iterator[_VoiceNote]:
    for part in parts:
        if part["type"] == "voice" and part.get("file") and not part.get("transcript"):
            yield _VoiceNote(msgspec.convert(part["file"], Attachment), part.get("duration_s") or 0)
        yield from _untranscribed(part.get("content", ()))
