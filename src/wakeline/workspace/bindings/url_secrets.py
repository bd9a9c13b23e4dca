"""Masks secrets in URLs, and restores them when a masked URL is saved again."""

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
_PLAIN_SEGMENT = re.compile(r"[a-z]{0,12}|v\d{1,2}(\.\d)?")
# The path segment after one of these is treated as a secret, even if it looks like a plain word.
_BEFORE_A_SECRET = {"hook", "hooks", "webhook", "webhooks", "services", "trigger", "token", "key", "secret"}
# Replacing a shorter text, such as the 1 of `?v=1`, would garble a message and protect nothing.
_SHORTEST_SECRET = 6
# Each secret costs one scan of the text, so their number is limited.
_MOST_SECRETS = 200


class _Url(NamedTuple):
    scheme: str
    userinfo: str
    host: str
    path: str
    query: str
    """The query and the fragment."""


def masked(value: Any, name: str = "") -> Any:
    """Returns a config, or its field `name`, with the userinfo, query and secret path of every URL masked."""
    if isinstance(value, dict):
        return {key: masked(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, name) for item in value]
    url = _as_url(value, name)
    return "".join(_hidden(url)) if url else value


def unmasked(given: Any, stored: Any, name: str = "") -> Any:
    """Returns `given` with its masked parts restored from `stored`. A secret is never restored for another host."""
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
    """Masks every URL in free text, such as a library's error message."""
    return _URL_IN_TEXT.sub(lambda found: masked(found[0]), text)


def url_secrets(value: Any, name: str = "") -> list[str]:
    """Returns the texts that `masked` hides, both as written and decoded, for removal from a message."""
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
    """Replaces the secrets in `text`, longest first, since one secret may contain another."""
    for secret in sorted(secrets, key=len, reverse=True)[:_MOST_SECRETS]:
        text = text.replace(secret, "[secret]")
    return text


def _as_url(value: Any, name: str) -> _Url | None:
    """Splits `value` if it is a URL. Text without a scheme counts as one only if the field's name ends in `url`."""
    if not isinstance(value, str) or not (found := _PARTS.fullmatch(value.strip())):
        return None
    url = _Url(*found.groups())
    if not url.scheme and not name.endswith("url"):
        return None
    # An unescaped `/` or `?` in a password puts part of it where the host should be, so the host is masked too.
    return url if _HOST.fullmatch(url.host) else _Url(url.scheme, "", "", "".join(url[1:]), "")


def _hidden(url: _Url) -> _Url:
    return url._replace(
        userinfo=url.userinfo and f"{MASK}@", path=_hidden_path(url.path), query=url.query and url.query[0] + MASK
    )


def _hidden_path(path: str) -> str:
    """Masks a path from its first segment that is not a short, plain word."""
    shown: list[str] = []
    for segment in path.split("/"):
        if not _PLAIN_SEGMENT.fullmatch(segment) or (segment and shown and shown[-1] in _BEFORE_A_SECRET):
            return "/".join([*shown, MASK])
        shown.append(segment)
    return path


def _by_hidden_form(items: list[Any], name: str) -> dict[str, Any]:
    """Maps each masked form to its item, or to None if several items have the same masked form."""
    found: dict[str, Any] = {}
    for item in items:
        form = repr(masked(item, name))
        found[form] = None if form in found else item
    return found
