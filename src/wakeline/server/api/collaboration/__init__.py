"""The REST routes of the board and of notifications."""

from fastapi import APIRouter

from wakeline.server.api.collaboration import comments, items, notifications, projects

routers: list[APIRouter] = [projects.router, items.router, comments.router, notifications.router]
