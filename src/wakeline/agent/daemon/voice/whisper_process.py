"""The program that runs faster-whisper: `python -m … MODEL` reads audio on stdin and writes a `Transcript` as JSON.

A process of its own can be ended at a deadline, gives its memory back, and keeps a decoder's crash from the daemon.
"""

import io
import os
import sys

import av
import numpy
from faster_whisper import WhisperModel  # type: ignore[import-untyped]
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray

from wakeline.wire import json
from wakeline.wire.voice import MAX_VOICE_S, Transcript

_SAMPLE_RATE = 16_000
# FFmpeg also reads playlists, which would make it open other files and addresses.
_FORMATS = "ogg,mov,matroska,mp3,wav,flac,aac,amr,caf,aiff"


def _decode(audio: bytes) -> NDArray[numpy.float32] | None:
    """None if the audio is too long. Decoding stops at the limit, since a small file can hold hours."""
    resampler = av.AudioResampler(format="flt", layout="mono", rate=_SAMPLE_RATE)
    samples = bytearray()
    with av.open(io.BytesIO(audio), "r", options={"format_whitelist": _FORMATS}) as container:
        for frame in container.decode(audio=0):
            for resampled in resampler.resample(frame):
                samples += resampled.to_ndarray().tobytes()
            if len(samples) > MAX_VOICE_S * _SAMPLE_RATE * numpy.float32().itemsize:
                return None
    return numpy.frombuffer(samples, numpy.float32)


def _load(name: str) -> WhisperModel:
    options = {"device": "cpu", "compute_type": "int8", "cpu_threads": min(os.cpu_count() or 1, 4)}
    try:
        return WhisperModel(name, local_files_only=True, **options)
    except (LocalEntryNotFoundError, RuntimeError):  # The latter follows a download that was interrupted.
        return WhisperModel(name, **options)


def _transcribe(model_name: str, audio: bytes) -> Transcript:
    samples = _decode(audio)
    if samples is None:
        return Transcript(failure="too_long")
    # Without the filter for voice activity, Whisper makes up words for silence.
    segments, _ = _load(model_name).transcribe(samples, vad_filter=True, condition_on_previous_text=False)
    return Transcript.of("".join(segment.text for segment in segments))


if __name__ == "__main__":
    os.nice(5)
    try:
        transcript = _transcribe(sys.argv[1], sys.stdin.buffer.read())
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    sys.stdout.buffer.write(json.encode(transcript))
