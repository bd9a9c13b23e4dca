"""What the gateway and a daemon share about transcribing voice notes."""

from typing import Literal, Self

from msgspec import Struct

MAX_VOICE_S = 600
MAX_VOICE_BYTES = 25_000_000
"""OpenAI's limit for an upload."""
MAX_TRANSCRIPT_LENGTH = 50_000

VoiceFailure = Literal["not_set_up", "too_long", "no_speech", "failed"]

FAILURE_REASONS: dict[VoiceFailure, str] = {
    "not_set_up": "transcription is not set up for this agent",
    "too_long": f"it is over {MAX_VOICE_S // 60} minutes or {MAX_VOICE_BYTES // 10**6} MB",
    "no_speech": "no speech was heard in it",
    "failed": "the transcription failed",
}


class Transcript(Struct, omit_defaults=True):
    """Either the words of a voice note, or why there are none."""

    text: str | None = None
    failure: VoiceFailure | None = None

    @classmethod
    def of(cls, heard: str) -> Self:
        return cls(text=heard.strip()[:MAX_TRANSCRIPT_LENGTH]) if heard.strip() else cls(failure="no_speech")
