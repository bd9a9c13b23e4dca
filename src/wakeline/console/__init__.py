"""The web pages."""

from fastapi import APIRouter

from wakeline.console import assets
from wakeline.console.pages import account, board, entrance, home, inbox, items

routers: list[APIRouter] = [
    assets.router,
    entrance.router,
    *(page.section.router for page in (home, account, inbox, board, items)),
]
