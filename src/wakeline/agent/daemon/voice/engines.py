"""The two ways to transcribe audio: faster-whisper on this machine, and an OpenAI-compatible endpoint."""

import asyncio
import contextlib
import io
import mimetypes
import sys
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Protocol

import aiohttp
import msgspec

from wakeline.agent.daemon.processes import spawn
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.events import Attachment
from wakeline.wire.voice import Transcript

# The smallest model that is dependable beyond English. Larger ones are slower than speech on a small server's CPU.
_LOCAL_MODEL = "small"
_ENDPOINT_MODEL = "whisper-1"
# OpenAI takes the format from the file's name, and knows only these extensions.
_EXTENSIONS = {f".{name}" for name in ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm")}


class TranscriptionFailed(Exception):
    """The message is for the daemon's log."""


class Engine(Protocol):
    async def transcribe(self, audio: bytes, file: Attachment) -> Transcript: ...


def choose_engine(settings: Settings) -> Engine | None:
    model = (settings.voice_model or "").strip()
    if model.lower() == "off":
        return None
    if settings.voice_url:
        return Endpoint(settings.voice_url.strip(), model or _ENDPOINT_MODEL, settings.voice_api_key)
    return LocalWhisper(model or _LOCAL_MODEL) if find_spec("faster_whisper") else None


class LocalWhisper:
    def __init__(self, model: str) -> None:
        folder = Path(model).expanduser()
        self._model = str(folder.resolve()) if folder.is_dir() else model if "/" in model else model.lower()
        self._one_at_a_time = asyncio.Lock()

    async def transcribe(self, audio: bytes, file: Attachment) -> Transcript:
        command = [sys.executable, "-P", "-m", f"{__package__}.whisper_process", self._model]
        async with self._one_at_a_time, spawn(command, Path("/"), {"HF_HUB_DISABLE_TELEMETRY": "1"}) as child:
            with contextlib.suppress(ConnectionError):  # If it has already exited, its status says why.
                child.stdin.write(audio)
                await child.stdin.drain()
            child.stdin.close()
            output = await child.stdout.read()
            if failure := await child.failure():
                raise TranscriptionFailed(failure)
        return msgspec.json.decode(output, type=Transcript)


class _EndpointAnswer(msgspec.Struct):
    text: str


class Endpoint:
    def __init__(self, url: str, model: str, key: str | None) -> None:
        self._url = url.rstrip("/").removesuffix("/audio/transcriptions") + "/audio/transcriptions"
        self._model = model
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    async def transcribe(self, audio: bytes, file: Attachment) -> Transcript:
        form = aiohttp.FormData({"model": self._model, "response_format": "json"})
        form.add_field("file", io.BytesIO(audio), filename=f"voice{_extension(file)}")
        try:
            async with (
                aiohttp.ClientSession(trust_env=True) as http,
                http.post(self._url, data=form, headers=self._headers, allow_redirects=False) as response,
            ):
                # The body of a refusal is not logged, because it may quote the key.
                if response.status != 200:
                    raise TranscriptionFailed(f"The endpoint answered with status {response.status}")
                return Transcript.of(msgspec.json.decode(await response.read(), type=_EndpointAnswer).text)
        except aiohttp.ClientError as error:
            raise TranscriptionFailed(f"No answer from the endpoint ({type(error).__name__})") from None


def _extension(file: Attachment) -> str:
    """Chat apps record in Ogg, also under the names `.oga` and `.opus`."""
    candidates = (PurePath(file.name).suffix.lower(), mimetypes.guess_extension(file.content_type or ""))
    return next((it for it in candidates if it in _EXTENSIONS), ".ogg")
