"""Spoken audio, and the Whisper model that `scripts/test` converts."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import av

from tests.support.needs import require


def whisper_tiny():
    folder = Path(sys.prefix) / "models" / "whisper-tiny"
    require((folder / "converted").exists(), "The converted openai/whisper-tiny")
    return str(folder)


def spoken(words):
    """As Telegram records: mono Opus at 48 kHz, in Ogg."""
    espeak = require(shutil.which("espeak-ng"), "espeak-ng")
    wave = subprocess.run([espeak, "-v", "en-us", "-s", "140", "--stdout", words], capture_output=True, check=True)
    with av.open(io.BytesIO(wave.stdout)) as source:
        return _encoded(source.decode(audio=0), "ogg", "libopus", 48_000)


def silence(seconds):
    frame = av.AudioFrame(format="s16", layout="mono", samples=8000)
    frame.sample_rate = 8000
    frame.planes[0].update(bytes(frame.planes[0].buffer_size))
    return _encoded([frame] * seconds, "flac", "flac", 8000)


def _encoded(frames, container, codec, rate):
    output = io.BytesIO()
    with av.open(output, "w", format=container) as target:
        stream = target.add_stream(codec, rate=rate, layout="mono")
        for frame in [*frames, None]:
            target.mux(stream.encode(frame))
    return output.getvalue()
