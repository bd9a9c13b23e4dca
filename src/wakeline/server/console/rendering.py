"""Renders a view to HTML with Jinja."""

import asyncio
from datetime import datetime
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from wakeline.common import clock
from wakeline.common.markdown_html import markdown, page_budget
from wakeline.common.text_html import as_typed
from wakeline.server.console.assets import asset_url
from wakeline.server.console.edit_forms import base_version_fields
from wakeline.server.console.languages import label, language_of, translate, translate_message
from wakeline.server.console.markup import guide, with_code
from wakeline.server.console.plain_words import in_plain_words
from wakeline.workspace.identity import passwords

THEMES = ("system", "light", "dark")
THEME_COOKIE = "wakeline_theme"
UNITS = {clock.DAY: "{n} d", clock.HOUR: "{n} h", clock.MINUTE: "{n} min", clock.SECOND: "{n} s", 1: "{n} ms"}

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # Under `no-referrer` a browser would also blank the `Origin` that the CSRF guard reads.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class View:
    """A template's name and the values that it is rendered with."""

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template = template
        self.values = values


async def render(request: Request, view: View, status: int = 200) -> HTMLResponse:
    language, theme = language_of(request), request.cookies.get(THEME_COOKIE)
    common = {
        "language": language,
        "theme": theme if theme in THEMES else THEMES[0],
        "path": request.scope["path"],
        "query": dict(request.query_params),
    }

    def html() -> str:
        with page_budget():
            return _environment(language).get_template(f"{view.template}.html").render(common | view.values)

    return HTMLResponse(await asyncio.to_thread(html), status, HEADERS)


def url(*segments: object, **query: object) -> str:
    """Builds a console URL. Without path segments, it points to the current page with a new query."""
    path = "".join("/" + quote(str(segment), safe="") for segment in segments)
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given or not path else path


def _duration(language: str, millis: float) -> str:
    size = next((size for size in UNITS if millis >= size), 1)
    return translate(language, UNITS[size], n=f"{round(max(millis, 0) / size, 1 if size > 1 else None):g}")


def _millis_between(start: str, end: str) -> int:
    return clock.millis((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())


@cache
def _environment(language: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("wakeline.server.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        _=partial(translate, language),
        url=url,
        asset=asset_url,
        base_version_fields=base_version_fields,
        between=_millis_between,
        min_password=passwords.MIN_LENGTH,
    )
    environment.filters.update(
        label=partial(label, language),
        markdown=markdown,
        as_typed=as_typed,
        with_code=with_code,
        plain=in_plain_words,
        duration=partial(_duration, language),
        message=partial(translate_message, language),
        guide=lambda text: guide(translate_message(language, text)),
        iso=clock.iso,
        number="{:,}".format,
    )
    return environment
