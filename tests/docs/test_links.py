import re

import pytest

from tests.docs.pages import PAGES, ROOT, prose


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_local_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text)
    assert [link for link in links if not resolves(page, link)] == []


def test_every_page_is_in_an_index():
    indexes = list((ROOT / "docs").rglob("README.md"))
    listed = {
        (index.parent / link).resolve() for index in indexes for link in re.findall(r"\]\(([^)#]+)", prose(index))
    }
    assert set((ROOT / "docs").rglob("*.md")) - listed == {ROOT / "docs/README.md"}
