"""The web pages."""

from fastapi import APIRouter

routers: list[APIRouter] = []
