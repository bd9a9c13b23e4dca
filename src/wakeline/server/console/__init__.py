"""The web console: server-rendered pages, and their routers."""

from fastapi import APIRouter

from wakeline.server.console import assets
from wakeline.server.console.pages import (
    account,
    agents,
    audit,
    bindings,
    board,
    channels,
    chat,
    entrance,
    home,
    inbox,
    items,
    linked_accounts,
    overview,
    people,
    repairs,
    search,
    sso,
    trace,
    triggers,
    usage,
)

routers: list[APIRouter] = [
    assets.router,
    entrance.router,
    sso.router,
    audit.section.router,
    *(page.section.router for page in (home, account, linked_accounts, inbox, search, board, items, chat)),
    *(page.section.router for page in (overview, trace, repairs, agents, bindings, channels, triggers, usage, people)),
]
