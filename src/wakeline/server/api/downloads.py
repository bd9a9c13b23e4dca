"""Sends a stored file as an HTTP response."""

from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from wakeline.pipeline.tools.attachments import OpenedFile


def download(file: OpenedFile) -> Response:
    """The content type that the sender claims is not used, so that a browser saves the file and never runs it."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Length": str(file.size),
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(file.chunks(), headers=headers, media_type="application/octet-stream")
