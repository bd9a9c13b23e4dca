"""Secrets inside URLs: hiding them, and putting them back when a hidden URL is saved again."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

from wakeline.errors import BadRequest
from wakeline.i18n import msg

MASK = "***"

# A pattern rather than a URL parser, since a URL that cannot be parsed must be hidden too.
_PARTS = re.compile(r"([a-z][a-z0-9+.-]*://|)([^/?#]*@|)([^/?#]*)([^?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
_URL_IN_TEXT = re.compile(r"\b[a-z][a-z0-9+.-]{0,15}://[^\s'\"<>]+", re.IGNORECASE)
_PLAIN_SEGMENT = re.compile(r"[a-z]{0,12}|v\d{1,2}")
# What follows one of these in a path is taken for a secret, however plain it looks.
_BEFORE_A_SECRET = {"hook", "hooks", "webhook", "webhooks", "services", "trigger", "token", "key", "secret"}
# Replacing a shorter text, such as the 1 of `?v=1`, would garble a message and protect nothing.
_SHORTEST_SECRET = 6
# Each costs a pass over the text.
_MOST_SECRETS = 200


class _Url(NamedTuple):
    scheme: str
    userinfo: str
    host: str
    path: str
    query: str
    """With the fragment."""


def masked(value: Any, name: str = "") -> Any:
    """A config or the field `name` of one, with the userinfo, query and secret path of every URL hidden."""
    if isinstance(value, dict):
        return {key: masked(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, name) for item in value]
    url = _as_url(value, name)
    return "".join(_hidden(url)) if url else value


def unmasked(given: Any, stored: Any, name: str = "") -> Any:
    """`given`, with each part that `masked` hid taken from `stored`. A secret never moves to another host."""
    if isinstance(given, dict):
        fields = stored if isinstance(stored, dict) else {}
        return {key: unmasked(item, fields.get(key), str(key)) for key, item in given.items()}
    if given == masked(stored, name):
        return stored
    if isinstance(given, list):
        originals = _by_hidden_form(stored if isinstance(stored, list) else [], name)
        return [unmasked(item, originals.get(repr(item)), name) for item in given]
    url, real = _as_url(given, name), _as_url(stored, name)
    if url is None or MASK not in given or url == real:
        return given
    if real and (url.scheme, url.host) == (real.scheme, real.host):
        choices = zip(url, _hidden(real), real, strict=True)
        parts = [(part, kept if part == hidden else None) for part, hidden, kept in choices]
        if not any(MASK in part and kept is None for part, kept in parts):
            return "".join(kept or part for part, kept in parts)
    raise BadRequest(
        msg(
            "`config.{name}`: {mask} stands for a hidden part of a saved URL. Give the new URL in full",
            name=name,
            mask=MASK,
        )
    )


def masked_text(text: str) -> str:
    """For the message of a library's error, which may quote any URL."""
    return _URL_IN_TEXT.sub(lambda found: masked(found[0]), text)


def url_secrets(value: Any, name: str = "") -> list[str]:
    """The texts that `masked` hides, as written and decoded, for removal from a message."""
    if isinstance(value, dict):
        return [secret for key, item in value.items() for secret in url_secrets(item, str(key))]
    if isinstance(value, list):
        return [secret for item in value for secret in url_secrets(item, name)]
    url = _as_url(value, name)
    if url is None:
        return []
    pieces = [url.userinfo, *url.userinfo[:-1].split(":", 1), url.query]
    pieces += [pair.split("=", 1)[-1] for pair in re.split("[?&#]", url.query)]
    if (shown := _hidden(url).path) != url.path:
        hidden_path = url.path[len(shown) - len(MASK) :]
        pieces += [hidden_path, *hidden_path.split("/")]
    return [text for piece in pieces for text in (piece, unquote(piece)) if len(text) >= _SHORTEST_SECRET]


def without(secrets: Iterable[str], text: str) -> str:
    """The longest go first, since one secret may contain another."""
    for secret in sorted(secrets, key=len, reverse=True)[:_MOST_SECRETS]:
        text = text.replace(secret, "[secret]")
    return text


def _as_url(value: Any, name: str) -> _Url | None:
    """A text without a scheme counts only in a field that is named as a URL."""
    if not isinstance(value, str) or not (found := _PARTS.fullmatch(value.strip())):
        return None
    url = _Url(*found.groups())
    if not url.scheme and not name.endswith("url"):
        return None
    # An unescaped slash or question mark in a password leaves its start where the host should be.
    return url if _HOST.fullmatch(url.host) else _Url(url.scheme, "", "", "".join(url[1:]), "")


def _hidden(url: _Url) -> _Url:
    return url._replace(
        userinfo=url.userinfo and f"{MASK}@", path=_hidden_path(url.path), query=url.query and url.query[0] + MASK
    )


def _hidden_path(path: str) -> str:
    """A path is shown only as far as it is made of short, plain words."""
    shown: list[str] = []
    for segment in path.split("/"):
        if not _PLAIN_SEGMENT.fullmatch(segment) or (segment and shown and shown[-1] in _BEFORE_A_SECRET):
            return "/".join([*shown, MASK])
        shown.append(segment)
    return path


def _by_hidden_form(items: list[Any], name: str) -> dict[str, Any]:
    """A form that several items share leads to None, since it does not say which one is meant."""
    found: dict[str, Any] = {}
    for item in items:
        form = repr(masked(item, name))
        found[form] = None if form in found else item
    return found
