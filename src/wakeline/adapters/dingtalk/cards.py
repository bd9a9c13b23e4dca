"""Cards, made from the public templates that DingTalk's own SDK uses, so that nobody has to build one."""

import secrets
from typing import Any

from wakeline.adapters.api import CARD_ID_PREFIX, BadRequest, Card, Option, Permanent
from wakeline.adapters.dingtalk.chats import user_of
from wakeline.adapters.dingtalk.client import Client, compact
from wakeline.adapters.dingtalk.payloads import CardCreated

_BUTTONS_TEMPLATE = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"


async def deliver(client: Client, channel_id: str, template: str, track_id: str, values: dict[str, str]) -> str:
    """Returns the entry id: the key by which the card's message is quoted and recalled."""
    body: dict[str, Any] = {"cardTemplateId": template, "outTrackId": track_id, "callbackType": "STREAM"}
    body["cardData"] = {"cardParamMap": values}
    if user_id := user_of(channel_id):
        body["openSpaceId"] = f"dtv1.card//IM_ROBOT.{user_id}"
        body["imRobotOpenSpaceModel"] = {"supportForward": False}
        body["imRobotOpenDeliverModel"] = {"spaceType": "IM_ROBOT"}
    else:
        body["openSpaceId"] = f"dtv1.card//IM_GROUP.{channel_id}"
        body["imGroupOpenSpaceModel"] = {"supportForward": False}
        body["imGroupOpenDeliverModel"] = {"robotCode": client.robot_code}
    created = await client.request("POST", "card/instances/createAndDeliver", body, CardCreated)
    delivery = created.result.deliver_results[0]
    if not delivery.success:
        raise Permanent(f"DingTalk did not deliver the card: {delivery.error_msg}")
    return delivery.carrier_id or track_id


async def update(client: Client, track_id: str, values: dict[str, str]) -> None:
    await client.request("PUT", "card/instances", {"outTrackId": track_id, **_changing(values)}, dict)


async def ask(client: Client, channel_id: str, text: str, card: Card) -> str:
    buttons = [
        {"text": option.label, "id": f"{option.value}:{option.label}", "request": True, "color": "blue"}
        for option in card.options
    ]
    # DingTalk takes each id once, so a second try needs another.
    track_id = f"{card.id}.{secrets.token_hex(4)}"
    return await deliver(client, channel_id, _BUTTONS_TEMPLATE, track_id, {"markdown": text, **_showing(buttons)})


def read_press(track_id: str, button_id: str) -> tuple[str, Option]:
    if not track_id.startswith(CARD_ID_PREFIX):
        raise BadRequest("The card is not one of Wakeline's")
    value, _, label = button_id.partition(":")
    return track_id.partition(".")[0], Option(value, label)


def answered(option: Option) -> dict[str, Any]:
    """The response to a press that shows the answer in place of the buttons."""
    return _changing({"tips": f"✓ {option.label}", **_showing([])})


def _showing(buttons: list[dict[str, Any]]) -> dict[str, str]:
    return {"sys_full_json_obj": compact({"msgButtons": buttons})}


def _changing(values: dict[str, str]) -> dict[str, Any]:
    return {"cardData": {"cardParamMap": values}, "cardUpdateOptions": {"updateCardDataByKey": True}}
