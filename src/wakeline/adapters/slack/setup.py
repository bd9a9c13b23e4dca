"""The scopes that the Slack app needs, and the set-up guide with its app manifest."""

import json

from wakeline.adapters.api import msg

SCOPES = {
    "app_mentions:read": "mentions are not received",
    "channels:history": "messages in public channels are not received",
    "channels:read": "nothing is caught up on after downtime",
    "chat:write": "replies, streams and the status cannot be sent",
    "files:read": "attachments cannot be fetched",
    "files:write": "files cannot be sent",
    "groups:history": "messages in private channels are not received",
    "groups:read": "nothing is caught up on after downtime",
    "im:history": "direct messages are not received",
    "im:read": "nothing is caught up on after downtime",
    "mpim:history": "group direct messages are not received",
    "mpim:read": "nothing is caught up on after downtime",
    "reactions:read": "reactions are not received",
    "reactions:write": "reactions cannot be sent",
    "users:read": "every sender counts as a stranger",
}
_EVENTS = [
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
    "reaction_added",
    "reaction_removed",
]
_MAX_APP_NAME_LENGTH = 35


def guide(agent_name: str) -> str:
    name = agent_name[:_MAX_APP_NAME_LENGTH]
    manifest = {
        "display_information": {"name": name},
        "features": {
            "bot_user": {"display_name": name, "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": _EVENTS},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
        },
    }
    return msg(
        "1. Open https://api.slack.com/apps, choose **Create New App**, then **From a manifest**, and "
        "paste the manifest below.\n"
        "2. Under **Install App**, install it to your workspace. The *Bot User OAuth Token* is "
        "`bot_token`.\n"
        "3. Under **Basic Information**, generate an *App-Level Token* with the scope "
        "`connections:write`. That is `app_token`.\n\n"
        "This uses Socket Mode, which needs no public address. For the Events API, give the *Signing "
        "Secret* as\n"
        "`signing_secret` instead of an `app_token`.\n\n"
        "```json\n"
        "{manifest}\n"
        "```\n",
        manifest=json.dumps(manifest, indent=2, ensure_ascii=False),
    )
