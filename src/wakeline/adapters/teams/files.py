"""Sends files to Teams: a small picture inline, and any other file to the OneDrive of a person who accepts it."""

import hmac
import io
from base64 import b64encode
from contextlib import suppress
from typing import Any

from msgspec import Struct

from wakeline.adapters.api import Context, File, Forbidden, ProviderError, call, is_provider_url, same_secret, shaped
from wakeline.adapters.teams import markdown
from wakeline.adapters.teams.client import Connector
from wakeline.adapters.teams.config import TeamsConfig
from wakeline.adapters.teams.payloads import Activity

_PICTURES = ("image/png", "image/jpeg", "image/gif")
_MAX_PICTURE_BYTES = 1_000_000
# OneDrive requires each chunk but the last to be a multiple of 320 KiB.
_CHUNK_BYTES = 32 * (320 << 10)


class Offer(Struct):
    file: str
    proof: str


class UploadInfo(Struct, rename="camel"):
    name: str
    upload_url: str
    content_url: str
    unique_id: str
    file_type: str = ""


class Consent(Struct, rename="camel"):
    action: str
    context: Offer
    upload_info: UploadInfo | None = None


def is_picture(file: File) -> bool:
    return file.content_type in _PICTURES and len(file.content) <= _MAX_PICTURE_BYTES


class Files:
    def __init__(self, config: TeamsConfig, context: Context, connector: Connector) -> None:
        self._config = config
        self._context = context
        self._connector = connector

    def message(self, conversation_id: str, caption: str, file: File) -> dict[str, Any]:
        attachment: dict[str, Any]
        if is_picture(file):
            url = f"data:{file.content_type};base64,{b64encode(file.content).decode()}"
            attachment = {"contentType": file.content_type, "contentUrl": url}
        else:
            offer = {"file": file.id, "proof": self._sign_offer(conversation_id, file.id)}
            card = {
                "description": "",
                "sizeInBytes": len(file.content),
                "acceptContext": offer,
                "declineContext": offer,
            }
            attachment = {"contentType": "application/vnd.microsoft.teams.card.file.consent", "content": card}
        return markdown.message(caption) | {"attachments": [attachment | {"name": file.name}]}

    async def handle_consent(self, activity: Activity) -> None:
        """Acts on a person's Allow or Decline. The consent card is deleted last, so that a failure can be retried."""
        consent, conversation_id = shaped(activity.value, Consent), activity.conversation.id
        # The offer comes back from the person's own client, so its signature is checked.
        if not same_secret(consent.context.proof, self._sign_offer(conversation_id, consent.context.file)):
            raise Forbidden("That file was not offered in this conversation")
        url = self._connector.conversation_url(activity.service_url, conversation_id, "activities")
        if consent.action == "accept" and consent.upload_info:
            file = await self._context.file(consent.context.file)
            message = (
                await self._upload(file, consent.upload_info) if file else markdown.message("The file has expired.")
            )
            await self._connector.request("POST", url, json=message)
        if offer_id := activity.reply_to_id:
            url = self._connector.conversation_url(activity.service_url, conversation_id, "activities", offer_id)
            with suppress(ProviderError):
                await self._connector.request("DELETE", url)

    async def _upload(self, file: File, upload_info: UploadInfo) -> dict[str, Any]:
        """Returns the message that shows the uploaded file."""
        config, size = self._config, len(file.content)
        if not is_provider_url(
            upload_info.upload_url, domains=config.domains("sharepoint.com"), api_url=config.api_url
        ):
            raise Forbidden("The upload address is not on one of Microsoft's own hosts")
        for start in range(0, size, _CHUNK_BYTES):
            chunk = file.content[start : start + _CHUNK_BYTES]
            headers = {"Content-Range": f"bytes {start}-{start + len(chunk) - 1}/{size}"}
            response = await call(
                self._context.http,
                "PUT",
                upload_info.upload_url,
                data=io.BytesIO(chunk),
                headers=headers,
                timeout_s=120,
            )
            if not response.ok:
                raise response.failure("from OneDrive")
        card = {
            "contentType": "application/vnd.microsoft.teams.card.file.info",
            "contentUrl": upload_info.content_url,
            "name": upload_info.name,
            "content": {"uniqueId": upload_info.unique_id, "fileType": upload_info.file_type},
        }
        return {"type": "message", "attachments": [card]}

    def _sign_offer(self, conversation_id: str, file_id: str) -> str:
        key = self._config.app_secret.get_secret_value().encode()
        return hmac.digest(key, ascii(("file offer", conversation_id, file_id)).encode(), "sha256").hex()
