"""The REST routes of the board and of notifications."""

from fastapi import APIRouter

from wakeline.api.direct import DirectRoute

routers: list[APIRouter] = []
routes: list[DirectRoute] = []
