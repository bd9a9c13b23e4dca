"""Searching through the console's page."""

import re
from html import unescape
from urllib.parse import urlencode

from sqlalchemy import select

from tests.support.waiting import until
from wakeline.store.commits import Commit
from wakeline.store.schema.search import search_backlog
from wakeline.store.search_index import INDEX_JOB


async def indexed(server):
    """Wakes the server's indexer early, and waits until it has caught up."""
    store = server.services.store
    store.announce(Commit("", jobs_due={INDEX_JOB: 0}, remote=True))
    await until(lambda: store.read(lambda reader: not reader.one(select(search_backlog))))


async def found(visitor, words, area=""):
    """The excerpts on the first page."""
    shown = await visitor.text("/search?" + urlencode({"q": words, "in": area}))
    excerpts = re.findall(r'<p dir="auto">(.*?)</p>', shown, re.DOTALL)
    return [" ".join(unescape(re.sub("</?mark>", "", excerpt)).split()) for excerpt in excerpts]
