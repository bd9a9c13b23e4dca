"""Chooses which of a turn's files go to the model as images. The prompt names every file's path in any case."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wakeline.agent.events import LocalFile
from wakeline.wire.images import SIGNATURE_LENGTH, image_type

# Each image stays in the model's context, so more than an album's worth are left for the agent to open.
_MAX_IMAGES = 10
_MAX_TOTAL_BYTES = 32 << 20


@dataclass(frozen=True)
class Image:
    path: Path
    media_type: str

    def as_base64(self) -> str:
        return base64.b64encode(self.path.read_bytes()).decode()


def images_among(files: Sequence[LocalFile], max_bytes: int | None) -> list[Image]:
    """`max_bytes` limits each image, for a program that may not scale large ones down itself."""
    images: list[Image] = []
    room = _MAX_TOTAL_BYTES
    for file in files:
        try:
            with file.path.open("rb") as opened:
                media_type, size = image_type(opened.read(SIGNATURE_LENGTH)), file.path.stat().st_size
        except OSError:
            continue  # The agent has already moved or deleted the file.
        if media_type and size <= min(room, max_bytes or room) and len(images) < _MAX_IMAGES:
            images.append(Image(file.path, media_type))
            room -= size
    return images
