"""Says which files WhatsApp takes, and as what."""

from typing import NamedTuple

from wakeline.adapters.api import File

_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENTS = (
    *("text/plain", "application/pdf", "application/msword", "application/vnd.ms-excel"),
    *("application/vnd.ms-powerpoint", f"{_OFFICE}.wordprocessingml.document", f"{_OFFICE}.spreadsheetml.sheet"),
    f"{_OFFICE}.presentationml.presentation",
)
_KINDS = {
    **dict.fromkeys(("image/jpeg", "image/png"), "image"),
    **dict.fromkeys(("audio/aac", "audio/amr", "audio/mpeg", "audio/mp4", "audio/ogg"), "audio"),
    **dict.fromkeys(("video/mp4", "video/3gpp"), "video"),
    **dict.fromkeys(_DOCUMENTS, "document"),
}
_MEGABYTES = {"image": 5, "audio": 16, "video": 16, "document": 100}


class Format(NamedTuple):
    kind: str
    content_type: str


def format_of(file: File) -> Format | None:
    """None for a file that WhatsApp would refuse. It knows one type of text, as which all text goes."""
    content_type = file.content_type.partition(";")[0].strip().lower()
    if content_type.startswith("text/") or content_type == "application/json":
        content_type = "text/plain"
    kind = _KINDS.get(content_type)
    return Format(kind, content_type) if kind and 0 < len(file.content) <= _MEGABYTES[kind] * 10**6 else None
