"""Decides from the receiving server's `Authentication-Results` whether a mail comes from the domain in its `From`."""

import re
from email.message import Message

from wakeline.adapters.email.config import NO_AUTHSERV_ID
from wakeline.adapters.email.headers import first

_TOKEN = re.compile(r"\\.|.", re.DOTALL)


def authserv_id_of(mail: Message) -> str | None:
    """Who says that it added the topmost header. Microsoft names nobody, and starts with the first result."""
    opening = next(iter(_clauses(mail)), None)
    if not opening:
        return None
    return NO_AUTHSERV_ID if "=" in opening[0] else opening[0]


def is_authenticated(mail: Message, domain: str, authserv_id: str) -> bool:
    """Only the topmost header counts, since the sender may have written any other."""
    if authserv_id_of(mail) != authserv_id.lower():
        return False
    passes = ("pass", "bestguesspass") if authserv_id.lower() == NO_AUTHSERV_ID else ("pass",)
    dmarc = [result for result in _results(mail, "dmarc") if result["dmarc"] != "none"]
    if dmarc:
        return all(result["dmarc"] in passes and result.get("header.from") == domain for result in dmarc)
    return any(result["dkim"] == "pass" and _signer(result) == domain for result in _results(mail, "dkim"))


def _signer(result: dict[str, str]) -> str:
    return result.get("header.d") or result.get("header.i", "").rpartition("@")[2]


def _results(mail: Message, method: str) -> list[dict[str, str]]:
    """Each result of the method, with its own properties. Where a property is repeated, the first one counts."""
    clauses = (words for words in _clauses(mail) if words and words[0].startswith(f"{method}="))
    return [{name: value for name, _, value in (word.partition("=") for word in reversed(it))} for it in clauses]


def _clauses(mail: Message) -> list[list[str]]:
    """The words of each clause. Comments and quoted strings repeat the sender's text, so they cannot add any."""
    kept, depth, quoted = [], 0, False
    for token in _TOKEN.findall(first(mail, "authentication-results").lower()):
        if quoted:
            quoted = token != '"'
            if quoted:
                kept.append(token if token.isalnum() or token in ".-@" else "?")
        elif token in "()":
            depth += 1 if token == "(" else -1
            if depth < 0:
                return []
            kept.append(" ")
        elif depth == 0:
            quoted = token == '"'
            kept.append("" if quoted else token if len(token) == 1 else "?")
    if depth or quoted:
        return []
    return [clause.split() for clause in "".join(kept).split(";")]
