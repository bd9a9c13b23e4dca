"""OpenAI's `POST /v1/audio/transcriptions`. A file's "words" are its bytes, read as UTF-8."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

KEY = "sk-made-up-voice-key"
_FORMATS = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm")
_MODELS = ("whisper-1", "gpt-4o-transcribe", "gpt-4o-mini-transcribe")


def _error(status, message):
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)


class FakeTranscriptionApi:
    def __init__(self):
        self.uploads = 0
        self.answering = asyncio.Event()
        self.answering.set()

    @asynccontextmanager
    async def serving(self):
        app = web.Application(client_max_size=25 << 20)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        async with TestServer(app) as server:
            self.url = str(server.make_url("/v1"))
            yield self
            self.answering.set()

    async def _transcribe(self, request):
        if (given := request.headers.get("Authorization")) != f"Bearer {KEY}":
            return _error(401, f"Incorrect API key provided: {given}")
        form = await request.post()
        if not isinstance(file := form.get("file"), web.FileField):
            return _error(400, "`file` is required, as multipart/form-data")
        with file.file:
            words = file.file.read().decode()
        if form.get("model") not in _MODELS or form.get("response_format", "json") != "json":
            return _error(400, "Unknown `model` or `response_format`")
        if file.filename.rpartition(".")[2] not in _FORMATS:
            return _error(400, f"Invalid file format. Supported formats: {_FORMATS}")
        self.uploads += 1
        await self.answering.wait()
        return web.json_response({"text": words, "usage": {"type": "duration", "seconds": 1}})
